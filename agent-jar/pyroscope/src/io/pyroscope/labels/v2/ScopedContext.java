package io.pyroscope.labels.v2;

import io.pyroscope.javaagent.internal.Labels;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;

/** Labels the current thread's samples until it is closed. Scopes do not merge. */
public final class ScopedContext implements AutoCloseable {
    /** True while the agent runs. */
    public static final AtomicBoolean ENABLED = Labels.scopeSwitch();

    private final Thread owner = Thread.currentThread();
    private final Labels labels;
    private final Labels previous;
    private boolean isOpen;

    /** Closing leaves the thread with no labels. */
    public ScopedContext(LabelsSet labels) {
        this(labels, null);
    }

    /** Closing gives the thread the labels of {@code previous}. */
    public ScopedContext(LabelsSet labels, ScopedContext previous) {
        this.labels = labels.labels;
        this.previous = previous == null ? null : previous.labels;
        isOpen = ENABLED.get();
        if (isOpen) {
            Labels.activate(this.labels);
        }
    }

    @Override
    public void close() {
        if (isOpen) {
            isOpen = false;
            Labels.leave(owner, labels, previous);
        }
    }

    public void forEachLabel(BiConsumer<String, String> consumer) {
        labels.forEach(consumer);
    }
}
