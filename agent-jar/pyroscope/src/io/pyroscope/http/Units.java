package io.pyroscope.http;

public enum Units {
    SAMPLES("samples"),
    OBJECTS("objects"),
    BYTES("bytes");

    public final String id;

    Units(String id) {
        this.id = id;
    }
}
