import io.pyroscope.http.AggregationType;
import io.pyroscope.http.Format;
import io.pyroscope.http.Units;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilerScopedContext;
import io.pyroscope.javaagent.config.AppName;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.config.IntervalParser;
import io.pyroscope.javaagent.config.ProfilerType;
import io.pyroscope.javaagent.impl.ContinuousProfilingScheduler;
import io.pyroscope.javaagent.impl.DefaultConfigurationProvider;
import io.pyroscope.javaagent.impl.DefaultLogger;
import io.pyroscope.javaagent.impl.EnvConfigurationProvider;
import io.pyroscope.javaagent.impl.PropertiesConfigurationProvider;
import io.pyroscope.javaagent.impl.PyroscopeExporter;
import io.pyroscope.javaagent.impl.SamplingProfilingScheduler;
import io.pyroscope.labels.pb.JfrLabels;
import io.pyroscope.labels.pb.JfrLabels.LabelsSnapshot;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import io.pyroscope.labels.v2.ScopedContext;
import io.pyroscope.vendor.one.profiler.AsyncProfiler;
import io.pyroscope.vendor.one.profiler.Counter;
import io.pyroscope.vendor.one.profiler.Events;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;

/** `URL`: uses the members of the Pyroscope agent's public API that PyroscopeClient does not, and prints what they give. */
public class PyroscopeSurface {
    private static final Map<String, String> PAIR = Collections.singletonMap("k", "v");

    public static void main(String[] args) throws Exception {
        Config config = new Config.Builder(everySetter(args[0])).build();
        show("config", config.agentEnabled, config.applicationName, config.profilerType, config.profilingInterval,
                config.profilingEvent, config.profilingAlloc, config.profilingLock, config.samplingEventOrder, config.uploadInterval,
                config.javaStackDepthMax, config.logLevel, config.authToken, config.jfrProfilerSettings, config.timeseriesName,
                config.format, config.pushQueueCapacity, config.labels, config.ingestMaxTries, config.compressionLevelJFR,
                config.compressionLevelLabels, config.allocLive, config.gcBeforeDump, config.httpHeaders, config.samplingDuration,
                config.profileExportTimeout, config.tenantID, config.APLogLevel, config.APExtraArguments, config.basicAuthUser,
                config.basicAuthPassword, config.timeseries, config.tmpDir.isAbsolute(), config.profilingIntervalInHertz());
        show("values", Config.DEFAULT_SPY_NAME, EventType.fromId("alloc").units == Units.OBJECTS, EventType.CTIMER.id,
                EventType.LOCK.aggregationType == AggregationType.SUM, Format.OTLP.id, Logger.Level.WARN.level,
                IntervalParser.parse("15ms"), AppName.parse("a{b=c}"), AppName.parseLabels("x=y"), AppName.isValidLabel("a b"));
        Properties properties = new Properties();
        properties.setProperty("pyroscope.labels", "p=q");
        show("providers", Config.labels(new PropertiesConfigurationProvider(properties)),
                new EnvConfigurationProvider().get("SURFACE"), DefaultConfigurationProvider.INSTANCE.get("SURFACE"));

        Logger logger = new DefaultLogger(Logger.Level.WARN, System.out);
        for (boolean isSampling : new boolean[] {false, true}) {
            Exporter exporter = new PyroscopeExporter(config, logger);
            PyroscopeAgent.start(new PyroscopeAgent.Options.Builder(config)
                    .setExporter(exporter)
                    .setProfiler(isSampling ? ProfilerType.ASYNC.create(config) : ProfilerDelegate.create(config))
                    .setScheduler(isSampling ? new SamplingProfilingScheduler(config, exporter, logger)
                            : new ContinuousProfilingScheduler(config, exporter, logger))
                    .build());
            labels();
            PyroscopeAgent.stop();
        }
        Snapshot snapshot = new Snapshot(Format.JFR, EventType.CPU, Instant.EPOCH, Instant.MAX, new byte[1], Pyroscope.LabelsWrapper.dump());
        show("snapshot", snapshot.started, snapshot.ended == Instant.MAX, snapshot.labels.toByteArray().length > 0, PyroscopeAgent.isStarted());
        LabelsSnapshot built = snapshot.labels.toBuilder().putStrings(300, "é")
                .putContexts(-5, JfrLabels.Context.newBuilder().putLabels(300, -1).build()).build();
        LabelsSnapshot read = LabelsSnapshot.parseFrom(built.toByteArray());
        show("message", read.equals(built), read.getStringsMap().containsValue("inner"), read.getStringsOrThrow(300),
                read.getContextsOrThrow(-5).getLabelsOrThrow(300), read.getContextsCount() - snapshot.labels.getContextsCount());
        AsyncProfiler profiler = AsyncProfiler.getInstance();
        profiler.start(Events.CPU, 1_000_000);
        Budget.burn(50);
        profiler.stop();
        show("additions", AppName.parse("a{b=c}").newBuilder().addLabelIfAbsent("b", "x").addLabelsIfAbsent(AppName.parseLabels("d=e")).build(),
                profiler.getSamples() > 0, profiler.dumpCollapsed(Counter.TOTAL).contains("Budget.burn"));
        Pyroscope.LabelsWrapper.clear();
    }

