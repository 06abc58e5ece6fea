package io.pyroscope.javaagent.config;

import io.pyroscope.http.Format;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.api.ConfigurationProvider;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.impl.DefaultConfigurationProvider;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Values;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.zip.Deflater;

/** The agent's settings. Each field stands for the {@code PYROSCOPE_} variable of a like name. */
public final class Config {
    public static final String DEFAULT_SPY_NAME = "javaspy";

    public final boolean agentEnabled;
    public final String applicationName;
    public final ProfilerType profilerType;
    public final Duration profilingInterval;
    public final EventType profilingEvent;
    public final String profilingAlloc;
    public final String profilingLock;
    public final Duration uploadInterval;
    public final Duration samplingDuration;
    public final List<EventType> samplingEventOrder;
    public final int javaStackDepthMax;
    public final Logger.Level logLevel;
    public final String serverAddress;
    public final String authToken;
    public final String basicAuthUser;
    public final String basicAuthPassword;
    public final String tenantID;
    public final Map<String, String> httpHeaders;
    public final Map<String, String> labels;
    public final Format format;
    public final int pushQueueCapacity;
    public final int ingestMaxTries;
    public final Duration profileExportTimeout;
    public final int compressionLevelJFR;
    public final int compressionLevelLabels;
    public final boolean allocLive;
    public final boolean gcBeforeDump;
    public final boolean threadNames;
    public final String jfrProfilerSettings;
    public final String APLogLevel;
    public final String APExtraArguments;
    public final AppName timeseries;
    public final String timeseriesName;
    /** Null unless it was set. */
    public final Path tmpDir;
    /** Null leaves the choice to the library, which sends collapsed stacks where they give the same series as JFR. */
    final Format chosenFormat;
    final Map<String, String> librarySettings;

    private Config(Builder builder) {
        agentEnabled = builder.agentEnabled;
        applicationName = builder.applicationName;
        profilerType = builder.profilerType;
        profilingInterval = atLeast("profiling", builder.profilingInterval, Setting.PROFILING_INTERVAL_LEAST);
        profilingEvent = builder.profilingEvent;
        profilingAlloc = builder.profilingAlloc;
        profilingLock = builder.profilingLock;
        uploadInterval = atLeast("upload", builder.uploadInterval, Setting.UPLOAD_INTERVAL_LEAST);
        samplingDuration = builder.samplingDuration;
        samplingEventOrder = builder.eventOrder();
        javaStackDepthMax = Math.min(builder.javaStackDepthMax, Setting.JAVA_STACK_DEPTH_MAX_MOST);
        logLevel = builder.logLevel;
        serverAddress = checkedAddress(builder.serverAddress);
        authToken = builder.authToken;
        basicAuthUser = builder.basicAuthUser;
        basicAuthPassword = builder.basicAuthPassword;
        tenantID = builder.tenantID;
        httpHeaders = Collections.unmodifiableMap(new LinkedHashMap<>(builder.httpHeaders));
        labels = Collections.unmodifiableMap(new LinkedHashMap<>(builder.labels));
        format = builder.format != null ? builder.format : Format.JFR;
        pushQueueCapacity = builder.pushQueueCapacity;
        ingestMaxTries = builder.ingestMaxTries;
        profileExportTimeout = builder.profileExportTimeout;
        compressionLevelJFR = builder.compressionLevelJFR;
        compressionLevelLabels = builder.compressionLevelLabels;
        allocLive = builder.allocLive && builder.samplesAlloc();
        gcBeforeDump = builder.gcBeforeDump;
        threadNames = builder.threadNames;
        jfrProfilerSettings = builder.jfrProfilerSettings;
        APLogLevel = builder.APLogLevel;
        APExtraArguments = builder.APExtraArguments;
        timeseries = AppName.parse(applicationName);
        timeseriesName = timeseries.toString();
        tmpDir = builder.tmpDir == null ? null : Paths.get(builder.tmpDir);
        chosenFormat = builder.format;
        librarySettings = new LinkedHashMap<>(builder.librarySettings);
        if (builder.allocLive && !allocLive) {
            Messages.preconfig(Logger.Level.WARN, "PYROSCOPE_ALLOC_LIVE is ignored without PYROSCOPE_PROFILER_ALLOC");
        }
    }

    /** Reads system properties, the environment and {@code pyroscope.properties}. */
    public static Config build() {
        return build(DefaultConfigurationProvider.INSTANCE);
    }

    public static Config build(ConfigurationProvider provider) {
        return Settings.read(provider);
    }

    public static Map<String, String> labels(ConfigurationProvider provider) {
        return AppName.parseLabels(new Values(provider).text(Setting.LABELS, ""));
    }

    public static Map<String, String> httpHeaders(ConfigurationProvider provider) {
        return Settings.httpHeaders(new Values(provider));
    }

    public static boolean bool(ConfigurationProvider provider, String key, boolean fallback) {
        return new Values(provider).bool(key, fallback);
    }

