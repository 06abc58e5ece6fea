package io.pyroscope.javaagent.internal;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.DefaultConfigurationProvider;
import java.io.IOException;

/** The native library. A method that fails throws {@link IllegalStateException} with the reason. */
public final class Native {
    private static volatile boolean loaded;
    private static volatile Logger logger;

    private Native() {}

    public static void load(Config config) {
        load(config.tmpDir == null ? null : config.tmpDir.toString());
    }

    /** Deploys and loads the library, once. The preferred directory may be null. */
    public static synchronized void load(String preferred) {
        if (!loaded) {
            Deployment.load(preferred);
            loaded = true;
        }
    }

    /** For a caller that works without the library, though to no effect. Looks for the preferred directory itself. */
    public static void loadIfPossible() {
        try {
            if (!loaded) {
                load(new Values(DefaultConfigurationProvider.INSTANCE).text("PYROSCOPE_TMP_DIR", null));
            }
        } catch (IllegalStateException failure) {
            Messages.preconfig(Logger.Level.WARN, "Spans are not profiled: " + failure.getMessage());
        }
    }

    /** The library binds its methods to the class that loads it, so this call must stay in this one. */
    static void link(String path) {
        System.load(path);
        // Fails now, rather than later, if they are not bound.
        utcOffsetSeconds();
    }

    public static boolean isLoaded() {
        return loaded;
    }

    /** Where the library's messages go; null is its standard error. */
    public static void useLogger(Logger destination) {
        logger = destination;
        forwardMessages(destination != null);
    }

    /** Called by the library. */
    static void log(int level, String text) {
        Logger destination = logger;
        if (destination != null) {
            Messages.log(destination, Logger.Level.values()[level], text);
        }
    }

    private static native void forwardMessages(boolean enabled);

    /** Asking Java would fix the JVM's default time zone before the application has chosen it. */
    public static native int utcOffsetSeconds();

    /** Of the {@code extra} arguments, it leaves out any that it cannot honour. */
    public static native void startUploading(String arguments, String extra);

    /** Keeps each window for {@link #takeWindow} or {@link #uploadWindow}. */
    public static native void startKeeping(String arguments, String extra);

    /** Does nothing unless one of the two above is running; nor does {@link #stop}. */
    public static native void cutWindow();

    public static native void stop();

    /** The data and the labels of the last window that was kept, as JFR or else as OTLP. */
    public static native byte[][] takeWindow(boolean asJfr, String arguments);

    /** Frees the windows that are kept, and those behind the latest snapshots. */
    public static native void forgetWindows();

    public static native long openUploader(String arguments, String extra);

    /** Takes the last window that was kept. */
    public static native void uploadWindow(long uploader);

    public static native void upload(
            long uploader, String format, String event, byte[] data, byte[] labels, long fromMillis, long untilMillis);

    /** Sends what is queued, for 2 seconds at most. */
    public static native void closeUploader(long uploader);

    /** Takes keys and values in turn. Returns an id to be released once, or 0 if the table is full. */
    static native long defineLabels(String[] pairs);

    static native void releaseLabels(long id);

    /** Equal texts get the same id in all class loaders. */
    static native int internConstant(String text);

    static native byte[] dumpLabels();

    static native void setLabels(boolean virtual, long id);

    /** For another platform thread, if it still has the old labels. */
    static native void replaceLabels(Thread thread, long oldId, long newId);

    static native void setSpan(boolean virtual, long id, int name);

    static native void setTrace(boolean virtual, long high, long low);

    // The methods of async-profiler's own API.

    public static native void start0(String event, long interval, boolean reset);

    public static native void stop0();

    public static native String execute0(String command) throws IOException;

    public static native byte[] execute1(String command) throws IOException;

    public static native long getSamples();

    public static native void filterThread0(Thread thread, boolean include);
}
