package io.pyroscope.labels.v2;

import io.pyroscope.javaagent.internal.Labels;

/** Labels that are put on and taken off without allocating. */
public final class ConstantContext {
    private final Labels labels;

    private ConstantContext(Labels labels) {
        this.labels = labels;
    }

    public static ConstantContext of(LabelsSet labels) {
        return new ConstantContext(labels.labels);
    }

    public void activate() {
        Labels.activate(labels);
    }

    public void deactivate() {
        Labels.activate(null);
    }
}
