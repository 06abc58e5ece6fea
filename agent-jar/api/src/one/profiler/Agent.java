package one.profiler;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.ObjectName;

/** {@code -javaagent:async-profiler.jar[=COMMAND]}: registers the MXBean, and runs the command. */
public class Agent {
    public Agent() {}

    /** An exception here would abort the JVM, so a failure is only reported. */
    public static void premain(String command) {
        try {
            agentmain(command);
        } catch (IOException | JMException | RuntimeException | LinkageError error) {
            System.err.println("[ERROR] async-profiler.jar: " + error);
        }
    }

    public static void agentmain(String command) throws IOException, JMException {
        AsyncProfiler profiler = AsyncProfiler.getInstance();
        try {
            ManagementFactory.getPlatformMBeanServer().registerMBean(profiler, new ObjectName(AsyncProfilerMXBean.OBJECT_NAME));
        } catch (InstanceAlreadyExistsException attachedBefore) {
            // Each attach brings a new command for the same bean.
        }
        if (command != null && !command.isEmpty()) {
            profiler.execute(command);
        }
    }
}
