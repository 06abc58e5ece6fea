package example;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

final class Cart {
    private static volatile long sum;

    private Cart() {}

    /** Returns the CPU time that it took. */
    static long total() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long start = threads.getCurrentThreadCpuTime();
        while (threads.getCurrentThreadCpuTime() - start < 600_000_000) {
            for (int item = 0; item < 10_000; item++) {
                sum += item;
            }
        }
        return threads.getCurrentThreadCpuTime() - start;
    }
}
