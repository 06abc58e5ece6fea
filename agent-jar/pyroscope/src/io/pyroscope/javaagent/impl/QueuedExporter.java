package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Threads;
import java.util.ArrayDeque;
import java.util.Deque;

/** Runs another exporter on a thread of its own. When the queue is full, the oldest snapshot goes. */
public class QueuedExporter implements Exporter {
    private static final long MAX_BYTES = 32 << 20;

    private final Deque<Snapshot> queue = new ArrayDeque<>();
    private final int capacity;
    private final Exporter next;
    private final Logger logger;
    private long bytes;
    private long dropped;
    /** Runs while there is work. */
    private Thread worker;

    public QueuedExporter(Config config, Exporter next, Logger logger) {
        capacity = config.pushQueueCapacity;
        this.next = next;
        this.logger = logger;
    }

    @Override
    public synchronized void export(Snapshot snapshot) {
        queue.add(snapshot);
        bytes += size(snapshot);
        while (queue.size() > 1 && (queue.size() > capacity || bytes > MAX_BYTES)) {
            bytes -= size(queue.remove());
            Messages.log(logger, Logger.Level.WARN, "Dropped a snapshot, " + ++dropped + " in all: the queue is full");
        }
        if (worker == null || !worker.isAlive()) {
            worker = Threads.start("pyroscope-export", this::drain);
        }
    }

    @Override
    public void stop() {
        Thread draining;
        synchronized (this) {
            draining = worker;
        }
        if (draining != null) {
            Threads.awaitBriefly(draining);
        }
        next.stop();
    }

    /** Whatever ends this thread, the next export starts another. */
    private void drain() {
        for (Snapshot snapshot = take(); snapshot != null; snapshot = take()) {
            try {
                next.export(snapshot);
            } catch (Throwable failure) {
                Messages.log(logger, Logger.Level.ERROR, "Error exporting snapshot: " + failure);
            }
        }
    }

    private static long size(Snapshot snapshot) {
        return snapshot.data.length + (snapshot.labels == null ? 0L : snapshot.labels.getSerializedSize());
    }

    private synchronized Snapshot take() {
        Snapshot snapshot = queue.poll();
        if (snapshot == null) {
            worker = null;
        } else {
            bytes -= size(snapshot);
        }
        return snapshot;
    }
}
