package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.AgentArguments;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Native;
import java.util.Objects;

/** Hands snapshots to the library's upload queue, so {@link #export} does not wait for the server. */
public class PyroscopeExporter implements Exporter {
    private final Config config;
    private final Logger logger;
    private final String arguments;
    /** 0 until the first export, and after a stop. */
    private long uploader;

    public PyroscopeExporter(Config config, Logger logger) {
        this.config = config;
        this.logger = logger;
        arguments = AgentArguments.start(config) + AgentArguments.upload(config);
    }

    @Override
    public synchronized void export(Snapshot snapshot) {
        try {
            byte[] labels = snapshot.labels == null ? new byte[0] : snapshot.labels.toByteArray();
            Native.upload(uploader(), snapshot.format.id, snapshot.eventType.id, Objects.requireNonNull(snapshot.data), labels,
                    snapshot.started.toEpochMilli(), snapshot.ended.toEpochMilli());
        } catch (IllegalStateException failure) {
            Messages.log(logger, Logger.Level.ERROR, "Error uploading snapshot: " + failure.getMessage());
        }
    }

    /** For the agent itself: this is not API. */
    public synchronized void exportKeptWindow() {
        Native.uploadWindow(uploader());
    }

    private long uploader() {
        if (uploader == 0) {
            Native.load(config);
            uploader = Native.openUploader(arguments, AgentArguments.extra(config));
        }
        return uploader;
    }

    @Override
    public synchronized void stop() {
        if (uploader != 0) {
            Native.closeUploader(uploader);
            uploader = 0;
        }
    }
}
