package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.api.ProfilerScopedContext;
import io.pyroscope.labels.v2.ScopedContext;
import java.util.function.BiConsumer;

/** A label scope, as OpenTelemetry's extension takes it. */
public class ProfilerScopedContextWrapper implements ProfilerScopedContext {
    private final ScopedContext context;

    public ProfilerScopedContextWrapper(ScopedContext context) {
        this.context = context;
    }

    @Override
    public void forEachLabel(BiConsumer<String, String> consumer) {
        context.forEachLabel(consumer);
    }

    @Override
    public void close() {
        context.close();
    }
}
