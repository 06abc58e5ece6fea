import java.io.FileInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Uses up what the profiler needs too. */
public class Limits {
    private static final List<FileInputStream> HELD = new ArrayList<>();
    private static final Random RANDOM = new Random(1);

    public static void main(String[] args) throws Exception {
        if (args[0].equals("stacks")) {
            Work.repeat("stdin", () -> descend(1500));
        } else {
            withoutDescriptors(args[0].equals("keep"));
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

    private static void withoutDescriptors(boolean keepsThem) throws Exception {
        // Loading a class takes a descriptor.
        Work.sink = Work.spin(1, 1);
        Thread[] threads = {new Thread(Limits::starved), new Thread(Limits::starved), new Thread(Limits::starved)};
        try {
            while (true) {
                HELD.add(new FileInputStream("/dev/null"));
            }
        } catch (IOException e) {
            System.out.println("no descriptor is left");
        }
        for (Thread thread : threads) {
            thread.start();
            thread.join();
        }
        if (!keepsThem) {
            for (FileInputStream file : HELD) {
                file.close();
            }
        }
        System.out.println("done");
    }

    private static void starved() {
        Work.sink = Work.spin(1, 50_000_000);
    }
}
