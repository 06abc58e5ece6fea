import io.pyroscope.http.Format;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.labels.LabelsSet;
import io.pyroscope.labels.Pyroscope;
import java.time.Duration;
import one.profiler.AsyncProfiler;
import one.profiler.Counter;

/** An application that carries one of our jars. See Redeploy. */
public class Deployed {
    public static void start(String url, String name) {
        Agent.start(url, name);
    }

    public static void work(String name) {
        Agent.work(name);
    }

    public static void stop() {
        PyroscopeAgent.stop();
    }

    public static void sampleAllocations() {
        Api.sampleAllocations();
    }

    // Each is apart, since only one of the jars is there.

    private static class Agent {
        static void start(String url, String name) {
            Config config = new Config.Builder().setApplicationName(name).setServerAddress(url).setFormat(Format.PPROF)
                    .setProfilingEvent(EventType.CPU).setProfilingInterval(Duration.ofMillis(2)).setProfilingAlloc("1g").build();
            PyroscopeAgent.start(new PyroscopeAgent.Options.Builder(config).setLogger((level, message, arguments) -> {
                System.err.println(level + " " + String.format(message, arguments));
            }).build());
        }

        static void work(String name) {
            ProfilerSdk sdk = new ProfilerSdk();
            sdk.setTracingContext(1, sdk.registerConstant(name));
            Pyroscope.LabelsWrapper.run(new LabelsSet("deployment", name), () -> System.out.println("burnt " + Budget.burn(200)));
            sdk.setTracingContext(0, 0);
        }
    }

    private static class Api {
        static void sampleAllocations() {
            AsyncProfiler profiler = AsyncProfiler.getInstance();
            profiler.start("alloc", 65536);
            Budget.allocate(64);
            profiler.stop();
            System.out.println("sampled " + profiler.dumpCollapsed(Counter.SAMPLES).contains("Budget.allocate"));
        }
    }
}
