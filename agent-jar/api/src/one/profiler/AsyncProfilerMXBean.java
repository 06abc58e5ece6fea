package one.profiler;

import java.io.IOException;

/** The profiler's operations, as JMX offers them. One that fails throws {@link IllegalStateException} with the reason. */
public interface AsyncProfilerMXBean {
    String OBJECT_NAME = "one.profiler:type=AsyncProfiler";

    /** Discards earlier samples. The interval is in the event's unit, and 0 stands for its default. */
    void start(String event, long interval);

    /** As {@link #start}, but keeps earlier samples. */
    void resume(String event, long interval);

    void stop();

    /** The number of samples since the last start. */
    long getSamples();

    String getVersion();

    /**
     * Runs a command such as {@code start,event=alloc} or {@code stop,file=out.html}.
     *
     * @return its output, or {@code OK} if that went to a file
     * @throws IllegalArgumentException if the command cannot be parsed
     * @throws IOException if its file cannot be written
     */
    String execute(String command) throws IOException;

    String dumpCollapsed(Counter counter);

    /** The heaviest stacks as text; with 0, all. */
    String dumpTraces(int maxTraces);

    /** The heaviest methods as text; with 0, all. */
    String dumpFlat(int maxMethods);

    /** An OpenTelemetry {@code ProfilesData} message. */
    byte[] dumpOtlp(Counter counter);
}
