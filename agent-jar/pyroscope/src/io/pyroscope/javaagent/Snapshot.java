package io.pyroscope.javaagent;

import io.pyroscope.http.Format;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.labels.pb.JfrLabels;
import java.time.Instant;

/** One window's profile, as an {@link Exporter} receives it. */
public final class Snapshot {
    public final Format format;
    public final EventType eventType;
    public final Instant started;
    public final Instant ended;
    /** Not compressed. */
    public final byte[] data;
    public final JfrLabels.LabelsSnapshot labels;

    public Snapshot(Format format, EventType eventType, Instant started, Instant ended, byte[] data,
            JfrLabels.LabelsSnapshot labels) {
        this.format = format;
        this.eventType = eventType;
        this.started = started;
        this.ended = ended;
        this.data = data;
        this.labels = labels;
    }
}
