import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Records to FILE: 400 MB under each of the JDK's events for allocations, and 20 execution samples under JDK 9's name. */
public class JdkEvents {
    @Name("com.oracle.jdk.ExecutionSample")
    static final class OldSample extends Event {}

    static volatile Object garbage;

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ObjectAllocationSample").withStackTrace();
            recording.enable("jdk.ObjectAllocationInNewTLAB").withStackTrace();
            recording.enable("jdk.ObjectAllocationOutsideTLAB").withStackTrace();
            recording.enable(OldSample.class).withStackTrace();
            recording.start();
            for (int i = 0; i < 20; i++) {
                allocate();
                new OldSample().commit();
            }
            recording.dump(Path.of(args[0]));
        }
    }

    static void allocate() {
        for (int i = 0; i < 10_000; i++) {
            garbage = new byte[2000 - 16];
        }
    }
}
