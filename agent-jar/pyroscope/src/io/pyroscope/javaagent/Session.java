package io.pyroscope.javaagent;

import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.AgentArguments;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.config.ProfilerType;
import io.pyroscope.javaagent.impl.ContinuousProfilingScheduler;
import io.pyroscope.javaagent.impl.PyroscopeExporter;
import io.pyroscope.javaagent.impl.SamplingProfilingScheduler;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Native;
import io.pyroscope.javaagent.internal.Threads;

/**
 * One run of the agent. Ordinarily the library does everything, up to the last upload when the JVM dies.
 * Java takes over the schedule only if the application has replaced a part, or a setting needs it.
 */
final class Session {
    private final Logger logger;
    private ProfilingScheduler scheduler;
    private Exporter exporter;
    private Thread exitHook;

    private Session(Logger logger) {
        this.logger = logger;
    }

    static Session start(PyroscopeAgent.Options options) {
        Config config = options.config;
        Native.load(config);
        Native.useLogger(options.hasOwnLogger ? options.logger : null);
        if (config.profilerType == ProfilerType.JFR) {
            Messages.log(options.logger, Logger.Level.WARN, "PYROSCOPE_PROFILER_TYPE=JFR is not supported; using ASYNC");
        }
        Session session = new Session(options.logger);
        if (options.exporter != null || options.scheduler != null || options.profiler != null) {
            session.exporter = options.exporter != null ? options.exporter : new PyroscopeExporter(config, options.logger);
            session.schedule(options, options.profiler != null ? options.profiler : ProfilerDelegate.create(config));
        } else if (config.gcBeforeDump || config.samplingDuration != null) {
            PyroscopeExporter exporter = new PyroscopeExporter(config, options.logger);
            session.exporter = exporter;
            session.schedule(options, new AsyncProfilerDelegate(config, exporter));
        } else {
            Native.startUploading(AgentArguments.start(config) + AgentArguments.upload(config), AgentArguments.extra(config));
        }
        return session;
    }

    private void schedule(PyroscopeAgent.Options options, ProfilerDelegate profiler) {
        if (options.scheduler != null) {
            scheduler = options.scheduler;
        } else if (options.config.samplingDuration != null) {
            scheduler = new SamplingProfilingScheduler(options.config, exporter, logger);
        } else {
            scheduler = new ContinuousProfilingScheduler(options.config, exporter, logger);
        }
        exitHook = new ExitHook();
        Runtime.getRuntime().addShutdownHook(exitHook);
        try {
            scheduler.start(profiler);
        } catch (RuntimeException failure) {
            removeExitHook();
            throw failure;
        }
    }

    void stop() {
        try {
            removeExitHook();
            try {
                if (scheduler != null) {
                    scheduler.stop();
                }
            } finally {
                Native.stop();
                if (exporter != null) {
                    exporter.stop();
                }
                Native.forgetWindows();
            }
            Messages.log(logger, Logger.Level.INFO, "Profiling stopped");
        } catch (RuntimeException | LinkageError failure) {
            Messages.log(logger, Logger.Level.ERROR, "Error stopping profiler: " + Messages.describe(failure));
        }
    }

    private void removeExitHook() {
        try {
            if (exitHook != null) {
                Runtime.getRuntime().removeShutdownHook(exitHook);
            }
        } catch (IllegalStateException alreadyExiting) {
            exitHook = null;
        }
    }

    /** The application's own parts may hang, so the JVM waits for them only so long. */
    private static final class ExitHook extends Thread {
        ExitHook() {
            super("pyroscope-exit");
        }

        @Override
        public void run() {
            Threads.awaitBriefly(Threads.start("pyroscope-stop", () -> {
                if (PyroscopeAgent.isStarted()) {
                    PyroscopeAgent.stop();
                }
            }));
        }
    }
}