    public static int compressionLevel(ConfigurationProvider provider, String key) {
        return Settings.compressionLevel(new Values(provider), key);
    }

    public Builder newBuilder() {
        return new Builder(this);
    }

    public long profilingIntervalInHertz() {
        return Duration.ofSeconds(1).toNanos() / profilingInterval.toNanos();
    }

    /** Leaves out whatever may hold a secret. */
    @Override
    public String toString() {
        return "Config{" + timeseriesName + ", " + profilingEvent.id + " every " + Values.show(profilingInterval) + ", "
                + format.id + " every " + Values.show(uploadInterval) + "}";
    }

    static boolean turnsOnAlloc(String bytes) {
        return !bytes.isEmpty() && !bytes.equals("0");
    }

    private static Duration atLeast(String name, Duration interval, Duration least) {
        if (interval.compareTo(least) < 0) {
            throw new IllegalArgumentException("the " + name + " interval must be at least " + Values.show(least));
        }
        return interval;
    }

    private static String checkedAddress(String address) {
        String url = address.contains("://") ? address.trim() : "http://" + address.trim();
        if (!url.regionMatches(true, 0, "http://", 0, 7) && !url.regionMatches(true, 0, "https://", 0, 8)) {
            throw new IllegalArgumentException("PYROSCOPE_SERVER_ADDRESS must start with http:// or https://");
        }
        return url;
    }

    /** Starts from the built-in defaults, and does not read the environment. */
    public static class Builder {
        boolean agentEnabled = Setting.AGENT_ENABLED_DEFAULT;
        String applicationName = generatedName();
        ProfilerType profilerType = ProfilerType.valueOf(Setting.PROFILER_TYPE_DEFAULT.toUpperCase(Locale.ROOT));
        Duration profilingInterval = Setting.PROFILING_INTERVAL_DEFAULT;
        EventType profilingEvent = EventType.fromId(Setting.PROFILER_EVENT_DEFAULT);
        String profilingAlloc = "";
        String profilingLock = "";
        Duration uploadInterval = Setting.UPLOAD_INTERVAL_DEFAULT;
        Duration samplingDuration;
        List<EventType> samplingEventOrder;
        int javaStackDepthMax = Setting.JAVA_STACK_DEPTH_MAX_DEFAULT;
        Logger.Level logLevel = Logger.Level.valueOf(Setting.LOG_LEVEL_DEFAULT.toUpperCase(Locale.ROOT));
        String serverAddress = Setting.SERVER_ADDRESS_DEFAULT;
        String authToken;
        String basicAuthUser;
        String basicAuthPassword;
        String tenantID;
        Map<String, String> httpHeaders = new LinkedHashMap<>();
        Map<String, String> labels = new LinkedHashMap<>();
        Format format;
        int pushQueueCapacity = Setting.PUSH_QUEUE_CAPACITY_DEFAULT;
        int ingestMaxTries = Setting.INGEST_MAX_TRIES_DEFAULT;
        Duration profileExportTimeout = Setting.PROFILE_EXPORT_TIMEOUT_DEFAULT;
        int compressionLevelJFR = Setting.EXPORT_COMPRESSION_LEVEL_JFR_DEFAULT;
        int compressionLevelLabels = Setting.EXPORT_COMPRESSION_LEVEL_LABELS_DEFAULT;
        boolean allocLive;
        boolean gcBeforeDump;
        boolean threadNames;
        String jfrProfilerSettings;
        String APLogLevel;
        String APExtraArguments;
        String tmpDir;
        final Map<String, String> librarySettings = new LinkedHashMap<>();

        public Builder() {}

        public Builder(Config config) {
            agentEnabled = config.agentEnabled;
            applicationName = config.applicationName;
            profilerType = config.profilerType;
            profilingInterval = config.profilingInterval;
            profilingEvent = config.profilingEvent;
            profilingAlloc = config.profilingAlloc;
            profilingLock = config.profilingLock;
            uploadInterval = config.uploadInterval;
            samplingDuration = config.samplingDuration;
            samplingEventOrder = config.samplingEventOrder;
            javaStackDepthMax = config.javaStackDepthMax;
            logLevel = config.logLevel;
            serverAddress = config.serverAddress;
            authToken = config.authToken;
            basicAuthUser = config.basicAuthUser;
            basicAuthPassword = config.basicAuthPassword;
            tenantID = config.tenantID;
            httpHeaders = new LinkedHashMap<>(config.httpHeaders);
            labels = config.labels;
            format = config.chosenFormat;
            pushQueueCapacity = config.pushQueueCapacity;
            ingestMaxTries = config.ingestMaxTries;
            profileExportTimeout = config.profileExportTimeout;
            compressionLevelJFR = config.compressionLevelJFR;
            compressionLevelLabels = config.compressionLevelLabels;
            allocLive = config.allocLive;
            gcBeforeDump = config.gcBeforeDump;
            threadNames = config.threadNames;
            jfrProfilerSettings = config.jfrProfilerSettings;
            APLogLevel = config.APLogLevel;
            APExtraArguments = config.APExtraArguments;
            tmpDir = config.tmpDir == null ? null : config.tmpDir.toString();
            librarySettings.putAll(config.librarySettings);
        }

