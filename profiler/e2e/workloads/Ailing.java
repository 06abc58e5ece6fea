/** Has one ailment, or with "healthy" a little of each: garbage, exceptions, or a contended lock. */
public class Ailing {
    static final class Ledger {}

    private static final Ledger LEDGER = new Ledger();
    private static final Object[] KEPT = new Object[400_000];
    private static int next;

    public static void main(String[] args) {
        String ailment = args[0];
        if (ailment.equals("lock")) {
            for (int i = 0; i < 2; i++) {
                Thread waiter = new Thread(() -> {
                    while (true) {
                        book(0);
                    }
                });
                waiter.setDaemon(true);
                waiter.start();
            }
        }
        Work.repeat(args[1], () -> {
            compute(ailment.equals("healthy") ? 400 : 1);
            litter(ailment.equals("gc") ? 20_000 : 1);
            parse(ailment.equals("exceptions") ? 200 : 1);
            book(ailment.equals("lock") ? 4000 : 0);
        });
    }

    static void compute(int rounds) {
        for (int i = 0; i < rounds; i++) {
            Work.sink += Work.spin(i, 1000);
        }
    }

    static void litter(int count) {
        for (int i = 0; i < count; i++) {
            KEPT[next = (next + 7919) % KEPT.length] = new long[4];
        }
    }

    static void parse(int count) {
        for (int i = 0; i < count; i++) {
            try {
                Work.sink += Integer.parseInt("x");
            } catch (NumberFormatException e) {
                Work.sink++;
            }
        }
    }

    static void book(int rounds) {
        synchronized (LEDGER) {
            compute(rounds);
        }
        java.util.concurrent.locks.LockSupport.parkNanos(1000);
    }
}
