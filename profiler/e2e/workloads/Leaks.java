import java.util.ArrayList;
import java.util.List;

/** Keeps 192 MiB from its start, makes garbage, and then begins to leak 64 MiB. Waits until input ends. */
public class Leaks {
    static final List<Object> kept = new ArrayList<>(1 << 19);
    static volatile Object garbage;

    public static void main(String[] args) {
        for (int i = 0; i < 192 << 10; i++) {
            early();
        }
        for (int i = 0; i < 64 << 10; i++) {
            discard();
            late();
            discard();
        }
        garbage = null;
        System.gc();
        System.out.println("ready");
        Work.awaitEndOfInput();
    }

    private static void early() {
        kept.add(new byte[1024 - 16]);
    }

    private static void late() {
        kept.add(new long[(1024 - 16) / 8]);
    }

    private static void discard() {
        garbage = new int[500];
    }
}
