/** Spends 10%, 30% and 60% of its time in three methods that the compiler inlines into one. */
public class Split {
    public static void main(String[] args) {
        for (int i = 0; i < 300; i++) {
            batch();
        }
        Work.repeat(args[0], Split::measured);
    }

    private static void measured() {
        for (int i = 0; i < 20; i++) {
            batch();
        }
    }

    private static void batch() {
        long value = Work.sink;
        for (int i = 0; i < 300; i++) {
            value = all(value);
        }
        Work.sink = value;
    }

    private static long all(long value) {
        return sixty(thirty(ten(value)));
    }

    private static long ten(long value) {
        return Work.spin(value, 100);
    }

    private static long thirty(long value) {
        return Work.spin(value, 300);
    }

    private static long sixty(long value) {
        return Work.spin(value, 600);
    }
}
