package io.pyroscope.http;

/** How profiles are encoded for the server. */
public enum Format {
    JFR("jfr"),
    OTLP("otlp"),
    COLLAPSED("collapsed"),
    PPROF("pprof");

    public final String id;

    Format(String id) {
        this.id = id;
    }
}
