package io.pyroscope.javaagent.api;

import io.pyroscope.javaagent.Snapshot;

/** Takes each window's profile, on the scheduler's thread. */
public interface Exporter {
    void export(Snapshot snapshot);

    default void stop() {}
}