        public Config build() {
            return new Config(this);
        }

        public Builder setAgentEnabled(boolean value) {
            agentEnabled = value;
            return this;
        }

        public Builder setApplicationName(String value) {
            applicationName = value;
            return this;
        }

        public Builder setProfilerType(ProfilerType value) {
            profilerType = value;
            return this;
        }

        public Builder setProfilingInterval(Duration value) {
            profilingInterval = value;
            return this;
        }

        public Builder setProfilingEvent(EventType value) {
            profilingEvent = value;
            return this;
        }

        public Builder setProfilingAlloc(String value) {
            profilingAlloc = value == null ? "" : value.trim();
            return this;
        }

        public Builder setProfilingLock(String value) {
            profilingLock = value == null ? "" : value.trim();
            return this;
        }

        public Builder setUploadInterval(Duration value) {
            uploadInterval = value;
            return this;
        }

        public Builder setSamplingDuration(Duration value) {
            samplingDuration = value;
            return this;
        }

        public Builder setSamplingEventOrder(List<EventType> value) {
            samplingEventOrder = value;
            return this;
        }

        public Builder setJavaStackDepthMax(int value) {
            javaStackDepthMax = value;
            return this;
        }

        public Builder setLogLevel(Logger.Level value) {
            logLevel = value;
            return this;
        }

        public Builder setServerAddress(String value) {
            serverAddress = value;
            return this;
        }

        public Builder setAuthToken(String value) {
            authToken = value;
            return this;
        }

        public Builder setBasicAuthUser(String value) {
            basicAuthUser = value;
            return this;
        }

        public Builder setBasicAuthPassword(String value) {
            basicAuthPassword = value;
            return this;
        }

        public Builder setTenantID(String value) {
            tenantID = value;
            return this;
        }

        public Builder setHTTPHeaders(Map<String, String> value) {
            httpHeaders = new LinkedHashMap<>(value);
            return this;
        }

        public Builder setLabels(Map<String, String> value) {
            labels = new LinkedHashMap<>(value);
            return this;
        }

        public Builder setFormat(Format value) {
            format = value;
            return this;
        }

        public Builder setPushQueueCapacity(int value) {
            pushQueueCapacity = value;
            return this;
        }

        public Builder setIngestMaxRetries(int value) {
            ingestMaxTries = value;
            return this;
        }

        public Builder setProfileExportTimeout(Duration value) {
            profileExportTimeout = value;
            return this;
        }

        public Builder setCompressionLevelJFR(int value) {
            compressionLevelJFR = checkedLevel(value);
            return this;
        }

        public Builder setCompressionLevelLabels(int value) {
            compressionLevelLabels = checkedLevel(value);
            return this;
        }

        public Builder setAllocLive(boolean value) {
            allocLive = value;
            return this;
        }

        public Builder setGcBeforeDump(boolean value) {
            gcBeforeDump = value;
            return this;
        }

        public Builder setThreadNames(boolean value) {
            threadNames = value;
            return this;
        }

        public Builder setJFRProfilerSettings(String value) {
            jfrProfilerSettings = value;
            return this;
        }

        public Builder setAPLogLevel(String value) {
            APLogLevel = value;
            return this;
        }

        public Builder setAPExtraArguments(String value) {
            APExtraArguments = value;
            return this;
        }

        public Builder setTmpDir(String value) {
            tmpDir = value;
            return this;
        }

        public Builder addHTTPHeader(String name, String value) {
            httpHeaders.put(name, value);
            return this;
        }

        boolean samplesAlloc() {
            return profilingEvent == EventType.ALLOC || turnsOnAlloc(profilingAlloc);
        }

        /** The enabled events: first those that the order names, then the rest. */
        List<EventType> eventOrder() {
            if (samplingEventOrder == null || samplingDuration == null) {
                return null;
            }
            Set<EventType> order = new LinkedHashSet<>(samplingEventOrder);
            order.retainAll(events());
            order.addAll(events());
            return Collections.unmodifiableList(new ArrayList<>(order));
        }

        private Set<EventType> events() {
            Set<EventType> events = new LinkedHashSet<>();
            events.add(profilingEvent);
            if (samplesAlloc()) {
                events.add(EventType.ALLOC);
            }
            if (!profilingLock.isEmpty()) {
                events.add(EventType.LOCK);
            }
            return events;
        }

        private static int checkedLevel(int level) {
            if (level < Deflater.DEFAULT_COMPRESSION || level > Deflater.BEST_COMPRESSION) {
                throw new IllegalArgumentException("A compression level is from -1 to 9, not " + level);
            }
            return level;
        }

        private static String generatedName() {
            byte[] bytes = new byte[16];
            new Random().nextBytes(bytes);
            return DEFAULT_SPY_NAME + "." + Base64.getUrlEncoder().withoutPadding().encodeToString(bytes);
        }
    }
}
