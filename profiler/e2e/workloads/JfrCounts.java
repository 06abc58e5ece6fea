import java.io.IOException;
import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Reads recordings with the JDK's reader, down to each frame's name. Prints "FILE;TYPE COUNT" for each type of event. */
public class JfrCounts {
    public static void main(String[] files) throws IOException {
        Map<String, Long> counts = new TreeMap<>();
        for (String file : files) {
            System.err.println("reading " + file);
            try (RecordingFile recording = new RecordingFile(Paths.get(file))) {
                while (recording.hasMoreEvents()) {
                    RecordedEvent event = recording.readEvent();
                    requireNames(event);
                    String type = event.getEventType().getName();
                    counts.merge(file + ";" + type, type.equals("profiler.WallClockSample") ? event.getLong("samples") : 1, Long::sum);
                }
            }
        }
        counts.forEach((key, count) -> System.out.println(key + " " + count));
    }

    private static void requireNames(RecordedEvent event) {
        if (event.getStackTrace() != null) {
            for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                if (frame.getMethod() == null || frame.getMethod().getName() == null) {
                    throw new IllegalStateException("a frame has no name in " + event.getEventType().getName());
                }
            }
        }
    }
}
