package io.pyroscope.labels.v2;

import io.pyroscope.javaagent.internal.Constants;
import io.pyroscope.javaagent.internal.Labels;
import io.pyroscope.labels.pb.JfrLabels;
import java.util.Map;
import java.util.concurrent.Callable;

public final class Pyroscope {
    /** Labels for every profile. They are read when the agent starts. */
    public static void setStaticLabels(Map<String, String> labels) {
        Labels.setStatic(labels);
    }

    public static Map<String, String> getStaticLabels() {
        return Labels.getStatic();
    }

    public static class LabelsWrapper {
        public static <T> T run(LabelsSet labels, Callable<T> work) throws Exception {
            ScopedContext scope = new ScopedContext(labels);
            try {
                return work.call();
            } finally {
                scope.close();
            }
        }

        public static void run(LabelsSet labels, Runnable work) {
            ScopedContext scope = new ScopedContext(labels);
            try {
                work.run();
            } finally {
                scope.close();
            }
        }

        /** The label sets in use. A snapshot carries the ones that go with its own recording. */
        public static JfrLabels.LabelsSnapshot dump() {
            return Labels.dump();
        }

        /** Forgets the label sets that the application no longer holds. */
        public static void clear() {
            Labels.clearCache();
        }

        /** Interns a span's name for life. Ids count from 1. */
        public static long registerConstant(String constant) {
            return Constants.register(constant);
        }
    }
}
