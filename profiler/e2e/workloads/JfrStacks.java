import java.io.IOException;
import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Prints the events of one type in a JFR file as collapsed stacks with lines, as the JDK reads them. */
public class JfrStacks {
    public static void main(String[] args) throws IOException {
        Map<String, Integer> counts = new TreeMap<>();
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(args[0]))) {
            if (event.getEventType().getName().equals(args[1])) {
                StringBuilder stack = new StringBuilder();
                for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                    String name = frame.getMethod().getName();
                    boolean isJava = !frame.getMethod().getDescriptor().endsWith(")L;");
                    stack.insert(0, ";" + (isJava ? frame.getMethod().getType().getName() + "." + name + ":" + frame.getLineNumber() : "native " + name));
                }
                counts.merge(stack.substring(1), 1, Integer::sum);
            }
        }
        counts.forEach((stack, count) -> System.out.println(stack + " " + count));
    }
}
