package one.profiler;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Marks a stretch of the current thread's work in a JFR recording, for {@code jfrconv --tag} and {@code --latency}.
 * While no such recording runs, each method only reads a field.
 */
public class Span {
    private static final ThreadLocal<ByteBuffer> LAST_SAMPLE = new ThreadLocal<>();

    private Span() {}

    /** The time to pass to {@link #end}; 0 if nothing is being recorded. */
    public static long start() {
        return isRecording() ? Recording.timestamp() : 0;
    }

    /** The tag may be null. */
    public static void end(long start, String tag) {
        if (start != 0 && isRecording()) {
            emit(start, Recording.timestamp(), tag);
        }
    }

    /** As {@link #end}, but only if the thread has been sampled since the start. */
    public static void endIfProfiled(long start, String tag) {
        if (start != 0 && isRecording() && wasSampledSince(start)) {
            emit(start, Recording.timestamp(), tag);
        }
    }

    /** Both times come from {@link Recording#timestamp}. */
    public static void emit(long start, long end, String tag) {
        if (isRecording()) {
            Recording.emitSpan(start, end, tag);
        }
    }

    public static void emitIfProfiled(long start, long end, String tag) {
        if (isRecording() && wasSampledSince(start)) {
            emit(start, end, tag);
        }
    }

    private static boolean isRecording() {
        return Recording.state == Recording.RUNNING;
    }

    private static boolean wasSampledSince(long start) {
        // A virtual thread moves between carriers, so none of them can tell.
        if (Thread.currentThread().getClass().getName().equals("java.lang.VirtualThread")) {
            return true;
        }
        ByteBuffer lastSample = LAST_SAMPLE.get();
        if (lastSample == null) {
            ByteBuffer buffer = Recording.getThreadLocalBuffer();
            if (buffer != null) {
                LAST_SAMPLE.set(buffer.order(ByteOrder.nativeOrder()));
            }
            // The library notes a thread's samples only from now on.
            return true;
        }
        return lastSample.getLong(0) - start >= 0;
    }
}
