/** Spins in known inline chains, one of which calls a method that the test keeps from being inlined. */
public class Inlined {
    public static void main(String[] args) {
        int[] rounds = {0};
        Work.repeat("stdin", () -> {
            for (int i = 0; i < 20_000; i++) {
                Work.sink = root(Work.sink);
            }
            if (++rounds[0] % 5 == 0) {
                System.out.println("progress");
            }
        });
    }

    static long root(long value) {
        return caller(left(value) ^ right(value + 1));
    }

    static long left(long value) {
        return leaf(value);
    }

    static long right(long value) {
        return leaf(value);
    }

    static long leaf(long value) {
        for (int i = 0; i < 200; i++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value;
    }

    static long caller(long value) {
        return far(value) + 1;
    }

    static long far(long value) {
        for (int i = 0; i < 200; i++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value;
    }
}
