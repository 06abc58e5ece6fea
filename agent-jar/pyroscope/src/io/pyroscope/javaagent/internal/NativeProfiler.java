package io.pyroscope.javaagent.internal;

import io.pyroscope.http.Format;
import io.pyroscope.javaagent.ProfilerDelegate;
import io.pyroscope.javaagent.Snapshot;
import io.pyroscope.javaagent.config.AgentArguments;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.labels.pb.JfrLabels;
import java.time.Instant;

/** The library, for a scheduler in Java. */
public final class NativeProfiler implements ProfilerDelegate {
    private final boolean uploads;
    private volatile Config config;

    private NativeProfiler(Config config, boolean uploads) {
        this.config = config;
        this.uploads = uploads;
    }

    /** Its dumps are snapshots. */
    public static ProfilerDelegate keeping(Config config) {
        return new NativeProfiler(config, false);
    }

    /** Its dumps go straight to the server, and return null. */
    public static ProfilerDelegate uploading(Config config) {
        return new NativeProfiler(config, true);
    }

    @Override
    public void start() {
        Native.load(config);
        if (uploads) {
            Native.startUploading(AgentArguments.start(config) + AgentArguments.upload(config), false);
        } else {
            Native.startKeeping(AgentArguments.start(config));
        }
    }

    @Override
    public void stop() {
        if (Native.isLoaded()) {
            Native.stop();
        }
    }

    @Override
    public Snapshot dumpProfile(Instant started, Instant ended) {
        Native.load(config);
        if (config.gcBeforeDump) {
            System.gc();
        }
        Native.cutWindow();
        if (uploads) {
            return null;
        }
        Format format = config.format == Format.OTLP ? Format.OTLP : Format.JFR;
        byte[][] window = Native.takeWindow(format == Format.JFR, AgentArguments.upload(config));
        return new Snapshot(format, config.profilingEvent, started, ended, window[0], JfrLabels.LabelsSnapshot.parseFrom(window[1]));
    }

    @Override
    public void setConfig(Config config) {
        this.config = config;
    }
}
