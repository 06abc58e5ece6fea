import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;

/** What workloads share. Work is measured in CPU time, so that a busy machine yields as many samples as an idle one. */
public final class Work {
    private static volatile boolean inputEnded;
    public static volatile long sink;

    private Work() {}

    /** Repeats a step until the process has used `limit` more milliseconds of CPU or, for "stdin", until input ends. */
    public static void repeat(String limit, Runnable step) {
        long end = limit.equals("stdin") ? Long.MAX_VALUE : cpuMillis() + Long.parseLong(limit);
        if (end == Long.MAX_VALUE) {
            Thread reader = new Thread(Work::awaitEndOfInput);
            reader.setDaemon(true);
            reader.start();
        }
        System.out.println("ready");
        do {
            step.run();
        } while (!inputEnded && cpuMillis() < end);
        System.out.println("cpu " + cpuMillis());
    }

    public static long cpuMillis() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime() / 1_000_000;
    }

    /** Arithmetic that the compilers can neither remove nor shorten. */
    public static long spin(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value;
    }

    /** Runs `work` on so many threads, and waits for them. */
    public static void onThreads(int count, boolean isVirtual, Runnable work) throws Exception {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            if (isVirtual) {
                threads[i] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
            } else {
                threads[i] = new Thread(work);
                threads[i].start();
            }
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void awaitEndOfInput() {
        try {
            while (System.in.read() >= 0) {
                continue;
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        inputEnded = true;
    }
}
