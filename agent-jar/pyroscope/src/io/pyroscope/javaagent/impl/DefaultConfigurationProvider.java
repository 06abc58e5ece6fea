package io.pyroscope.javaagent.impl;

import io.pyroscope.javaagent.api.ConfigurationProvider;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Messages;
import io.pyroscope.javaagent.internal.Values;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;

/** Asks the system properties, the environment, a properties file and a class-path resource, in that order. */
public class DefaultConfigurationProvider implements ConfigurationProvider {
    public static final DefaultConfigurationProvider INSTANCE = new DefaultConfigurationProvider();

    private static final String DEFAULT_FILE = "pyroscope.properties";

    private final List<ConfigurationProvider> sources = new ArrayList<>();

    public DefaultConfigurationProvider() {
        sources.add(new PropertiesConfigurationProvider(System.getProperties()));
        sources.add(new EnvConfigurationProvider());
        String named = Values.clean(first("PYROSCOPE_CONFIGURATION_FILE"));
        String name = named == null ? DEFAULT_FILE : named;
        int before = sources.size();
        try {
            File file = new File(name);
            add(file.exists() ? new FileInputStream(file) : null);
            add(resource(name));
            if (named != null && sources.size() == before) {
                throw new IOException("there is no such file or resource");
            }
        } catch (IOException failure) {
            Messages.preconfig(Logger.Level.WARN, "Ignoring the configuration file " + name + ": " + failure.getMessage());
        }
    }

    @Override
    public String get(String key) {
        return first(key);
    }

    private String first(String key) {
        for (ConfigurationProvider source : sources) {
            String value = source.get(key);
            if (value != null) {
                return value;
            }
        }
        return null;
    }

    /** Beside this class, or else at the root of the class path. */
    private static InputStream resource(String name) {
        InputStream beside = DefaultConfigurationProvider.class.getResourceAsStream(name);
        return beside != null || name.startsWith("/") ? beside : DefaultConfigurationProvider.class.getResourceAsStream("/" + name);
    }

    private void add(InputStream source) throws IOException {
        try (InputStream in = source) {
            if (in != null) {
                sources.add(new PropertiesConfigurationProvider(in));
            }
        }
    }
}
