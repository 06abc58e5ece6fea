import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * Leaks 1% of what it allocates, at a steady rate that it prints, beside a larger table that is made once and a cache
 * that is full. It ends with fresh garbage, and waits until input ends. It never asks for a collection.
 */
public class SlowLeak {
    interface Limits {
        Object NONE = new Object();
    }

    static class Part {
        int id;
        Object owner;
    }

    static final class Registry extends Part implements Limits {
        final Map<Integer, Object> sessions = new HashMap<>();
    }

    static final int STEPS = 8000;
    static final Registry REGISTRY = new Registry();
    static final Object[] TABLE = new Object[10_000];
    static final Object[] CACHE = new Object[400];
    static final Object[] WEAK = new Object[STEPS];
    static volatile Object garbage;

    public static void main(String[] args) {
        for (int i = 0; i < TABLE.length; i++) {
            TABLE[i] = table();
        }
        long start = System.nanoTime();
        for (int step = 0; step < STEPS; step++) {
            long[] session = leak();
            REGISTRY.sessions.put(step, session);
            WEAK[step] = new WeakReference<>(session);
            CACHE[step % CACHE.length] = cache();
            for (int i = 0; i < 89; i++) {
                discard();
            }
            LockSupport.parkNanos(start + step * 1_000_000L - System.nanoTime());
        }
        System.out.println("rate " + STEPS * 4096L * 1_000_000_000L / (System.nanoTime() - start));
        garbage = null;
        System.out.println("ready");
        Work.awaitEndOfInput();
    }

    static long[] leak() {
        return new long[510];
    }

    static Object table() {
        return new byte[4080];
    }

    static Object cache() {
        return new byte[40_960];
    }

    static void discard() {
        garbage = new byte[4080];
    }
}
