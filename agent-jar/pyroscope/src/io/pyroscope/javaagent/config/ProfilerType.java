package io.pyroscope.javaagent.config;

import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.internal.NativeProfiler;

/** Both use the native library. {@code JFR} exists so that programs that name it still link. */
public enum ProfilerType {
    JFR,
    ASYNC;

    public ProfilerDelegate create(Config config) {
        return NativeProfiler.keeping(config);
    }
}
