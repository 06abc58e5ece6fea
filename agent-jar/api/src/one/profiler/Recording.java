package one.profiler;

import java.nio.ByteBuffer;

/** The state and the clock of the JFR recording that {@link Span}s go to. Using it does not load the library. */
public class Recording {
    /** The library is not in this JVM, or has not found this class yet. */
    public static final int UNAVAILABLE = 0;
    public static final int STOPPED = 1;
    public static final int RUNNING = 2;

    /** Written by the library. */
    static volatile int state;

    static {
        try {
            state = registerNatives();
        } catch (UnsatisfiedLinkError noLibraryYet) {
            // It looks for this class when a recording starts.
        }
    }

    private Recording() {}

    public static int state() {
        return state;
    }

    public static long timestamp() {
        return System.nanoTime();
    }

    /** Ticks of {@link #timestamp} per second. */
    public static long clockFrequency() {
        return 1_000_000_000L;
    }

    private static native int registerNatives();

    /** Eight bytes in the machine's order: the timestamp of the calling thread's last sample. */
    static native ByteBuffer getThreadLocalBuffer();

    static native void emitSpan(long start, long end, String tag);
}
