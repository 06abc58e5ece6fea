package io.pyroscope.javaagent;

import io.pyroscope.javaagent.api.ProfilerApi;
import io.pyroscope.javaagent.api.ProfilerApiHolder;
import io.pyroscope.javaagent.api.ProfilerScopedContext;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.ProfilerScopedContextWrapper;
import io.pyroscope.javaagent.internal.Constants;
import io.pyroscope.javaagent.internal.Native;
import io.pyroscope.javaagent.internal.ThreadContext;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.ScopedContext;
import java.util.Map;

/** The bridge to OpenTelemetry. Old extensions find its methods, and its scope's, by reflection. */
public class ProfilerSdk implements ProfilerApi {
    private static final int TRACE_ID_DIGITS = 32;

    /** Spans also reach a recording that the jar has not started. */
    public ProfilerSdk() {
        Native.loadIfPossible();
    }

    static void publish() {
        ProfilerApiHolder.INSTANCE.set(new ProfilerSdk());
    }

    @Override
    public void startProfiling() {
        PyroscopeAgent.start(Config.build());
    }

    @Override
    public boolean isProfilingStarted() {
        return PyroscopeAgent.isStarted();
    }

    @Override
    public ProfilerScopedContext createScopedContext(Map<String, String> labels) {
        return new ProfilerScopedContextWrapper(new ScopedContext(new LabelsSet(labels)));
    }

    @Override
    public void setTracingContext(long spanId, long spanName) {
        ThreadContext.setSpan(spanId, spanName);
    }

    @Override
    public long registerConstant(String constant) {
        return Constants.register(constant);
    }

    @Override
    public void setTraceId(String traceId) {
        if (traceId.length() != TRACE_ID_DIGITS) {
            throw new NumberFormatException("A trace id has 32 hex digits, not " + traceId.length());
        }
        ThreadContext.setTrace(hex(traceId, 0), hex(traceId, TRACE_ID_DIGITS / 2));
    }

    @Override
    public void clearTraceId() {
        ThreadContext.setTrace(0, 0);
    }

    private static long hex(String text, int start) {
        long value = 0;
        for (int i = start; i < start + TRACE_ID_DIGITS / 2; i++) {
            int digit = Character.digit(text.charAt(i), 16);
            if (digit < 0) {
                throw new NumberFormatException("A trace id has only hex digits: " + text);
            }
            value = value << 4 | digit;
        }
        return value;
    }
}
