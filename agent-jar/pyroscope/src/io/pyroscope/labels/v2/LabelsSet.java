package io.pyroscope.labels.v2;

import io.pyroscope.javaagent.internal.Labels;
import java.util.Map;
import java.util.function.BiConsumer;

public final class LabelsSet {
    final Labels labels;

    /** Takes keys and values in turn. */
    public LabelsSet(String... pairs) {
        labels = new Labels(pairs.clone());
    }

    public LabelsSet(Map<String, String> labels) {
        this.labels = new Labels(Labels.pairs(labels));
    }

    public void forEachLabel(BiConsumer<String, String> consumer) {
        labels.forEach(consumer);
    }
}
