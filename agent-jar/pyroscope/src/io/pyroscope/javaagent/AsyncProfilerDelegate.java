package io.pyroscope.javaagent;

import io.pyroscope.http.Format;
import io.pyroscope.javaagent.config.AgentArguments;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.PyroscopeExporter;
import io.pyroscope.javaagent.internal.Native;
import io.pyroscope.labels.pb.JfrLabels;
import java.time.Instant;

/** The native library, for a scheduler in Java. */
public final class AsyncProfilerDelegate implements ProfilerDelegate {
    private final PyroscopeExporter exporter;
    private volatile Config config;

    public AsyncProfilerDelegate(Config config) {
        this(config, null);
    }

    /** With an exporter, its dumps go there without passing through the Java heap, and return null. */
    AsyncProfilerDelegate(Config config, PyroscopeExporter exporter) {
        this.config = config;
        this.exporter = exporter;
    }

    @Override
    public void start() {
        Native.load(config);
        Native.startKeeping(AgentArguments.start(config), AgentArguments.extra(config));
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
        if (exporter != null) {
            exporter.exportKeptWindow();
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
