package io.pyroscope.javaagent.internal;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Span names, interned for life. They may come before the library is loaded, and it has ids of its own. */
public final class Constants {
    private static final Map<String, Long> IDS = new ConcurrentHashMap<>();
    private static volatile Constant[] byId = new Constant[16];

    private Constants() {}

    /** Ids count from 1. */
    public static long register(String text) {
        Long id = IDS.get(text);
        return id != null ? id : add(text);
    }

    private static synchronized long add(String text) {
        if (!IDS.containsKey(text)) {
            int id = IDS.size() + 1;
            Constant[] all = id < byId.length ? byId : Arrays.copyOf(byId, 2 * id);
            all[id] = new Constant(text);
            byId = all;
            IDS.put(text, (long) id);
        }
        return IDS.get(text);
    }

    /** The library must be loaded. An unknown id gives 0. */
    static int libraryId(long id) {
        Constant[] all = byId;
        Constant constant = id > 0 && id < all.length ? all[(int) id] : null;
        if (constant == null) {
            return 0;
        }
        if (constant.libraryId < 0) {
            constant.libraryId = Native.internConstant(constant.text);
        }
        return constant.libraryId;
    }

    private static final class Constant {
        final String text;
        volatile int libraryId = -1;

        Constant(String text) {
            this.text = text;
        }
    }
}
