import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** `cpu MILLIS`, `wall MILLIS`, `alloc MIB` or `lock MILLIS`: spends that much in one method, and prints the true amount. */
public class Budget {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Object MONITOR = new Object();
    private static volatile Object kept;

    public static void main(String[] args) throws InterruptedException {
        long amount = Long.parseLong(args[1]);
        long spent = args[0].equals("cpu") ? burn(amount)
                : args[0].equals("wall") ? idle(amount)
                : args[0].equals("alloc") ? allocate(amount)
                : contend(amount);
        System.out.println(args[0] + " " + spent);
    }

    static long burn(long millis) {
        long start = THREADS.getCurrentThreadCpuTime();
        while (THREADS.getCurrentThreadCpuTime() - start < millis * 1_000_000) {
            Work.sink = Work.spin(Work.sink, 100_000);
        }
        return THREADS.getCurrentThreadCpuTime() - start;
    }

    private static long idle(long millis) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        return System.nanoTime() - start;
    }

    static long allocate(long mebibytes) {
        for (long i = 0; i < mebibytes << 10; i++) {
            kept = new byte[1024 - 16];
        }
        return mebibytes << 20;
    }

    private static long contend(long millis) throws InterruptedException {
        long[] waited = new long[1];
        Thread waiter = new Thread(() -> waited[0] = awaitMonitor());
        synchronized (MONITOR) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
            Thread.sleep(millis);
        }
        waiter.join();
        return waited[0];
    }

    private static long awaitMonitor() {
        long start = System.nanoTime();
        synchronized (MONITOR) {
            return System.nanoTime() - start;
        }
    }
}
