package io.pyroscope.javaagent.api;

import io.pyroscope.javaagent.ProfilerDelegate;

/** Decides when the profiler runs and when it is dumped. */
public interface ProfilingScheduler {
    void start(ProfilerDelegate profiler);

    void stop();
}
