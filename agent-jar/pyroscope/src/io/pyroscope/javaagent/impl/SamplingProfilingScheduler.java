package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.EventType;
import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.Config;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Profiles for a part of each upload interval: all events together, or one after another. */
public class SamplingProfilingScheduler implements ProfilingScheduler {
    private final Config config;
    private final Exporter exporter;
    private final Logger logger;
    private Schedule schedule;

    public SamplingProfilingScheduler(Config config, Exporter exporter, Logger logger) {
        this.config = config;
        this.exporter = exporter;
        this.logger = logger;
    }

    @Override
    public synchronized void start(ProfilerDelegate profiler) {
        if (schedule != null || config.samplingDuration == null) {
            throw new IllegalStateException("the scheduler is already started, or has no sampling duration");
        }
        Schedule steps = schedule = new Schedule(profiler, exporter, logger);
        List<Config> turns = turns();
        steps.start(() -> run(steps, profiler, turns));
    }

    @Override
    public synchronized void stop() {
        if (schedule != null) {
            schedule.stop();
            schedule = null;
        }
    }

    private List<Config> turns() {
        if (config.samplingEventOrder == null) {
            return Collections.singletonList(config);
        }
        List<Config> turns = new ArrayList<>();
        for (EventType event : config.samplingEventOrder) {
            turns.add(config.newBuilder()
                    .setSamplingEventOrder(null)
                    .setProfilingEvent(event)
                    .setProfilingAlloc(event == EventType.ALLOC ? config.profilingAlloc : "")
                    .setAllocLive(event == EventType.ALLOC && config.allocLive)
                    .setProfilingLock(event == EventType.LOCK ? config.profilingLock : "")
                    .build());
        }
        return turns;
    }

    private void run(Schedule steps, ProfilerDelegate profiler, List<Config> turns) {
        for (long due = System.nanoTime(); steps.sleepUntil(due); ) {
            due = System.nanoTime() + config.uploadInterval.toNanos();
            for (Config turn : turns) {
                Instant started = Instant.now();
                boolean isRunning = steps.attempt("starting profiler", () -> {
                    profiler.setConfig(turn);
                    profiler.start();
                });
                boolean goesOn = steps.sleepUntil(System.nanoTime() + config.samplingDuration.toNanos());
                if (isRunning) {
                    steps.attempt("stopping profiler", profiler::stop);
                    steps.export(started);
                }
                if (!goesOn) {
                    return;
                }
            }
        }
    }
}
