import io.pyroscope.PyroscopeAsyncProfiler;
import io.pyroscope.http.Format;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilerApi;
import io.pyroscope.javaagent.api.ProfilerApiHolder;
import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.PyroscopeExporter;
import io.pyroscope.javaagent.impl.QueuedExporter;
import io.pyroscope.labels.v2.ConstantContext;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import io.pyroscope.labels.v2.ScopedContext;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;

/** `labels|span|parts|logger|cycles URL`: drives the agent through its Java API. */
public class PyroscopeClient {
    public static void main(String[] args) throws Exception {
        Config.Builder config = new Config.Builder()
                .setApplicationName("client")
                .setServerAddress(args[1])
                .setProfilingInterval(Duration.ofMillis(2))
                .setUploadInterval(Duration.ofMillis(200));
        if (args[0].equals("labels")) {
            labels(config);
        } else if (args[0].equals("span")) {
            ProfilerApi api = new ProfilerSdk();
            workInSpan(api, api.registerConstant("GET /"));
        } else if (args[0].equals("parts")) {
            parts(config.build());
        } else if (args[0].equals("logger")) {
            blockInLogger(config.setFormat(Format.COLLAPSED).build());
        } else {
            cycles(config.setLogLevel(Logger.Level.ERROR).build());
        }
    }

    /** The warning that labels are dropped comes as a window ends. */
    private static void blockInLogger(Config config) {
        CountDownLatch released = new CountDownLatch(1);
        Logger logger = (level, message, arguments) -> {
            if (level == Logger.Level.WARN && String.format(message, arguments).contains("no room for the labels")) {
                System.out.println("blocked");
                Work.awaitEndOfInput();
                released.countDown();
            }
        };
        PyroscopeAgent.start(new PyroscopeAgent.Options.Builder(config).setLogger(logger).build());
        while (released.getCount() > 0) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/a"), PyroscopeClient::inScope);
        }
    }

    private static void labels(Config.Builder config) {
        long spanName = Pyroscope.LabelsWrapper.registerConstant("GET /");
        Pyroscope.setStaticLabels(Collections.singletonMap("pod", "static"));
        PyroscopeAgent.start(config.setFormat(Format.PPROF).setProfilingEvent(EventType.CPU).build());
        Pyroscope.LabelsWrapper.run(new LabelsSet("http-route", "/a,b😀"), PyroscopeClient::inScope);
        io.pyroscope.labels.Pyroscope.LabelsWrapper.run(new io.pyroscope.labels.LabelsSet("outer", 1), () -> {
            io.pyroscope.labels.Pyroscope.LabelsWrapper.run(
                    new io.pyroscope.labels.LabelsSet("inner", 2), PyroscopeClient::inMergedScopes);
            afterInnerScope();
        });
        ConstantContext constant = ConstantContext.of(new LabelsSet("route", "constant"));
        // Enough short-lived sets to overflow the cache. The one that is held must survive that.
        for (int i = 0; i < 40_000; i++) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("request", "r" + i), constant::activate);
            if (i % 20_000 == 19_000) {
                System.gc();
            }
        }
        constant.activate();
        inConstant();
        constant.deactivate();

        workInSpan(ProfilerApiHolder.INSTANCE.get(), spanName);
        afterAll();
        closeElsewhere(new io.pyroscope.labels.ScopedContext(new io.pyroscope.labels.LabelsSet("moved", 1))::close);
        afterMovedScope();
        io.pyroscope.labels.Pyroscope.LabelsWrapper.run(new io.pyroscope.labels.LabelsSet("next", 1), PyroscopeClient::inNextScope);
        closeElsewhere(new ScopedContext(new LabelsSet("moved", "2"))::close);
        afterMovedScope();
        PyroscopeAgent.stop();
    }

    private static void closeElsewhere(Runnable close) {
        CompletableFuture.runAsync(() -> Pyroscope.LabelsWrapper.run(new LabelsSet("closer", "1"), () -> {
            close.run();
            afterClosing();
        })).join();
    }

    private static void workInSpan(ProfilerApi api, long spanName) {
        api.setTracingContext(255, spanName);
        api.setTraceId("f123456789abcdef0123456789abcdef");
        inSpan();
        PyroscopeAsyncProfiler.getAsyncProfiler().setTracingContext(0, 0);
        api.clearTraceId();
    }

    private static void parts(Config config) {
        Logger logger = (level, message, arguments) -> System.out.println(level + " " + String.format(message, arguments));
        Exporter upload = new QueuedExporter(config, new PyroscopeExporter(config, logger), logger);
        PyroscopeAgent.Options options = new PyroscopeAgent.Options.Builder(config).setLogger(logger).setExporter(new Exporter() {
            @Override
            public void export(Snapshot snapshot) {
                describe("exported", snapshot);
                upload.export(snapshot);
            }

            @Override
            public void stop() {
                upload.stop();
            }
        }).build();
        PyroscopeAgent.start(options);
        PyroscopeAgent.start(options);
        Budget.burn(300);
        PyroscopeAgent.stop();

        Config cpu = config.newBuilder().setProfilingEvent(EventType.CPU).build();
        PyroscopeAgent.start(new PyroscopeAgent.Options.Builder(cpu).setScheduler(new ProfilingScheduler() {
            @Override
            public void start(ProfilerDelegate profiler) {
                Instant started = Instant.now();
                profiler.start();
                Budget.burn(50);
                profiler.stop();
                describe("dumped", profiler.dumpProfile(started, Instant.now()));
            }

            @Override
            public void stop() {}
        }).build());
        PyroscopeAgent.stop();
    }

    private static void describe(String verb, Snapshot snapshot) {
        System.out.println(verb + " " + snapshot.format + " " + snapshot.eventType + " " + new String(snapshot.data, 0, 3));
    }

    private static void cycles(Config config) throws IOException, InterruptedException {
        for (int cycle = 0; cycle <= 100; cycle++) {
            PyroscopeAgent.start(config);
            Budget.burn(cycle == 0 ? 100 : 4);
            PyroscopeAgent.stop();
            if (cycle % 100 == 0) {
                // A thread that has been joined takes a moment more to leave /proc.
                Thread.sleep(300);
                try (Stream<Path> files = Files.walk(Paths.get(System.getProperty("java.io.tmpdir")))) {
                    long count = files.count();
                    System.out.println("threads " + new File("/proc/self/task").list().length
                            + ", descriptors " + new File("/proc/self/fd").list().length + ", files " + count);
                }
            }
        }
    }

    private static void inScope() {
        Budget.burn(40);
    }

    private static void inMergedScopes() {
        Budget.burn(40);
    }

    private static void afterInnerScope() {
        Budget.burn(40);
    }

    private static void inConstant() {
        Budget.burn(40);
    }

    private static void inSpan() {
        Budget.burn(40);
    }

    private static void afterMovedScope() {
        Budget.burn(40);
    }

    private static void inNextScope() {
        Budget.burn(40);
    }

    private static void afterClosing() {
        Budget.burn(40);
    }

    private static void afterAll() {
        Budget.burn(40);
    }
}
