import java.io.IOException;

/** Spins in a known stack until standard input closes. It prints "ready" first. */
public class Smoke {
    private static volatile boolean done;
    private static volatile long sink;

    public static void main(String[] args) {
        Thread reader = new Thread(Smoke::awaitEndOfInput);
        reader.setDaemon(true);
        reader.start();
        System.out.println("ready on " + System.getProperty("os.arch"));
        for (int round = 1; !done; round++) {
            sink = outer(round);
            // Progress lets a test wait for work done rather than for time passed.
            if (round % 500 == 0) {
                System.out.println("progress");
            }
        }
    }

    private static long outer(long seed) {
        return spin(seed) + 1;
    }

    private static long spin(long value) {
        for (int i = 0; i < 100_000; i++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value;
    }

    private static void awaitEndOfInput() {
        try {
            while (System.in.read() >= 0) {
                continue;
            }
        } catch (IOException e) {
            e.printStackTrace();
        }
        done = true;
    }
}
