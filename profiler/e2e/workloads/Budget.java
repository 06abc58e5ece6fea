import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Pairs of `cpu MILLIS`, `wall MILLIS`, `alloc MIB`, `keep MIB` or `lock MILLIS`: spends that much in one method, and
 * prints the true amount. Then it waits for its input to end.
 */
public class Budget {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Object MONITOR = new Object();
    private static volatile Object kept;
    private static byte[][] held;

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < args.length; i += 2) {
            long amount = Long.parseLong(args[i + 1]);
            long spent = args[i].equals("cpu") ? burn(amount)
                    : args[i].equals("wall") ? idle(amount)
                    : args[i].equals("alloc") ? allocate(amount)
                    : args[i].equals("keep") ? keep(amount)
                    : contend(amount);
            System.out.println(args[i] + " " + spent);
        }
        Work.awaitEndOfInput();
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

    private static long keep(long mebibytes) {
        held = new byte[(int) mebibytes << 10][];
        for (int i = 0; i < held.length; i++) {
            held[i] = new byte[1024 - 16];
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
