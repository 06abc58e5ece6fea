import io.pyroscope.javaagent.PyroscopeAgent;
import java.io.File;
import jdk.crac.Core;

/** Takes a mock CRaC checkpoint under the agent, and counts the descriptors that a real one would refuse. */
public class Checkpoint {
    public static void main(String[] args) throws Exception {
        Budget.burn(1);
        int before = descriptors();
        PyroscopeAgent.start();
        Budget.burn(50);
        Core.checkpointRestore(() -> System.out.println(PyroscopeAgent.isStarted() + " " + (descriptors() - before)));
        afterRestore();
    }

    private static void afterRestore() {
        Budget.burn(100);
    }

    private static int descriptors() {
        int count = 0;
        for (File file : new File("/proc/self/fd").listFiles()) {
            try {
                // The JVM closes the class path's files itself.
                count += file.getCanonicalPath().endsWith(".jar") ? 0 : 1;
            } catch (java.io.IOException closed) {
                continue;
            }
        }
        return count;
    }
}
