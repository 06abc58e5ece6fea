package io.pyroscope.javaagent.config;

import io.pyroscope.javaagent.AsyncProfilerDelegate;
import io.pyroscope.javaagent.ProfilerDelegate;

/** Both use the native library. {@code JFR} exists so that programs that name it still link. */
public enum ProfilerType {
    JFR,
    ASYNC;

    public ProfilerDelegate create(Config config) {
        return new AsyncProfilerDelegate(config);
    }
}
