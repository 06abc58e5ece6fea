import one.profiler.Recording;
import one.profiler.Span;

/** Works in spans, without loading the library itself, until input ends. Prints each new state of the recording. */
public class Spans {
    private static int state = -1;

    public static void main(String[] args) {
        Work.repeat("stdin", () -> {
            long start = Span.start();
            Budget.burn(5);
            Span.end(start, "request");
            if (start != 0 || Recording.state() != Recording.RUNNING) {
                report(Recording.state());
            }
        });
    }

    private static void report(int now) {
        if (now != state) {
            state = now;
            System.out.println("state " + now);
        }
    }
}
