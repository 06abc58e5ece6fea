import java.util.concurrent.locks.LockSupport;
import one.profiler.Span;

/** One slow request among quick ones, which its carrier runs while it waits. With `spans`, each is in a span. */
public class VirtualRequests {
    static volatile boolean isDone;

    public static void main(String[] args) throws Exception {
        boolean hasSpans = args[0].equals("spans");
        Thread others = Thread.startVirtualThread(() -> {
            while (!isDone) {
                request(hasSpans, VirtualRequests::quick);
                // A lone carrier may serve a thread that only yields for ever, and never wake the other.
                LockSupport.parkNanos(100_000);
            }
        });
        Thread.startVirtualThread(() -> request(hasSpans, VirtualRequests::slow)).join();
        isDone = true;
        others.join();
    }

    static void request(boolean hasSpans, Runnable work) {
        long start = hasSpans ? Span.start() : 0;
        handle(work);
        if (hasSpans) {
            Span.end(start, "request");
        }
    }

    static void handle(Runnable work) {
        work.run();
    }

    static void quick() {
        Work.sink = Work.spin(Work.sink, 200_000);
    }

    static void slow() {
        for (int i = 0; i < 20; i++) {
            Work.sink = Work.spin(Work.sink, 10_000_000);
            try {
                Thread.sleep(60);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }
}
