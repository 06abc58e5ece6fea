package io.pyroscope.http;

public enum AggregationType {
    SUM("sum"),
    AVERAGE("average");

    public final String id;

    AggregationType(String id) {
        this.id = id;
    }
}
