import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** 10,000 virtual threads that work and wait in turns, and keep every CPU busy. It answers input with requests and nanoseconds. */
public class VirtualService {
    static final LongAdder requests = new LongAdder();

    public static void main(String[] args) throws Exception {
        Runnable serve = () -> {
            while (true) {
                handle(20);
                requests.increment();
            }
        };
        for (int i = 0; i < 10_000; i++) {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, serve);
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(requests.sum() + " " + System.nanoTime());
        }
    }

    static void handle(int depth) {
        if (depth > 0) {
            handle(depth - 1);
        } else {
            Work.sink = Work.spin(Work.sink, 20_000);
            LockSupport.parkNanos(20_000_000);
        }
    }
}
