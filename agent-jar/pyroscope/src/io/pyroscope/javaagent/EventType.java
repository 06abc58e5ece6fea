package io.pyroscope.javaagent;

import io.pyroscope.http.AggregationType;
import io.pyroscope.http.Units;

/** What is sampled. */
public enum EventType {
    CPU("cpu", Units.SAMPLES),
    ALLOC("alloc", Units.OBJECTS),
    LOCK("lock", Units.SAMPLES),
    WALL("wall", Units.SAMPLES),
    CTIMER("ctimer", Units.SAMPLES),
    ITIMER("itimer", Units.SAMPLES);

    public final String id;
    public final Units units;
    public final AggregationType aggregationType = AggregationType.SUM;

    EventType(String id, Units units) {
        this.id = id;
        this.units = units;
    }

    public static EventType fromId(String id) {
        for (EventType type : values()) {
            if (type.id.equals(id)) {
                return type;
            }
        }
        throw new IllegalArgumentException("There is no event " + id);
    }
}
