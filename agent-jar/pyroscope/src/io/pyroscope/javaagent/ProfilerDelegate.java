package io.pyroscope.javaagent;

import io.pyroscope.javaagent.api.ProfilingScheduler;
import io.pyroscope.javaagent.config.Config;
import java.time.Instant;

/** The profiler, as a {@link ProfilingScheduler} drives it. */
public interface ProfilerDelegate {
    void start();

    void stop();

    /** The samples since the start or the previous dump. Ours answers while running and after a stop. */
    Snapshot dumpProfile(Instant started, Instant ended);

    void setConfig(Config config);

    static ProfilerDelegate create(Config config) {
        return config.profilerType.create(config);
    }
}
