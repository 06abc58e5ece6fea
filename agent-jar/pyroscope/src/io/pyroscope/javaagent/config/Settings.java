package io.pyroscope.javaagent.config;

import io.pyroscope.http.Format;
import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.api.ConfigurationProvider;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Values;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.zip.Deflater;

/** Reads the {@code PYROSCOPE_} settings. */
final class Settings {
    static final Duration LEAST_PROFILING_INTERVAL = Duration.ofNanos(10_000);
    static final Duration LEAST_UPLOAD_INTERVAL = Duration.ofMillis(10);

    /** Settings that only the library reads, and checks. */
    private static final String[] LIBRARY_KEYS = {"PYROSCOPE_PUSH_QUEUE_BYTES", "PYROSCOPE_CA_FILE"};

    private Settings() {}

    static Config read(ConfigurationProvider provider) {
        Values values = new Values(provider);
        Config.Builder to = new Config.Builder();
        to.agentEnabled = values.bool("PYROSCOPE_AGENT_ENABLED", true);
        to.logLevel = values.choice("PYROSCOPE_LOG_LEVEL", Logger.Level.values(), to.logLevel, to.logLevel);
        to.tmpDir = values.text("PYROSCOPE_TMP_DIR", null);
        to.APLogLevel = values.text("PYROSCOPE_AP_LOG_LEVEL", null);
        to.APExtraArguments = values.text("PYROSCOPE_AP_EXTRA_ARGUMENTS", null);
        readEvents(values, to);
        readSampling(values, to);
        readServer(values, provider, to);
        return to.build();
    }

    private static void readEvents(Values values, Config.Builder to) {
        to.profilerType = values.choice("PYROSCOPE_PROFILER_TYPE", ProfilerType.values(), to.profilerType, to.profilerType);
        to.jfrProfilerSettings = values.text("PYROSCOPE_JFR_PROFILER_SETTINGS", null);
        to.profilingEvent = values.choice("PYROSCOPE_PROFILER_EVENT", EventType.values(), to.profilingEvent, to.profilingEvent);
        to.profilingInterval = values.duration("PYROSCOPE_PROFILING_INTERVAL", LEAST_PROFILING_INTERVAL, to.profilingInterval);
        to.profilingAlloc = values.amount("PYROSCOPE_PROFILER_ALLOC", "bkmg", "512k");
        if (to.profilingAlloc.equals("0")) {
            log(to, Logger.Level.INFO, "PYROSCOPE_PROFILER_ALLOC is 0, which adds no allocation profile; set 512k for one");
        }
        to.profilingLock = values.amount("PYROSCOPE_PROFILER_LOCK", "nums", "10ms");
        if (to.profilingLock.equals("0")) {
            log(to, Logger.Level.WARN, "PYROSCOPE_PROFILER_LOCK is 0, which records every wait; 10ms costs less");
        }
        to.allocLive = values.bool("PYROSCOPE_ALLOC_LIVE", false);
        to.gcBeforeDump = values.bool("PYROSCOPE_GC_BEFORE_DUMP", false);
        to.javaStackDepthMax = values.integer("PYROSCOPE_JAVA_STACK_DEPTH_MAX", 1, 1 << 20, to.javaStackDepthMax);
        to.threadNames = values.bool("PYROSCOPE_THREAD_NAMES", false);
    }

    private static void readSampling(Values values, Config.Builder to) {
        to.uploadInterval = values.duration("PYROSCOPE_UPLOAD_INTERVAL", LEAST_UPLOAD_INTERVAL, to.uploadInterval);
        to.samplingDuration = values.duration("PYROSCOPE_SAMPLING_DURATION", LEAST_UPLOAD_INTERVAL, null);
        if (to.samplingDuration != null && to.samplingDuration.compareTo(to.uploadInterval) > 0) {
            values.reject("PYROSCOPE_SAMPLING_DURATION", "at most the upload interval", "none");
            to.samplingDuration = null;
        }
        String rate = values.text("PYROSCOPE_SAMPLING_RATE", null);
        if (to.samplingDuration == null && rate != null) {
            double share = fraction(rate);
            if (share > 0 && share < 1) {
                to.samplingDuration = Duration.ofNanos((long) (to.uploadInterval.toNanos() * share));
            } else {
                values.reject("PYROSCOPE_SAMPLING_RATE", "between 0 and 1", "none");
            }
        }
        String order = values.text("PYROSCOPE_SAMPLING_EVENT_ORDER", null);
        if (order != null) {
            to.samplingEventOrder = new ArrayList<>();
            for (String name : order.toLowerCase(Locale.ROOT).split(",")) {
                try {
                    to.samplingEventOrder.add(EventType.fromId(name.trim()));
                } catch (IllegalArgumentException unknown) {
                    values.reject("PYROSCOPE_SAMPLING_EVENT_ORDER", "a list of events", "it without " + name.trim());
                }
            }
        }
    }

