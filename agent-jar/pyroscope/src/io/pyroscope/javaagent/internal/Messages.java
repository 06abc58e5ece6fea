package io.pyroscope.javaagent.internal;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.impl.DefaultLogger;

public final class Messages {
    private Messages() {}

    /** Logs finished text. A logger that throws must not take the application with it. */
    public static void log(Logger logger, Logger.Level level, String text) {
        try {
            if (text.indexOf('%') < 0) {
                logger.log(level, text);
            } else {
                logger.log(level, "%s", text);
            }
        } catch (RuntimeException failure) {
            System.err.println("[" + level + "] " + text + " (the logger failed: " + failure + ")");
        }
    }

    public static void preconfig(Logger.Level level, String text) {
        log(DefaultLogger.PRECONFIG_LOGGER, level, text);
    }

    /** Our own exceptions carry a whole explanation; others need their class too. */
    public static String describe(Throwable failure) {
        boolean isOurs = failure instanceof IllegalStateException || failure instanceof IllegalArgumentException;
        return isOurs && failure.getMessage() != null ? failure.getMessage() : failure.toString();
    }
}
