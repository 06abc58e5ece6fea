package io.pyroscope.javaagent.internal;

public final class Threads {
    /** Under the 2 seconds by which a stop or an exit may be delayed. */
    private static final long STOP_MILLIS = 1800;

    private Threads() {}

    public static Thread create(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        return thread;
    }

    public static Thread start(String name, Runnable work) {
        Thread thread = create(name, work);
        thread.start();
        return thread;
    }

    public static void awaitBriefly(Thread thread) {
        try {
            if (thread != Thread.currentThread()) {
                thread.join(STOP_MILLIS);
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