    private static void readServer(Values values, ConfigurationProvider provider, Config.Builder to) {
        String name = values.text("PYROSCOPE_APPLICATION_NAME", null);
        if (name == null) {
            log(to, Logger.Level.INFO, "PYROSCOPE_APPLICATION_NAME is not set; using " + to.applicationName);
        } else {
            to.applicationName = name;
        }
        String address = values.text("PYROSCOPE_ADHOC_SERVER_ADDRESS", values.text("PYROSCOPE_SERVER_ADDRESS", null));
        if (address == null) {
            log(to, Logger.Level.WARN, "PYROSCOPE_SERVER_ADDRESS is not set; using " + to.serverAddress);
        } else {
            to.serverAddress = address;
        }
        to.format = values.choice("PYROSCOPE_FORMAT", Format.values(), null, to.automaticFormat());
        to.labels = Config.labels(provider);
        to.authToken = values.text("PYROSCOPE_AUTH_TOKEN", null);
        to.basicAuthUser = values.text("PYROSCOPE_BASIC_AUTH_USER", null);
        to.basicAuthPassword = values.text("PYROSCOPE_BASIC_AUTH_PASSWORD", null);
        to.tenantID = values.text("PYROSCOPE_TENANT_ID", null);
        to.httpHeaders = Config.httpHeaders(provider);
        to.pushQueueCapacity = values.integer("PYROSCOPE_PUSH_QUEUE_CAPACITY", 1, Integer.MAX_VALUE, to.pushQueueCapacity);
        to.ingestMaxTries = values.integer("PYROSCOPE_INGEST_MAX_TRIES", Integer.MIN_VALUE, Integer.MAX_VALUE, to.ingestMaxTries);
        to.profileExportTimeout = values.duration("PYROSCOPE_PROFILE_EXPORT_TIMEOUT", LEAST_UPLOAD_INTERVAL, to.profileExportTimeout);
        to.compressionLevelJFR = Config.compressionLevel(provider, "PYROSCOPE_EXPORT_COMPRESSION_LEVEL_JFR");
        to.compressionLevelLabels = Config.compressionLevel(provider, "PYROSCOPE_EXPORT_COMPRESSION_LEVEL_LABELS");
        for (String key : LIBRARY_KEYS) {
            to.librarySettings.put(key, values.text(key, null));
        }
    }

    static int compressionLevel(Values values, String key) {
        switch (values.text(key, "").toUpperCase(Locale.ROOT)) {
            case "NO_COMPRESSION":
                return Deflater.NO_COMPRESSION;
            case "BEST_SPEED":
                return Deflater.BEST_SPEED;
            case "BEST_COMPRESSION":
                return Deflater.BEST_COMPRESSION;
            case "DEFAULT_COMPRESSION":
                return Deflater.DEFAULT_COMPRESSION;
            default:
                return values.integer(key, Deflater.DEFAULT_COMPRESSION, Deflater.BEST_COMPRESSION, Deflater.BEST_SPEED);
        }
    }

    static Map<String, String> httpHeaders(Values values) {
        String json = values.text("PYROSCOPE_HTTP_HEADERS", null);
        try {
            return json == null ? new LinkedHashMap<>() : JsonObject.parse(json);
        } catch (IllegalArgumentException malformed) {
            Messages.preconfig(Logger.Level.ERROR, "PYROSCOPE_HTTP_HEADERS must be a JSON object of strings, but "
                    + malformed.getMessage() + "; using no extra headers");
            return new LinkedHashMap<>();
        }
    }

    private static double fraction(String text) {
        try {
            return Double.parseDouble(text);
        } catch (NumberFormatException notANumber) {
            return Double.NaN;
        }
    }

    private static void log(Config.Builder builder, Logger.Level level, String text) {
        if (level.level >= builder.logLevel.level) {
            Messages.preconfig(level, text);
        }
    }
}
