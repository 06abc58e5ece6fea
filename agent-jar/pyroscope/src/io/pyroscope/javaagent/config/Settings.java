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
    /** Settings that only the library reads, and checks. */
    private static final String[] LIBRARY_KEYS = {Setting.PUSH_QUEUE_BYTES, Setting.CA_FILE};

    private Settings() {}

    static Config read(ConfigurationProvider provider) {
        Values values = new Values(provider);
        Config.Builder to = new Config.Builder();
        to.agentEnabled = values.bool(Setting.AGENT_ENABLED, Setting.AGENT_ENABLED_DEFAULT);
        to.logLevel = values.choice(Setting.LOG_LEVEL, Logger.Level.values(), to.logLevel, to.logLevel);
        to.tmpDir = values.text(Setting.TMP_DIR, null);
        to.APLogLevel = values.text(Setting.AP_LOG_LEVEL, null);
        to.APExtraArguments = values.text(Setting.AP_EXTRA_ARGUMENTS, null);
        readEvents(values, to);
        readSampling(values, to);
        readServer(values, provider, to);
        return to.build();
    }

    private static void readEvents(Values values, Config.Builder to) {
        to.profilerType = values.choice(Setting.PROFILER_TYPE, ProfilerType.values(), to.profilerType, to.profilerType);
        to.jfrProfilerSettings = values.text(Setting.JFR_PROFILER_SETTINGS, null);
        to.profilingEvent = values.choice(Setting.PROFILER_EVENT, EventType.values(), to.profilingEvent, to.profilingEvent);
        to.profilingInterval = values.duration(Setting.PROFILING_INTERVAL, Setting.PROFILING_INTERVAL_LEAST, to.profilingInterval);
        to.profilingAlloc = values.amount(Setting.PROFILER_ALLOC, "bkmg", "512k");
        if (to.profilingAlloc.equals("0")) {
            log(to, Logger.Level.WARN, "PYROSCOPE_PROFILER_ALLOC is 0, which is off here, unlike in Grafana's agent; set 512k for an allocation profile");
        }
        to.profilingLock = values.amount(Setting.PROFILER_LOCK, "nums", "10ms");
        if (to.profilingLock.equals("0")) {
            log(to, Logger.Level.WARN, "PYROSCOPE_PROFILER_LOCK is 0, which records every wait; 10ms costs less");
        }
        to.allocLive = values.bool(Setting.ALLOC_LIVE, Setting.ALLOC_LIVE_DEFAULT);
        to.gcBeforeDump = values.bool(Setting.GC_BEFORE_DUMP, Setting.GC_BEFORE_DUMP_DEFAULT);
        to.javaStackDepthMax = values.integer(Setting.JAVA_STACK_DEPTH_MAX,
                Setting.JAVA_STACK_DEPTH_MAX_LEAST, Setting.JAVA_STACK_DEPTH_MAX_MOST, to.javaStackDepthMax);
        to.threadNames = values.bool(Setting.THREAD_NAMES, Setting.THREAD_NAMES_DEFAULT);
    }

    private static void readSampling(Values values, Config.Builder to) {
        to.uploadInterval = values.duration(Setting.UPLOAD_INTERVAL, Setting.UPLOAD_INTERVAL_LEAST, to.uploadInterval);
        to.samplingDuration = values.duration(Setting.SAMPLING_DURATION, Setting.UPLOAD_INTERVAL_LEAST, null);
        if (to.samplingDuration != null && to.samplingDuration.compareTo(to.uploadInterval) > 0) {
            values.reject(Setting.SAMPLING_DURATION, "at most the upload interval", "none");
            to.samplingDuration = null;
        }
        String rate = values.text(Setting.SAMPLING_RATE, null);
        if (to.samplingDuration == null && rate != null) {
            double share = fraction(rate);
            if (share > 0 && share < 1) {
                to.samplingDuration = Duration.ofNanos((long) (to.uploadInterval.toNanos() * share));
            } else {
                values.reject(Setting.SAMPLING_RATE, "between 0 and 1", "none");
            }
        }
        String order = values.text(Setting.SAMPLING_EVENT_ORDER, null);
        if (order != null) {
            to.samplingEventOrder = new ArrayList<>();
            for (String name : order.toLowerCase(Locale.ROOT).split(",")) {
                try {
                    to.samplingEventOrder.add(EventType.fromId(name.trim()));
                } catch (IllegalArgumentException unknown) {
                    values.reject(Setting.SAMPLING_EVENT_ORDER, "a list of events", "it without " + name.trim());
                }
            }
        }
    }

    private static void readServer(Values values, ConfigurationProvider provider, Config.Builder to) {
        String name = values.text(Setting.APPLICATION_NAME, null);
        if (name == null) {
            log(to, Logger.Level.INFO, "PYROSCOPE_APPLICATION_NAME is not set; using " + to.applicationName);
        } else {
            to.applicationName = name;
        }
        String address = values.text(Setting.ADHOC_SERVER_ADDRESS, values.text(Setting.SERVER_ADDRESS, null));
        if (address == null) {
            log(to, Logger.Level.WARN, "PYROSCOPE_SERVER_ADDRESS is not set; using " + to.serverAddress);
        } else {
            to.serverAddress = address;
        }
        to.format = values.choice(Setting.FORMAT, Format.values(), null, Format.JFR);
        to.labels = Config.labels(provider);
        to.authToken = values.text(Setting.AUTH_TOKEN, null);
        to.basicAuthUser = values.text(Setting.BASIC_AUTH_USER, null);
        to.basicAuthPassword = values.text(Setting.BASIC_AUTH_PASSWORD, null);
        to.tenantID = values.text(Setting.TENANT_ID, null);
        to.httpHeaders = Config.httpHeaders(provider);
        to.pushQueueCapacity = values.integer(Setting.PUSH_QUEUE_CAPACITY,
                Setting.PUSH_QUEUE_CAPACITY_LEAST, Setting.PUSH_QUEUE_CAPACITY_MOST, to.pushQueueCapacity);
        to.ingestMaxTries = values.integer(Setting.INGEST_MAX_TRIES,
                Setting.INGEST_MAX_TRIES_LEAST, Setting.INGEST_MAX_TRIES_MOST, to.ingestMaxTries);
        to.profileExportTimeout = values.duration(Setting.PROFILE_EXPORT_TIMEOUT,
                Setting.PROFILE_EXPORT_TIMEOUT_LEAST, to.profileExportTimeout);
        to.compressionLevelJFR = Config.compressionLevel(provider, Setting.EXPORT_COMPRESSION_LEVEL_JFR);
        to.compressionLevelLabels = Config.compressionLevel(provider, Setting.EXPORT_COMPRESSION_LEVEL_LABELS);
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
                return values.integer(key, Setting.EXPORT_COMPRESSION_LEVEL_JFR_LEAST,
                        Setting.EXPORT_COMPRESSION_LEVEL_JFR_MOST, Setting.EXPORT_COMPRESSION_LEVEL_JFR_DEFAULT);
        }
    }

    static Map<String, String> httpHeaders(Values values) {
        String json = values.text(Setting.HTTP_HEADERS, null);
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
