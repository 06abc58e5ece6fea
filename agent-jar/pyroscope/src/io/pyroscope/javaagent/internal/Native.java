package io.pyroscope.javaagent.internal;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.Config;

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
            Constants.publish();
        }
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

    /** Unless {@code timed}, only {@link #cutWindow} and {@link #stop} end a window. */
    public static native void startUploading(String arguments, boolean timed);

    /** Keeps each window for {@link #takeWindow}. */
    public static native void startKeeping(String arguments);

    /** Does nothing unless one of the two above is running; nor does {@link #stop}. */
    public static native void cutWindow();

    public static native void stop();

    /** The data and the labels of the last window that was kept, as JFR or else as OTLP. */
    public static native byte[][] takeWindow(boolean asJfr, String arguments);

    public static native long openUploader(String arguments);

    public static native void upload(
            long uploader, String format, String event, byte[] data, byte[] labels, long fromMillis, long untilMillis);

    /** Sends what is queued, for 2 seconds at most. */
    public static native void closeUploader(long uploader);

    /** Takes keys and values in turn. Returns an id to be released once, or 0 if the table is full. */
    static native long defineLabels(String[] pairs);

    static native void releaseLabels(long id);

    static native void defineConstant(long id, String text);

    static native byte[] dumpLabels();

    static native void setLabels(boolean virtual, long id);

    static native void setSpan(boolean virtual, long id, long name);

    static native void setTrace(boolean virtual, long high, long low);
}