    private static Config everySetter(String url) {
        return new Config.Builder().setApplicationName("surface").setServerAddress(url).setAgentEnabled(true)
                .setProfilingAlloc("1m").setProfilingLock("5ms").setAllocLive(true).setGcBeforeDump(true)
                .setAuthToken("token").setBasicAuthUser("user").setBasicAuthPassword("password").setTenantID("tenant")
                .setAPLogLevel("error").setAPExtraArguments("cstack=no").setJFRProfilerSettings("a.jfc")
                .setTmpDir(System.getProperty("java.io.tmpdir")).setProfilerType(ProfilerType.ASYNC)
                .setProfilingInterval(Duration.ofMillis(4)).setUploadInterval(Duration.ofSeconds(60))
                .setProfileExportTimeout(Duration.ofSeconds(30)).setSamplingDuration(Duration.ofSeconds(20))
                .setJavaStackDepthMax(64).setPushQueueCapacity(9).setIngestMaxRetries(3)
                .setCompressionLevelJFR(9).setCompressionLevelLabels(2)
                .setProfilingEvent(EventType.CPU).setFormat(Format.JFR).setLogLevel(Logger.Level.WARN)
                .setSamplingEventOrder(Arrays.asList(EventType.CPU, EventType.LOCK)).setLabels(PAIR)
                .setHTTPHeaders(Collections.singletonMap("X-A", "1")).addHTTPHeader("X-B", "2").build();
    }

    private static void labels() throws Exception {
        Map<String, String> seen = new TreeMap<>();
        try (ScopedContext outer = new ScopedContext(new LabelsSet(PAIR));
                ScopedContext inner = new ScopedContext(new LabelsSet("inner", "1"), outer);
                io.pyroscope.labels.ScopedContext old = new io.pyroscope.labels.ScopedContext(new io.pyroscope.labels.LabelsSet("old", 2))) {
            inner.forEachLabel(seen::put);
            old.forEachLabel(seen::put);
        }
        ProfilerSdk sdk = new ProfilerSdk();
        ProfilerScopedContext scope = sdk.createScopedContext(PAIR);
        scope.forEachLabel(seen::put);
        scope.close();
        long burnt = Pyroscope.LabelsWrapper.run(new LabelsSet(PAIR), () -> Budget.burn(100));
        show("labels", seen, burnt > 0, sdk.isProfilingStarted(), ScopedContext.ENABLED.get(), Pyroscope.getStaticLabels());
    }

    private static void show(String title, Object... values) {
        System.out.println(title + " " + Arrays.toString(values));
    }
}
