import java.io.File;
import java.io.IOException;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.flightrecorder.CouldNotLoadRecordingException;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints each event that JDK Mission Control's parser finds, as a collapsed stack that ends with its type. */
public class JmcCounts {
    public static void main(String[] args) throws IOException, CouldNotLoadRecordingException {
        StringBuilder lines = new StringBuilder();
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(args[0]))) {
            IMemberAccessor<IMCStackTrace, IItem> stacks = JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType());
            for (IItem item : items) {
                IMCStackTrace stack = stacks == null ? null : stacks.getMember(item);
                if (stack != null) {
                    for (IMCFrame frame : stack.getFrames()) {
                        lines.append(frame.getMethod().getMethodName()).append(';');
                    }
                }
                lines.append(items.getType().getIdentifier()).append(" 1\n");
            }
        }
        System.out.print(lines);
    }
}
