package io.pyroscope.javaagent;

import io.pyroscope.javaagent.api.ConfigurationProvider;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.DefaultConfigurationProvider;
import io.pyroscope.javaagent.impl.DefaultLogger;
import io.pyroscope.javaagent.internal.BackgroundLoad;
import io.pyroscope.javaagent.internal.Labels;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Values;
import java.lang.instrument.Instrumentation;
import java.util.Objects;

/**
 * Starts and stops continuous profiling. Nothing that goes wrong here reaches the application.
 *
 * <p>The path from {@link #premain} avoids lambdas, regular expressions and formatters: each would add
 * tens of milliseconds to the JVM's start.
 */
public class PyroscopeAgent {
    private static final String HOLDER = "io.pyroscope.javaagent.api.ProfilerApiHolder";
    private static final String CRAC = "jdk.crac.Resource";
    private static final String OPENTELEMETRY = "io.opentelemetry.javaagent.OpenTelemetryAgent";
    private static final Object LOCK = new Object();
    private static volatile Session session;
    /** Those of the session. */
    private static Options started;

    public static void premain(String ignored, Instrumentation instrumentation) {
        try {
            ConfigurationProvider provider = DefaultConfigurationProvider.INSTANCE;
            if (!Config.bool(provider, "PYROSCOPE_AGENT_ENABLED", true)) {
                Messages.preconfig(Logger.Level.INFO, "The agent is off: PYROSCOPE_AGENT_ENABLED is false");
            } else if (isOnBootClassPath(OPENTELEMETRY) && hasExtensionStartedItsOwn(instrumentation)) {
                Messages.preconfig(Logger.Level.WARN, "The agent is off: OpenTelemetry's extension has started a profiler of its own, "
                        + "and a second would count everything twice. Put this -javaagent before OpenTelemetry's");
            } else if (!isStarted()) {
                BackgroundLoad.begin(new Values(provider).text("PYROSCOPE_TMP_DIR", null));
                // Touching our copy of the holder would hide it from an extension that starts later.
                start(new Options.Builder(Config.build(provider)).build(), isOnBootClassPath(HOLDER));
            }
        } catch (Throwable failure) {
            Messages.preconfig(Logger.Level.ERROR, "Error starting profiler: " + Messages.describe(failure));
        }
    }

    /** Reads the settings, as {@code -javaagent} does. */
    public static void start() {
        start(Config.build());
    }

    public static void start(Config config) {
        start(new Options.Builder(config).build());
    }

    public static void start(Options options) {
        start(options, true);
    }

    /** Sends the last window, waiting for 2 seconds at most. */
    public static void stop() {
        Session ending;
        synchronized (LOCK) {
            ending = session;
            if (ending == null) {
                Messages.preconfig(Logger.Level.ERROR, "Error stopping profiler: it is not started");
                return;
            }
            session = null;
            started = null;
            Labels.switchScopes(false);
            ending.stop();
        }
    }

    public static boolean isStarted() {
        return session != null;
    }

    /** Stops, and returns what to start again with. Null if it was not started. */
    static Options suspend() {
        synchronized (LOCK) {
            Options options = started;
            if (options != null) {
                stop();
            }
            return options;
        }
    }

    static void start(Options options, boolean publish) {
        synchronized (LOCK) {
            Logger logger = options.logger;
            if (session != null) {
                Messages.log(logger, Logger.Level.ERROR, "Error starting profiler: it is already started");
            } else if (!options.config.agentEnabled) {
                Messages.log(logger, Logger.Level.INFO, "The agent is off: agentEnabled is false");
            } else {
                try {
                    session = Session.start(options);
                    started = options;
                    Labels.switchScopes(true);
                    if (isOnBootClassPath(CRAC)) {
                        Checkpoints.watch();
                    }
                    if (publish) {
                        ProfilerSdk.publish();
                    }
                    Messages.log(logger, Logger.Level.INFO, "Profiling started");
                } catch (RuntimeException | LinkageError failure) {
                    Messages.log(logger, Logger.Level.ERROR, "Error starting profiler: " + Messages.describe(failure));
                }
            }
        }
    }

    /** It does so if it comes first, since the JVM shows it our jar only as our turn comes. */
    private static boolean hasExtensionStartedItsOwn(Instrumentation instrumentation) throws ReflectiveOperationException {
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            boolean isAnotherAgent = loaded != PyroscopeAgent.class && loaded.getName().endsWith(".javaagent.PyroscopeAgent");
            if (isAnotherAgent && (Boolean) loaded.getMethod("isStarted").invoke(null)) {
                return true;
            }
        }
        return false;
    }

    private static boolean isOnBootClassPath(String name) {
        try {
            Class.forName(name, false, null);
            return true;
        } catch (ClassNotFoundException absent) {
            return false;
        }
    }

    /** A configuration, and the parts that the application replaces. */
    public static class Options {
        final Config config;
        final Logger logger;
        final boolean hasOwnLogger;
        final Exporter exporter;
        final ProfilingScheduler scheduler;
        final ProfilerDelegate profiler;

        private Options(Builder builder) {
            config = builder.config;
            hasOwnLogger = builder.logger != null;
            logger = hasOwnLogger ? builder.logger : new DefaultLogger(config.logLevel, System.err);
            exporter = builder.exporter;
            scheduler = builder.scheduler;
            profiler = builder.profiler;
        }

        public static class Builder {
            final Config config;
            Logger logger;
            Exporter exporter;
            ProfilingScheduler scheduler;
            ProfilerDelegate profiler;

            public Builder(Config config) {
                this.config = Objects.requireNonNull(config, "config");
            }

            public Builder setExporter(Exporter exporter) {
                this.exporter = exporter;
                return this;
            }

            public Builder setScheduler(ProfilingScheduler scheduler) {
                this.scheduler = scheduler;
                return this;
            }

            public Builder setLogger(Logger logger) {
                this.logger = logger;
                return this;
            }

            public Builder setProfiler(ProfilerDelegate profiler) {
                this.profiler = profiler;
                return this;
            }

            public Options build() {
                return new Options(this);
            }
        }
    }
}
