package io.pyroscope.javaagent.internal;

import io.pyroscope.javaagent.api.ConfigurationProvider;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.IntervalParser;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;

/** Settings as people type them. A bad value is reported with the one that is used in its place. */
public final class Values {
    private final ConfigurationProvider provider;

    public Values(ConfigurationProvider provider) {
        this.provider = provider;
    }

    /** Strips spaces and a pair of quotes. Nothing left is null. */
    public static String clean(String raw) {
        String text = raw == null ? "" : raw.trim();
        if (text.length() >= 2 && "\"'".indexOf(text.charAt(0)) >= 0 && text.endsWith(text.substring(0, 1))) {
            text = text.substring(1, text.length() - 1).trim();
        }
        return text.isEmpty() ? null : text;
    }

    public String text(String key, String fallback) {
        String text = clean(provider.get(key));
        return text == null ? fallback : text;
    }

    public boolean bool(String key, boolean fallback) {
        switch (text(key, Boolean.toString(fallback)).toLowerCase(Locale.ROOT)) {
            case "true":
            case "yes":
            case "y":
            case "on":
            case "1":
                return true;
            case "false":
            case "no":
            case "n":
            case "off":
            case "0":
                return false;
            default:
                return reject(key, "true or false", false);
        }
    }

    public int integer(String key, int least, int most, int fallback) {
        try {
            int value = Integer.parseInt(text(key, Integer.toString(fallback)));
            return value >= least && value <= most ? value : reject(key, "from " + least + " to " + most, fallback);
        } catch (NumberFormatException notANumber) {
            return reject(key, "a whole number", fallback);
        }
    }

    /** The floor catches a forgotten unit, since a bare number is nanoseconds. */
    public Duration duration(String key, Duration least, Duration fallback) {
        String text = text(key, null);
        String wanted = "a duration such as 10ms or 1.5s";
        try {
            Duration value = text == null ? null : IntervalParser.parse(text);
            if (value == null || value.compareTo(least) >= 0) {
                return value == null ? fallback : value;
            }
            wanted = "at least " + show(least) + " (a bare number is nanoseconds)";
        } catch (NumberFormatException notADuration) {
            reject(key, wanted, fallback == null ? "none" : show(fallback));
            return fallback;
        }
        reject(key, wanted, fallback == null ? "none" : show(fallback));
        return fallback;
    }

    /** A whole number with one of the profiler's unit letters, or empty. */
    public String amount(String key, String units, String example) {
        String text = text(key, "").toLowerCase(Locale.ROOT);
        int digits = 0;
        while (digits < text.length() && text.charAt(digits) >= '0' && text.charAt(digits) <= '9') {
            digits++;
        }
        String unit = text.substring(digits).trim();
        if (text.isEmpty() || digits > 0 && (unit.isEmpty() || units.indexOf(unit.charAt(0)) >= 0 && unit.indexOf(',') < 0)) {
            return text;
        }
        reject(key, "a whole number such as " + example, "none");
        return "";
    }

    public <T extends Enum<T>> T choice(String key, T[] choices, T fallback, T shownFallback) {
        String text = text(key, null);
        for (T choice : choices) {
            if (choice.name().equalsIgnoreCase(text) || choice == Logger.Level.WARN && "warning".equalsIgnoreCase(text)) {
                return choice;
            }
        }
        if (text != null) {
            reject(key, "one of " + Arrays.toString(choices).toLowerCase(Locale.ROOT), shownFallback.name().toLowerCase(Locale.ROOT));
        }
        return fallback;
    }

    /** Never for a secret, as it shows the value. */
    public <T> T reject(String key, String wanted, T fallback) {
        Messages.preconfig(Logger.Level.WARN, key + " is '" + text(key, "") + "', but must be " + wanted + "; using " + fallback);
        return fallback;
    }

    public static String show(Duration duration) {
        long micros = duration.toNanos() / 1000;
        return micros % 1_000_000 == 0 ? micros / 1_000_000 + "s" : micros % 1000 == 0 ? micros / 1000 + "ms" : micros + "us";
    }
}
