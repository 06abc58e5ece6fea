import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/** Threads with different habits run at once. Prints the CPU time of each habit, in nanoseconds. */
public class Shares {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Map<String, Long> USED = new ConcurrentHashMap<>();
    private static final List<Thread> STARTED = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        for (String habit : args) {
            if (habit.equals("steady")) {
                start(habit, Shares::steady);
            } else if (habit.equals("system")) {
                start(habit, Shares::system);
            } else if (habit.equals("punctual")) {
                start(habit, Shares::punctual);
            } else if (habit.equals("bursts")) {
                for (int i = 0; i < 10; i++) {
                    start(habit, Shares::bursts);
                }
            } else {
                for (int i = 0; i < 500; i++) {
                    start(habit, Shares::brief).join();
                }
            }
        }
        for (Thread thread : STARTED) {
            thread.join();
        }
        USED.forEach((habit, nanos) -> System.out.println(habit + " " + nanos));
    }

    private static Thread start(String habit, Runnable work) {
        Thread thread = new Thread(() -> {
            long before = THREADS.getCurrentThreadCpuTime();
            work.run();
            USED.merge(habit, THREADS.getCurrentThreadCpuTime() - before, Long::sum);
        });
        STARTED.add(thread);
        thread.start();
        return thread;
    }

    private static void steady() {
        burn(1_000_000_000);
    }

    private static void bursts() {
        for (int i = 0; i < 300; i++) {
            burn(300_000);
            LockSupport.parkNanos(ThreadLocalRandom.current().nextInt(4_000_000));
        }
    }

    /** Works for a moment in the middle of each millisecond. The kernel's ticks come at their ends. */
    private static void punctual() {
        while (THREADS.getCurrentThreadCpuTime() < 400_000_000) {
            LockSupport.parkNanos(1_300_000 - System.nanoTime() % 1_000_000);
            for (long end = System.nanoTime() + 50_000; System.nanoTime() < end; ) {
                Work.sink++;
            }
        }
    }

    private static void brief() {
        burn(2_000_000);
    }

    private static void system() {
        readZeros(1_000_000_000);
    }

    /** Works in the kernel until the calling thread's clock shows `nanos`. */
    static void readZeros(long nanos) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
        try (FileChannel zeros = new FileInputStream("/dev/zero").getChannel()) {
            while (THREADS.getCurrentThreadCpuTime() < nanos) {
                buffer.clear();
                zeros.read(buffer);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Uses so much of the calling thread's CPU time, nearly all in user mode. */
    static void burn(long nanos) {
        // Reading the clock lets the scheduler switch threads between ticks, so a long burn does it seldom.
        int rounds = (int) Math.min(nanos / 300 + 10_000, 1_000_000);
        for (long end = THREADS.getCurrentThreadCpuTime() + nanos; THREADS.getCurrentThreadCpuTime() < end; ) {
            Work.sink = Work.spin(Work.sink, rounds);
        }
    }
}
