package io.pyroscope.javaagent.internal;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Span names, interned for life. */
public final class Constants {
    private static final Map<String, Long> IDS = new ConcurrentHashMap<>();
    private static final List<String> TEXTS = new ArrayList<>();
    private static int unpublished;

    private Constants() {}

    /** Ids count from 1. */
    public static long register(String text) {
        Long id = IDS.get(text);
        return id != null ? id : add(text);
    }

    private static synchronized long add(String text) {
        if (!IDS.containsKey(text)) {
            TEXTS.add(text);
            unpublished++;
            IDS.put(text, (long) TEXTS.size());
        }
        publish();
        return IDS.get(text);
    }

    /** Tells the library of the constants that were registered before it was loaded. */
    static synchronized void publish() {
        for (; unpublished > 0 && Native.isLoaded(); unpublished--) {
            int index = TEXTS.size() - unpublished;
            Native.defineConstant(index + 1, TEXTS.get(index));
        }
    }
}
