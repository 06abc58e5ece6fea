package one.profiler;

import java.io.File;
import java.io.IOException;
import java.util.Objects;

/** Controls the profiler from inside the JVM. The library binds its methods to this class under any package name. */
public class AsyncProfiler implements AsyncProfilerMXBean {
    private static AsyncProfiler instance;

    private AsyncProfiler() {}

    public static AsyncProfiler getInstance() {
        return getInstance(null);
    }

    /**
     * The first call loads the library from the first of: {@code libPath}; an agent that is already loaded; the
     * property {@code one.profiler.libraryPath}; this jar; {@code java.library.path}.
     */
    public static synchronized AsyncProfiler getInstance(String libPath) {
        if (instance == null) {
            AsyncProfiler profiler = new AsyncProfiler();
            if (libPath != null || !profiler.isLinked()) {
                load(libPath != null ? libPath : System.getProperty("one.profiler.libraryPath", ""));
            }
            instance = profiler;
        }
        return instance;
    }

    private boolean isLinked() {
        try {
            getSamples();
            return true;
        } catch (UnsatisfiedLinkError noAgent) {
            return false;
        }
    }

    /** The library looks for the class that calls {@code System.load}, so that call must stay in this one. */
    private static void load(String path) {
        if (!path.isEmpty()) {
            System.load(new File(path).getAbsolutePath());
        } else if (EmbeddedLibrary.exists()) {
            try (EmbeddedLibrary library = EmbeddedLibrary.unpack()) {
                System.load(library.path());
            }
        } else {
            System.loadLibrary("asyncProfiler");
        }
    }

    @Override
    public void start(String event, long interval) {
        start0(Objects.requireNonNull(event, "event"), interval, true);
    }

    @Override
    public void resume(String event, long interval) {
        start0(Objects.requireNonNull(event, "event"), interval, false);
    }

    @Override
    public void stop() {
        stop0();
    }

    @Override
    public native long getSamples();

    @Override
    public String getVersion() {
        return answer("version");
    }

    @Override
    public String execute(String command) throws IOException {
        return execute0(Objects.requireNonNull(command, "command"));
    }

    @Override
    public String dumpCollapsed(Counter counter) {
        return answer("collapsed," + keyword(counter));
    }

    @Override
    public String dumpTraces(int maxTraces) {
        return answer(maxTraces == 0 ? "traces" : "traces=" + maxTraces);
    }

    @Override
    public String dumpFlat(int maxMethods) {
        return answer(maxMethods == 0 ? "flat" : "flat=" + maxMethods);
    }

    @Override
    public byte[] dumpOtlp(Counter counter) {
        try {
            return execute1("otlp," + keyword(counter));
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Has a wall clock profile with the option {@code filter} include a running thread. Null is the current one. */
    public void addThread(Thread thread) {
        filterThread0(thread, true);
    }

    public void removeThread(Thread thread) {
        filterThread0(thread, false);
    }

    private String answer(String command) {
        try {
            return execute0(command);
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    private static String keyword(Counter counter) {
        return Objects.requireNonNull(counter, "counter") == Counter.TOTAL ? "total" : "samples";
    }

    private native void start0(String event, long interval, boolean reset);

    private native void stop0();

    private native String execute0(String command) throws IOException;

    private native byte[] execute1(String command) throws IOException;

    private native void filterThread0(Thread thread, boolean include);
}
