import java.util.ArrayList;
import java.util.List;

/** Virtual threads that yield deep in a recursion and then work there, so that most of their frames are frozen. */
public class Virtual {
    static final int DEPTH = 200;
    static volatile Object garbage;

    public static void main(String[] args) {
        Work.repeat(args[0], Virtual::round);
    }

    private static void round() {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            threads.add(Thread.startVirtualThread(Virtual::root));
        }
        for (Thread thread : threads) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    private static void root() {
        Work.sink += even(DEPTH, 1, 2, 3, 4, 5, 6, 7, 8);
    }

    /** Some of the arguments are passed on the stack, which freezing treats apart. */
    private static long even(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        if (depth % 50 == 0) {
            Thread.yield();
        }
        return depth == 0 ? bottom() : odd(depth - 1) + a + b + c + d + e + f + g + h;
    }

    private static long odd(int depth) {
        return even(depth - 1, 1, 2, 3, 4, 5, 6, 7, 8) + 1;
    }

    private static long bottom() {
        long value = 0;
        for (int i = 0; i < 10; i++) {
            Thread.yield();
            garbage = new byte[50_000];
            value = Work.spin(value + i, 200_000);
        }
        return value;
    }
}
