package io.pyroscope.javaagent.api;

public interface Logger {
    /** The message is a pattern for {@link String#format}. */
    void log(Level level, String message, Object... arguments);

    enum Level {
        DEBUG,
        INFO,
        WARN,
        ERROR;

        public final int level = ordinal();
    }
}
