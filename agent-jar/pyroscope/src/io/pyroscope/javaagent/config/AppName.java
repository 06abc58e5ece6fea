package io.pyroscope.javaagent.config;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Values;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;

/** An application's name and labels: {@code name{key=value,key2=value2}}. */
public class AppName {
    final String name;
    final Map<String, String> labels;

    public AppName(String name, Map<String, String> labels) {
        this.name = name;
        this.labels = Collections.unmodifiableMap(new TreeMap<>(labels));
    }

    public static AppName parse(String text) {
        int open = text.indexOf('{');
        if (open < 0) {
            return new Builder(text.trim()).build();
        }
        int close = text.lastIndexOf('}');
        return new AppName(text.substring(0, open).trim(), parseLabels(text.substring(open + 1, close > open ? close : text.length())));
    }

    /** Reads {@code key=value,key2=value2}, and warns of each pair that it must leave out. */
    public static Map<String, String> parseLabels(String text) {
        Map<String, String> labels = new LinkedHashMap<>();
        for (String pair : text.split(",")) {
            String[] sides = pair.split("=", 2);
            String key = Values.clean(sides[0]);
            String value = sides.length == 2 ? Values.clean(sides[1]) : null;
            if (key != null && value != null && isValidLabel(key)) {
                labels.put(key, value);
            } else if (!pair.trim().isEmpty()) {
                Messages.preconfig(Logger.Level.WARN, "Ignoring the label '" + pair.trim() + "': write key=value");
            }
        }
        return labels;
    }

    public static boolean isValidLabel(String text) {
        for (char reserved : "{},= ".toCharArray()) {
            if (text.indexOf(reserved) >= 0) {
                return false;
            }
        }
        return !text.isEmpty();
    }

    public Builder newBuilder() {
        return new Builder(name, labels);
    }

    @Override
    public String toString() {
        StringJoiner text = new StringJoiner(",", name + "{", "}").setEmptyValue(name);
        for (Map.Entry<String, String> label : labels.entrySet()) {
            text.add(label.getKey() + "=" + label.getValue());
        }
        return text.toString();
    }

    public static class Builder {
        private final Map<String, String> labels = new TreeMap<>();
        private String name;

        public Builder(String name) {
            this.name = name;
        }

        public Builder(String name, Map<String, String> labels) {
            this(name);
            this.labels.putAll(labels);
        }

        public Builder setName(String name) {
            this.name = name;
            return this;
        }

        public Builder addLabel(String key, String value) {
            labels.put(key, value);
            return this;
        }

        public Builder addLabels(Map<String, String> more) {
            labels.putAll(more);
            return this;
        }

        public Builder addLabelIfAbsent(String key, String value) {
            labels.putIfAbsent(key, value);
            return this;
        }

        public Builder addLabelsIfAbsent(Map<String, String> more) {
            more.forEach(labels::putIfAbsent);
            return this;
        }

        public AppName build() {
            return new AppName(name, labels);
        }
    }
}
