package io.pyroscope.javaagent.config;

import java.time.Duration;
import java.util.Locale;

public final class IntervalParser {
    public IntervalParser() {}

    /**
     * Reads a positive number with ns, us, ms, s, m or h, in any letter case. A bare one is nanoseconds.
     *
     * @throws NumberFormatException for anything else
     */
    public static Duration parse(String text) {
        String value = text.trim().toLowerCase(Locale.ROOT);
        int end = 0;
        while (end < value.length() && "0123456789.".indexOf(value.charAt(end)) >= 0) {
            end++;
        }
        double nanos = Double.parseDouble(value.substring(0, end)) * scale(value.substring(end).trim());
        if (nanos < 1 || nanos >= 1e18) {
            throw new NumberFormatException("Not a positive duration: " + text);
        }
        return Duration.ofNanos(Math.round(nanos));
    }

    private static double scale(String unit) {
        switch (unit) {
            case "":
            case "ns":
                return 1;
            case "us":
            case "\u00b5s":
                return 1e3;
            case "ms":
                return 1e6;
            case "s":
            case "sec":
                return 1e9;
            case "m":
            case "min":
                return 60e9;
            case "h":
                return 3600e9;
            default:
                throw new NumberFormatException("Not a unit of time: " + unit);
        }
    }
}
