package io.pyroscope.labels;

import io.pyroscope.javaagent.internal.Labels;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** Adds labels to those of the current thread, until it is closed, which any thread may do. */
public class ScopedContext implements AutoCloseable {
    private static final ThreadLocal<ScopedContext> INNERMOST = new ThreadLocal<>();

    private final Thread owner = Thread.currentThread();
    private final ScopedContext outer = nearestOpen(INNERMOST.get());
    private final String[] own;
    private final Labels merged;
    private volatile boolean isOpen = true;

    public ScopedContext(LabelsSet labels) {
        own = new String[labels.args.length];
        for (int i = 0; i < own.length; i++) {
            own[i] = String.valueOf(labels.args[i]);
        }
        Map<String, String> all = new TreeMap<>();
        for (ScopedContext scope = this; scope != null; scope = nearestOpen(scope.outer)) {
            for (int i = scope.own.length - 2; i >= 0; i -= 2) {
                all.putIfAbsent(scope.own[i], scope.own[i + 1]);
            }
        }
        merged = new Labels(Labels.pairs(all));
        INNERMOST.set(this);
        Labels.activate(merged);
    }

    @Override
    public void close() {
        if (isOpen) {
            isOpen = false;
            boolean isOwnThread = owner == Thread.currentThread();
            ScopedContext next = nearestOpen(isOwnThread ? INNERMOST.get() : outer);
            if (isOwnThread) {
                INNERMOST.set(next);
            }
            Labels.leave(owner, merged, next == null ? null : next.merged);
        }
    }

    public void forEachLabel(BiConsumer<String, String> consumer) {
        merged.forEach(consumer);
    }

    private static ScopedContext nearestOpen(ScopedContext innermost) {
        ScopedContext scope = innermost;
        while (scope != null && !scope.isOpen) {
            scope = scope.outer;
        }
        return scope;
    }
}
