package io.pyroscope;

import io.pyroscope.vendor.one.profiler.AsyncProfiler;

/** The way in for OpenTelemetry's span-profile library. */
public class PyroscopeAsyncProfiler {
    public static AsyncProfiler getAsyncProfiler() {
        return AsyncProfiler.getInstance();
    }
}
