package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.BackgroundLoad;
import io.pyroscope.javaagent.internal.Native;
import java.io.PrintStream;
import java.time.LocalDate;

/** Writes {@code yyyy-MM-dd HH:mm:ss.SSS [LEVEL] text}. */
public class DefaultLogger implements Logger {
    /** For messages that come before there is a configuration. */
    public static final Logger PRECONFIG_LOGGER = new DefaultLogger(Level.DEBUG, System.err);

    private final Level least;
    private final PrintStream out;

    public DefaultLogger(Level least, PrintStream out) {
        this.least = least;
        this.out = out;
    }

    @Override
    public void log(Level level, String message, Object... arguments) {
        if (level.level >= least.level) {
            out.println(now() + " [" + level + "] " + (arguments.length == 0 ? message : String.format(message, arguments)));
        }
    }

    private static String now() {
        long millis = (BackgroundLoad.await() ? 1000L * Native.utcOffsetSeconds() : 0) + System.currentTimeMillis();
        return LocalDate.ofEpochDay(millis / 86_400_000) + " " + digits(millis / 3_600_000 % 24, 100) + ":"
                + digits(millis / 60_000 % 60, 100) + ":" + digits(millis / 1000 % 60, 100) + "." + digits(millis % 1000, 1000);
    }

    private static String digits(long value, int limit) {
        return Long.toString(limit + value).substring(1);
    }
}
