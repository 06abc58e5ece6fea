package io.pyroscope.javaagent.internal;

/** Loads the library while the settings are being read, which shortens the JVM's start. */
public final class BackgroundLoad extends Thread {
    private static volatile BackgroundLoad running;

    private final String preferred;

    private BackgroundLoad(String preferred) {
        super("pyroscope-load");
        this.preferred = preferred;
        setDaemon(true);
    }

    /** See {@link Native#load(String)}. */
    public static void begin(String preferred) {
        running = new BackgroundLoad(preferred);
        running.start();
    }

    /** Returns whether the library is loaded. */
    public static boolean await() {
        BackgroundLoad load = running;
        if (load != null) {
            Threads.awaitBriefly(load);
        }
        return Native.isLoaded();
    }

    @Override
    public void run() {
        try {
            Native.load(preferred);
        } catch (RuntimeException | LinkageError failure) {
            // The agent's start tries again, and reports it.
        } finally {
            running = null;
        }
    }
}
