import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Pairs of `cpu MILLIS`, `wall MILLIS`, `alloc MIB`, `keep MIB` or `lock MILLIS`: spends that much in one method, and
 * prints the true amount. Then it does the same for each line of its input.
 */
public class Budget {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Object MONITOR = new Object();
    private static volatile Object kept;
    private static byte[][] held;

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = String.join(" ", args); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            for (int i = 0; i + 1 < words.length; i += 2) {
                long amount = Long.parseLong(words[i + 1]);
                long spent = words[i].equals("cpu") ? burn(amount)
                        : words[i].equals("wall") ? idle(amount)
                        : words[i].equals("alloc") ? allocate(amount)
                        : words[i].equals("keep") ? keep(amount)
                        : contend(amount);
                System.out.println(words[i] + " " + spent);
            }
        }
    }

    static long burn(long millis) {
        long start = THREADS.getCurrentThreadCpuTime();
        while (THREADS.getCurrentThreadCpuTime() - start < millis * 1_000_000) {
            Work.sink = Work.spin(Work.sink, 100_000);
        }
        return THREADS.getCurrentThreadCpuTime() - start;
    }

    static long idle(long millis) throws InterruptedException {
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

    static long contend(long millis) throws InterruptedException {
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
