import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads with different labels, and some with none, take turns on the same carriers. With an argument, they only wait. */
public class LabelledVirtualThreads {
    public static void main(String[] args) {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            if (args.length > 0) {
                threads.execute(() -> labelled("red", LabelledVirtualThreads::parkRed));
                threads.execute(() -> inTurns(LabelledVirtualThreads::parkPlain));
                return;
            }
            for (int i = 0; i < 3; i++) {
                threads.execute(() -> labelled("red", LabelledVirtualThreads::red));
                threads.execute(() -> labelled("blue", LabelledVirtualThreads::blue));
                threads.execute(() -> inTurns(LabelledVirtualThreads::plain));
            }
        }
    }

    private static void labelled(String colour, Runnable step) {
        Pyroscope.LabelsWrapper.run(new LabelsSet("colour", colour), () -> inTurns(step));
    }

    private static void inTurns(Runnable step) {
        for (int turn = 0; turn < 40; turn++) {
            LockSupport.parkNanos(100_000);
            step.run();
        }
    }

    private static void parkRed() {
        LockSupport.parkNanos(30_000_000);
    }

    private static void parkPlain() {
        LockSupport.parkNanos(30_000_000);
    }

    private static void red() {
        Work.sink = Work.spin(Work.sink, 500_000);
    }

    private static void blue() {
        Work.sink = Work.spin(Work.sink, 500_000);
    }

    private static void plain() {
        Work.sink = Work.spin(Work.sink, 500_000);
    }
}
