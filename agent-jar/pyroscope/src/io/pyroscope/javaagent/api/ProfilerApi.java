package io.pyroscope.javaagent.api;

import java.util.Map;

/** What OpenTelemetry's span profiles call. The extension has its own copy, which must match. */
public interface ProfilerApi {
    void startProfiling();

    boolean isProfilingStarted();

    ProfilerScopedContext createScopedContext(Map<String, String> labels);

    void setTracingContext(long spanId, long spanName);

    long registerConstant(String constant);

    /** Takes 32 hex digits. */
    default void setTraceId(String traceId) {}

    default void clearTraceId() {}
}
