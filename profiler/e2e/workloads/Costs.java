import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Causes one kind of event, and prints the CPU time that it took, on every thread.
 * Arguments: the kind, the depth of the stack, and how many idle threads and extra classes there are.
 */
public class Costs {
    static final List<Object> kept = new ArrayList<>();
    static volatile Object garbage;
    static Object lock;
    static String kind;
    static long ownNanos;

    static {
        System.loadLibrary("costs");
    }

    public static void main(String[] args) throws Exception {
        kind = args[0];
        int depth = Integer.parseInt(args[1]);
        prepare(Integer.parseInt(args[2]), Integer.parseInt(args[3]));
        if (kind.equals("wait")) {
            System.out.println("ready");
            Work.awaitEndOfInput();
            return;
        }
        for (int i = 0; i < 20_000; i++) {
            descend(depth, 1);
        }
        Thread.sleep(700);
        long all = cpuNanos();
        long own = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        measured(depth);
        own = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - own;
        // What a profiler does in the background counts too.
        Thread.sleep(300);
        System.out.println("nanos " + (cpuNanos() - all - (kind.equals("spin") ? own - ownNanos : 0)));
    }

    private static void measured(int depth) throws InterruptedException {
        if (kind.equals("idle")) {
            Thread.sleep(3000);
        }
        ownNanos = 0;
        for (int i = 0; i < 1000; i++) {
            descend(depth, 200);
        }
    }

    private static void descend(int depth, int count) {
        if (depth > 0) {
            descend(depth - 1, count);
            return;
        }
        for (int i = 0; i < count; i++) {
            if (kind.equals("spin")) {
                spin();
            } else if (kind.equals("alloc")) {
                garbage = new byte[2048];
            } else if (kind.equals("malloc")) {
                allocate();
            } else if (kind.equals("lock")) {
                LockSupport.unpark(Thread.currentThread());
                LockSupport.park(lock);
            }
        }
    }

    /** Adds up the moments at which this thread was interrupted, which is far less noisy than timing all its work. */
    private static void spin() {
        long last = System.nanoTime();
        for (int i = 0; i < 8; i++) {
            Work.sink = Work.spin(Work.sink, 700);
            long now = System.nanoTime();
            ownNanos += now - last > 3_000 && now - last < 300_000 ? now - last : 0;
            last = now;
        }
    }

    private static void prepare(int threads, int classes) throws Exception {
        ReentrantLock held = new ReentrantLock();
        held.lock();
        Thread waiter = start(held::lock);
        while ((lock = LockSupport.getBlocker(waiter)) == null) {
            Thread.yield();
        }
        for (int i = 0; i < threads; i++) {
            start(() -> LockSupport.parkNanos(Long.MAX_VALUE));
        }
        byte[] bytes = Chaos.read("Chaos$Step.class");
        for (int i = 0; i < classes; i++) {
            kept.add(new Chaos.Loader().define(bytes).getConstructor().newInstance());
        }
    }

    private static Thread start(Runnable task) {
        Thread thread = new Thread(null, task, "idle", 256 << 10);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static native void allocate();

    /** Of all threads. The JVM's own figure counts in ticks of 10 ms. */
    static native long cpuNanos();
}
