package io.pyroscope.javaagent.api;

import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.javaagent.PyroscopeAgent;
import java.util.concurrent.atomic.AtomicReference;

/** Where OpenTelemetry's extension looks for the profiler, unless its own copy was loaded first. */
public final class ProfilerApiHolder {
    public static final AtomicReference<ProfilerApi> INSTANCE =
            new AtomicReference<>(PyroscopeAgent.isStarted() ? new ProfilerSdk() : null);

    public ProfilerApiHolder() {}
}
