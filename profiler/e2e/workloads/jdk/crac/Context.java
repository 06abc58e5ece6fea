package jdk.crac;

import java.util.Map;
import java.util.WeakHashMap;

public class Context<R extends Resource> {
    /** As in the JDK, they are held weakly. */
    final Map<R, Boolean> resources = new WeakHashMap<>();

    public void register(R resource) {
        resources.put(resource, true);
    }
}
