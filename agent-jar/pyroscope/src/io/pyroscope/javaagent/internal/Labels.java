package io.pyroscope.javaagent.internal;

import io.pyroscope.labels.pb.JfrLabels;
import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;

/**
 * A set of labels, which a thread wears as one number.
 *
 * <p>Equal sets share that number through a bounded cache. The library forgets it once neither the cache
 * nor the application holds the set, so a label per request does not leak.
 */
public final class Labels {
    private static final int CACHE_SIZE = 16_384;
    private static final Map<Labels, Labels> CACHE = new ConcurrentHashMap<>();
    private static final Set<Release> PENDING = ConcurrentHashMap.newKeySet();
    private static final ReferenceQueue<Labels> UNUSED = new ReferenceQueue<>();

    private static volatile Map<String, String> staticLabels = Collections.emptyMap();
    private static boolean areScopesOn;
    /** Null until a scope is used: on JDK 9 and later, the first such object takes milliseconds to make. */
    private static AtomicBoolean scopeSwitch;

    private final String[] pairs;
    private final long id;
    /** The equal set that has the id. A race is harmless, as its fields are final; a fence would cost each new set. */
    private Labels defined;

    /** Takes over an array of keys and values in turn. */
    public Labels(String[] pairs) {
        this(pairs, 0);
        if (pairs.length % 2 != 0) {
            throw new IllegalArgumentException("Labels come as keys and values, but " + pairs.length + " is odd");
        }
        for (String text : pairs) {
            Objects.requireNonNull(text, "A label's key or value is null");
        }
    }

    private Labels(String[] pairs, long id) {
        this.pairs = pairs;
        this.id = id;
    }

    public static String[] pairs(Map<String, String> labels) {
        List<String> pairs = new ArrayList<>(2 * labels.size());
        for (Map.Entry<String, String> label : labels.entrySet()) {
            pairs.add(label.getKey());
            pairs.add(label.getValue());
        }
        return pairs.toArray(new String[0]);
    }

    public static Map<String, String> getStatic() {
        return staticLabels;
    }

    public static void setStatic(Map<String, String> labels) {
        staticLabels = Collections.unmodifiableMap(new LinkedHashMap<>(labels));
    }

    public static synchronized void switchScopes(boolean on) {
        areScopesOn = on;
        if (scopeSwitch != null) {
            scopeSwitch.set(on);
        }
    }

    public static synchronized AtomicBoolean scopeSwitch() {
        if (scopeSwitch == null) {
            scopeSwitch = new AtomicBoolean(areScopesOn);
        }
        return scopeSwitch;
    }

    public static JfrLabels.LabelsSnapshot dump() {
        return JfrLabels.LabelsSnapshot.parseFrom(Native.isLoaded() ? Native.dumpLabels() : new byte[0]);
    }

    public static void clearCache() {
        CACHE.clear();
    }

    /** Gives the current thread these labels, or none if {@code labels} is null. */
    public static void activate(Labels labels) {
        if (Native.isLoaded()) {
            ThreadContext.setLabels(labels == null ? 0 : labels.id());
        }
    }

    /** Ends a scope of {@code owner}, which may be another thread. {@code next} may be null. */
    public static void leave(Thread owner, Labels ending, Labels next) {
        if (owner == Thread.currentThread()) {
            activate(next);
        } else if (Native.isLoaded()) {
            Native.replaceLabels(owner, ending.id(), next == null ? 0 : next.id());
        }
    }

    public void forEach(BiConsumer<String, String> consumer) {
        for (int i = 0; i < pairs.length; i += 2) {
            consumer.accept(pairs[i], pairs[i + 1]);
        }
    }

    private long id() {
        Labels known = defined;
        if (known == null) {
            known = CACHE.get(this);
            defined = known = known != null ? known : define();
        }
        return known.id;
    }

    private Labels define() {
        for (Release release = (Release) UNUSED.poll(); release != null; release = (Release) UNUSED.poll()) {
            PENDING.remove(release);
            Native.releaseLabels(release.id);
        }
        Labels known = new Labels(pairs, Native.defineLabels(pairs));
        if (known.id != 0) {
            PENDING.add(new Release(known));
            if (CACHE.size() >= CACHE_SIZE) {
                CACHE.clear();
            }
            CACHE.put(known, known);
        } else if (!CACHE.isEmpty()) {
            // The library is full, and can forget only the sets that the cache lets go.
            CACHE.clear();
        }
        return known;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Labels && Arrays.equals(pairs, ((Labels) other).pairs);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(pairs);
    }

    private static final class Release extends PhantomReference<Labels> {
        final long id;

        Release(Labels labels) {
            super(labels, UNUSED);
            id = labels.id;
        }
    }
}
