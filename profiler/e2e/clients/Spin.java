package example;

import org.openjdk.jmh.annotations.Benchmark;

/** A JMH benchmark. */
public class Spin {
    @Benchmark
    public long multiply() {
        long value = System.nanoTime();
        for (int i = 0; i < 100_000; i++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value;
    }
}
