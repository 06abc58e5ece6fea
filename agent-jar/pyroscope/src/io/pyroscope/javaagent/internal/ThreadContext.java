package io.pyroscope.javaagent.internal;

/** What the current thread's samples are tagged with. Until the library is loaded, nothing happens. */
public final class ThreadContext {
    /** Null before JDK 19. */
    private static final Class<?> VIRTUAL_THREAD = virtualThreadClass();

    private ThreadContext() {}

    public static void setLabels(long id) {
        if (Native.isLoaded()) {
            Native.setLabels(isVirtual(), id);
        }
    }

    public static void setSpan(long id, long name) {
        if (Native.isLoaded()) {
            Native.setSpan(isVirtual(), id, Constants.libraryId(name));
        }
    }

    public static void setTrace(long high, long low) {
        if (Native.isLoaded()) {
            Native.setTrace(isVirtual(), high, low);
        }
    }

    private static boolean isVirtual() {
        return Thread.currentThread().getClass() == VIRTUAL_THREAD;
    }

    private static Class<?> virtualThreadClass() {
        try {
            return Class.forName("java.lang.VirtualThread", false, null);
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }
}
