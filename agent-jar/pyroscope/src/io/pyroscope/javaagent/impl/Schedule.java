package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Threads;
import java.time.Instant;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** The thread behind a scheduler, and the steps that its loop is made of. */
final class Schedule {
    private final CountDownLatch stopped = new CountDownLatch(1);
    private final ProfilerDelegate profiler;
    private final Exporter exporter;
    private final Logger logger;
    private volatile Thread thread;

    Schedule(ProfilerDelegate profiler, Exporter exporter, Logger logger) {
        this.profiler = profiler;
        this.exporter = exporter;
        this.logger = logger;
    }

    void start(Runnable loop) {
        thread = Threads.start("pyroscope-scheduler", loop);
    }

    void stop() {
        stopped.countDown();
        Threads.awaitBriefly(thread);
    }

    /** Returns false, at once, if the scheduler is stopped. */
    boolean sleepUntil(long nanoTime) {
        try {
            return !stopped.await(nanoTime - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException strayInterrupt) {
            return stopped.getCount() > 0;
        }
    }

    /** Exports the samples since {@code started}, and returns where they end. */
    Instant export(Instant started) {
        Instant ended = Instant.now();
        attempt("exporting snapshot", () -> {
            Snapshot snapshot = profiler.dumpProfile(started, ended);
            if (snapshot != null) {
                exporter.export(snapshot);
            }
        });
        return ended;
    }

    /** One failed step must not end the schedule. */
    boolean attempt(String what, Runnable step) {
        try {
            step.run();
            return true;
        } catch (Throwable failure) {
            report(what, failure);
            return false;
        }
    }

    private void report(String what, Throwable failure) {
        try {
            Messages.log(logger, Logger.Level.ERROR, "Error " + what + ": " + Messages.describe(failure));
        } catch (OutOfMemoryError noRoomForTheMessage) {
            // The heap may have room again by the next window.
        }
    }
}
