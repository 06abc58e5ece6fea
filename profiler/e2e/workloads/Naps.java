import java.util.concurrent.locks.LockSupport;

/** Waits in two places by turns, whose frames have the same sizes, and prints how long it waited in each. */
public class Naps {
    public static void main(String[] args) {
        long[] waited = new long[2];
        for (int turn = 0; turn < 20; turn++) {
            waited[0] += longer();
            waited[1] += shorter();
        }
        System.out.println("longer " + waited[0] + "\nshorter " + waited[1]);
    }

    private static long longer() {
        return nap(60);
    }

    private static long shorter() {
        return nap(20);
    }

    private static long nap(int millis) {
        long start = System.nanoTime();
        LockSupport.parkNanos(millis * 1_000_000L);
        return System.nanoTime() - start;
    }
}
