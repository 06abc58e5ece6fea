package io.pyroscope.labels;

import io.pyroscope.javaagent.internal.Labels;
import java.util.Map;

public class LabelsSet {
    /** Keys and values in turn. Each goes through {@code toString}. */
    public final Object[] args;

    public LabelsSet(Object... args) {
        if (args.length % 2 != 0) {
            throw new IllegalArgumentException("Labels come as keys and values, but " + args.length + " is odd");
        }
        this.args = args.clone();
    }

    public LabelsSet(Map<String, String> labels) {
        this((Object[]) Labels.pairs(labels));
    }
}
