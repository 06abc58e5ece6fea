package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.AsyncProfilerDelegate;
import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.internal.Threads;
import java.time.Instant;
import java.util.concurrent.ThreadFactory;

/** Profiles all the time, and exports after each upload interval and at the stop. */
public class ContinuousProfilingScheduler implements ProfilingScheduler {
    /** Makes daemon threads, for an application's own scheduler. */
    public static final ThreadFactory THREAD_FACTORY = work -> Threads.create("pyroscope-scheduler", work);

    private final long intervalNanos;
    private final Exporter exporter;
    private final Logger logger;
    private Schedule schedule;

    public ContinuousProfilingScheduler(Config config, Exporter exporter, Logger logger) {
        intervalNanos = config.uploadInterval.toNanos();
        this.exporter = exporter;
        this.logger = logger;
    }

    @Override
    public synchronized void start(ProfilerDelegate profiler) {
        if (schedule != null) {
            throw new IllegalStateException("the scheduler is already started");
        }
        profiler.start();
        Instant started = Instant.now();
        Schedule steps = schedule = new Schedule(profiler, exporter, logger);
        steps.start(() -> run(steps, profiler, started));
    }

    @Override
    public synchronized void stop() {
        if (schedule != null) {
            schedule.stop();
            schedule = null;
        }
    }

    private void run(Schedule steps, ProfilerDelegate profiler, Instant started) {
        // Another profiler may expect to be stopped for a dump. Ours needs no pause.
        boolean needsPause = !(profiler instanceof AsyncProfilerDelegate);
        Instant from = started;
        for (long due = System.nanoTime() + intervalNanos; steps.sleepUntil(due); ) {
            due = Math.max(due, System.nanoTime() - intervalNanos / 2) + intervalNanos;
            if (needsPause) {
                steps.attempt("stopping profiler", profiler::stop);
            }
            from = steps.export(from);
            if (needsPause) {
                steps.attempt("starting profiler", profiler::start);
            }
        }
        steps.attempt("stopping profiler", profiler::stop);
        steps.export(from);
    }
}
