import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.ScopedContext;
import java.util.Arrays;

/** Prints the median nanoseconds of a label scope: with a set that is kept, then with one that is made each time. */
public class LabelCost {
    private static final int SCOPES = 1_000_000;
    private static final String[] ROUTES = {"/cart", "/search", "/checkout", "/account"};
    private static final LabelsSet KEPT = new LabelsSet("route", "/cart", "tenant", "a");

    public static void main(String[] args) {
        if (!ScopedContext.ENABLED.get()) {
            throw new IllegalStateException("the agent is not running");
        }
        for (boolean isKept : new boolean[] {true, false}) {
            double[] rounds = new double[21];
            Arrays.setAll(rounds, round -> measure(isKept));
            Arrays.sort(rounds);
            System.out.println(rounds[rounds.length / 2]);
        }
    }

    private static double measure(boolean isKept) {
        long start = System.nanoTime();
        for (int i = 0; i < SCOPES; i++) {
            new ScopedContext(isKept ? KEPT : new LabelsSet("route", ROUTES[i % ROUTES.length], "tenant", "a")).close();
        }
        return (System.nanoTime() - start) / (double) SCOPES;
    }
}
