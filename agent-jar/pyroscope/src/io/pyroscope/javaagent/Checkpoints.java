package io.pyroscope.javaagent;

import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.internal.Messages;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** Stops before a CRaC checkpoint, which refuses open descriptors, and starts again after it. */
final class Checkpoints implements InvocationHandler {
    /** The JDK holds it only weakly. */
    private static Object resource;

    private PyroscopeAgent.Options suspended;

    private Checkpoints() {}

    /** The JDK must have the API. */
    static synchronized void watch() {
        if (resource != null) {
            return;
        }
        try {
            Class<?> type = Class.forName("jdk.crac.Resource");
            Class<?> context = Class.forName("jdk.crac.Context");
            resource = Proxy.newProxyInstance(Checkpoints.class.getClassLoader(), new Class<?>[] {type}, new Checkpoints());
            context.getMethod("register", type).invoke(globalContext(context), resource);
        } catch (ReflectiveOperationException failure) {
            Messages.preconfig(Logger.Level.WARN, "Call PyroscopeAgent.stop() before a CRaC checkpoint, since " + failure);
        }
    }

    /** Releases of the API differ in where they have this method. */
    private static Object globalContext(Class<?> context) throws ReflectiveOperationException {
        try {
            return context.getMethod("getGlobalContext").invoke(null);
        } catch (NoSuchMethodException older) {
            return Class.forName("jdk.crac.Core").getMethod("getGlobalContext").invoke(null);
        }
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws ReflectiveOperationException {
        if (method.getDeclaringClass() == Object.class) {
            return method.getName().equals("equals") ? proxy == arguments[0] : method.invoke(this, arguments);
        }
        if (method.getName().equals("beforeCheckpoint")) {
            suspended = PyroscopeAgent.suspend();
        } else if (method.getName().equals("afterRestore") && suspended != null) {
            PyroscopeAgent.start(suspended, false);
            suspended = null;
        }
        return null;
    }
}
