package io.pyroscope.javaagent.config;

import java.util.LinkedHashMap;
import java.util.Map;

/** Reads a JSON object whose values are strings. */
final class JsonObject {
    private final String text;
    private int position;

    private JsonObject(String text) {
        this.text = text;
    }

    /** The exception never quotes the text, which may hold a secret. */
    static Map<String, String> parse(String text) {
        JsonObject reader = new JsonObject(text);
        Map<String, String> members = new LinkedHashMap<>();
        reader.expect('{');
        while (!reader.skip('}')) {
            String name = reader.string();
            reader.expect(':');
            members.put(name, reader.string());
            if (!reader.skip(',')) {
                reader.expect('}');
                break;
            }
        }
        if (!text.substring(reader.position).trim().isEmpty()) {
            throw reader.fault("the end");
        }
        return members;
    }

    private String string() {
        expect('"');
        StringBuilder value = new StringBuilder();
        for (char letter = next(); letter != '"'; letter = next()) {
            value.append(letter == '\\' ? escaped() : letter);
        }
        return value.toString();
    }

    private char escaped() {
        char letter = next();
        if (letter != 'u') {
            int known = "bfnrt".indexOf(letter);
            return known < 0 ? letter : "\b\f\n\r\t".charAt(known);
        }
        int code = 0;
        for (int i = 0; i < 4; i++) {
            int digit = Character.digit(next(), 16);
            if (digit < 0) {
                throw fault("a hex digit");
            }
            code = code << 4 | digit;
        }
        return (char) code;
    }

    private char next() {
        if (position == text.length()) {
            throw fault("a closing quote");
        }
        return text.charAt(position++);
    }

    private boolean skip(char wanted) {
        while (position < text.length() && text.charAt(position) <= ' ') {
            position++;
        }
        boolean found = position < text.length() && text.charAt(position) == wanted;
        position += found ? 1 : 0;
        return found;
    }

    private void expect(char wanted) {
        if (!skip(wanted)) {
            throw fault(String.valueOf(wanted));
        }
    }

    private IllegalArgumentException fault(String wanted) {
        return new IllegalArgumentException("expected " + wanted + " at character " + (position + 1));
    }
}
