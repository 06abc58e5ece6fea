package io.pyroscope.javaagent.api;

public interface ConfigurationProvider {
    /** The value of a key such as {@code PYROSCOPE_SERVER_ADDRESS}, or null. */
    String get(String key);
}
