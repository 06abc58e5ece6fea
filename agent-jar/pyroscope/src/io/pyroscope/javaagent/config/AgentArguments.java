package io.pyroscope.javaagent.config;

import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Labels;
import io.pyroscope.javaagent.internal.Messages;
import java.util.Map;

/** A configuration in the native library's argument grammar. This is not API. */
public final class AgentArguments {
    /** The release of the Pyroscope agent whose series we send. */
    private static final String COMPATIBLE_VERSION = "2.9.2";

    private static volatile boolean hasWarnedOfLive;

    private final StringBuilder text = new StringBuilder();

    private AgentArguments() {}

    /** What to sample. */
    public static String start(Config config) {
        StringBuilder text = new StringBuilder("start,quiet,log=stderr,event=").append(config.profilingEvent.id);
        // Allocations and locks have settings of their own, and the library would take this for theirs.
        if (config.profilingEvent != EventType.ALLOC && config.profilingEvent != EventType.LOCK) {
            text.append(",interval=").append(config.profilingInterval.toNanos());
        }
        text.append(",jstackdepth=").append(config.javaStackDepthMax);
        text.append(",loglevel=").append(config.APLogLevel != null ? config.APLogLevel : config.logLevel == Logger.Level.ERROR ? "error" : "warn");
        if (Config.turnsOnAlloc(config.profilingAlloc)) {
            text.append(",alloc=").append(config.profilingAlloc);
        }
        // One configuration often serves JVMs of all ages, and the old ones must still be profiled.
        if (config.allocLive && System.getProperty("java.specification.version").startsWith("1.")) {
            if (!hasWarnedOfLive) {
                hasWarnedOfLive = true;
                Messages.preconfig(Logger.Level.WARN, "PYROSCOPE_ALLOC_LIVE is ignored: it needs JDK 11 or later");
            }
        } else if (config.allocLive) {
            text.append(",live");
        }
        if (!config.profilingLock.isEmpty()) {
            text.append(",lock=").append(config.profilingLock);
        }
        return text.toString();
    }

    /** The application's own additions. */
    public static String extra(Config config) {
        return config.APExtraArguments == null ? "" : config.APExtraArguments;
    }

    /** Where to send it. The result holds secrets, and starts with a comma. */
    public static String upload(Config config) {
        AgentArguments arguments = new AgentArguments();
        arguments.item("pyroscope", config.serverAddress);
        arguments.item("app", config.timeseries.name);
        arguments.setEach("LABEL", config.timeseries.labels, "=");
        arguments.setEach("LABEL", config.labels, "=");
        arguments.setEach("LABEL", Labels.getStatic(), "=");
        arguments.set("DEFAULT_LABEL", "otel.scope.name=com.grafana.pyroscope/java");
        arguments.set("DEFAULT_LABEL", "otel.scope.version=" + COMPATIBLE_VERSION + "-pyrite");
        arguments.set("DEFAULT_LABEL", "process.runtime.name=" + System.getProperty("java.runtime.name", ""));
        arguments.set("DEFAULT_LABEL", "process.runtime.version=" + System.getProperty("java.runtime.version", ""));
        arguments.setEach("HTTP_HEADER", config.httpHeaders, ":");
        arguments.set("FORMAT", config.chosenFormat != null ? config.chosenFormat.id : null);
        arguments.set("LOG_LEVEL", config.logLevel.name());
        arguments.set("UPLOAD_INTERVAL", config.uploadInterval.toMillis() + "ms");
        arguments.set("PROFILE_EXPORT_TIMEOUT", config.profileExportTimeout.toMillis() + "ms");
        arguments.set("AUTH_TOKEN", config.authToken);
        arguments.set("BASIC_AUTH_USER", config.basicAuthUser);
        arguments.set("BASIC_AUTH_PASSWORD", config.basicAuthPassword);
        arguments.set("TENANT_ID", config.tenantID);
        arguments.set("PUSH_QUEUE_CAPACITY", config.pushQueueCapacity);
        arguments.set("INGEST_MAX_TRIES", config.ingestMaxTries);
        arguments.set("EXPORT_COMPRESSION_LEVEL_JFR", config.compressionLevelJFR);
        arguments.set("EXPORT_COMPRESSION_LEVEL_LABELS", config.compressionLevelLabels);
        arguments.set("THREAD_NAMES", config.threadNames);
        for (Map.Entry<String, String> setting : config.librarySettings.entrySet()) {
            arguments.set(setting.getKey(), setting.getValue());
        }
        return arguments.text.toString();
    }

    private void setEach(String name, Map<String, String> pairs, String separator) {
        for (Map.Entry<String, String> pair : pairs.entrySet()) {
            set(name, pair.getKey() + separator + pair.getValue());
        }
    }

    private void set(String name, Object value) {
        if (value != null) {
            item("pyroscope-set", name + "=" + value);
        }
    }

    private void item(String key, String value) {
        text.append(',').append(key).append('=');
        for (char letter : value.toCharArray()) {
            if (letter == '%' || letter == ',') {
                text.append('%').append(Integer.toHexString(letter));
            } else {
                text.append(letter);
            }
        }
    }
}
