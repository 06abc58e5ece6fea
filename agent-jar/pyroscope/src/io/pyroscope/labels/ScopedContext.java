package io.pyroscope.labels;

import io.pyroscope.javaagent.internal.Labels;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** Adds labels to those of the current thread, until it is closed. */
public class ScopedContext implements AutoCloseable {
    private static final ThreadLocal<Labels> CURRENT = new ThreadLocal<>();

    private final Labels outer = CURRENT.get();
    private final Labels merged;
    private boolean isOpen = true;

    public ScopedContext(LabelsSet labels) {
        Map<String, String> all = new TreeMap<>();
        if (outer != null) {
            outer.forEach(all::put);
        }
        for (int i = 0; i < labels.args.length; i += 2) {
            all.put(String.valueOf(labels.args[i]), String.valueOf(labels.args[i + 1]));
        }
        merged = new Labels(Labels.pairs(all));
        enter(merged);
    }

    @Override
    public void close() {
        if (isOpen) {
            isOpen = false;
            enter(outer);
        }
    }

    public void forEachLabel(BiConsumer<String, String> consumer) {
        merged.forEach(consumer);
    }

    private static void enter(Labels labels) {
        CURRENT.set(labels);
        Labels.activate(labels);
    }
}
