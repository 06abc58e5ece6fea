import java.util.Random;

/** Uses up what the profiler needs too. */
public class Limits {
    private static final Random RANDOM = new Random(1);

    public static void main(String[] args) throws Exception {
        if (args[0].equals("stacks")) {
            Work.repeat("stdin", () -> descend(1500));
        } else {
            withoutDescriptors();
        }
    }

    /** No two descents take the same path. */
    private static void descend(int depth) {
        if (depth == 0) {
            Work.sink = Work.spin(1, 50_000);
        } else if (RANDOM.nextBoolean()) {
            descend(depth - 1);
        } else {
            descend(depth - 1);
            Work.sink++;
        }
    }

    /** The test takes the descriptors away before it sends a line. */
    private static void withoutDescriptors() throws Exception {
        // Loading a class takes a descriptor.
        Work.sink = Work.spin(1, 1);
        Thread[] threads = {new Thread(Limits::starved), new Thread(Limits::starved), new Thread(Limits::starved)};
        System.out.println("ready");
        Work.sink += System.in.read();
        for (Thread thread : threads) {
            thread.start();
            thread.join();
        }
        System.out.println("done");
        Work.awaitEndOfInput();
    }

    private static void starved() {
        Work.sink = Work.spin(1, 50_000_000);
    }
}
