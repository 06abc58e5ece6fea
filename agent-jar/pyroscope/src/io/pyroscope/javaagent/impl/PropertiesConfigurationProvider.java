package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.api.ConfigurationProvider;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.util.Locale;
import java.util.Properties;

/** Knows each key as {@code PYROSCOPE_SERVER_ADDRESS} and as {@code pyroscope.server.address}. */
public class PropertiesConfigurationProvider implements ConfigurationProvider {
    private static final int MAX_BYTES = 1 << 20;

    private final Properties properties;

    public PropertiesConfigurationProvider(Properties properties) {
        this.properties = properties;
    }

    /** Reads UTF-8 or Latin-1, or with a byte order mark UTF-16 too. */
    public PropertiesConfigurationProvider(InputStream source) throws IOException {
        this(new Properties());
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        byte[] buffer = new byte[4096];
        for (int length = source.read(buffer); length >= 0; length = source.read(buffer)) {
            bytes.write(buffer, 0, length);
            if (bytes.size() > MAX_BYTES) {
                throw new IOException("it is larger than 1 MiB");
            }
        }
        try {
            properties.load(new StringReader(decode(bytes)));
        } catch (IllegalArgumentException badEscape) {
            throw new IOException("it has a backslash and u without four hex digits; double the backslash", badEscape);
        }
    }

    @Override
    public String get(String key) {
        String value = properties.getProperty(key);
        return value != null ? value : properties.getProperty(key.toLowerCase(Locale.ROOT).replace('_', '.'));
    }

    private static String decode(ByteArrayOutputStream bytes) throws IOException {
        String latin = bytes.toString("ISO-8859-1");
        if (latin.startsWith("\u00ff\u00fe") || latin.startsWith("\u00fe\u00ff")) {
            return bytes.toString("UTF-16");
        }
        String text = bytes.toString("UTF-8");
        if (text.startsWith("\ufeff")) {
            return text.substring(1);
        }
        return text.indexOf('\ufffd') < 0 ? text : latin;
    }
}
