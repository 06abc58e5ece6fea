import java.util.function.IntSupplier;

/** Threads allocate one class in each method, while collections move the classes' objects. */
public class Kinds {
    static volatile Object latest;

    public static void main(String[] args) {
        // The first such array also makes the objects of its classes.
        latest = new Kinds[2][];
        for (int i = 0; i < 3; i++) {
            Thread thread = new Thread(() -> {
                for (int round = 0; ; round++) {
                    plain();
                    array();
                    hidden(round);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        for (int i = 0; i < 40; i++) {
            System.gc();
            java.util.concurrent.locks.LockSupport.parkNanos(10_000_000);
        }
    }

    private static void plain() {
        latest = new Kinds();
    }

    private static void array() {
        latest = new Kinds[2][];
    }

    private static void hidden(int round) {
        latest = (IntSupplier) () -> round;
    }
}
