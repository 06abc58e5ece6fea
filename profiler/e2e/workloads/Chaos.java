import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;

/**
 * Does all that is known to upset a profiler, a thread for each, until input ends. Every step must give the
 * result that it gave the first time, and is followed by -Dpause milliseconds of rest.
 * The argument is a library to load and unload; without it, no native code runs.
 */
public class Chaos {
    static volatile boolean isStopping;
    static volatile Object garbage;
    static byte[] template;

    public static class Step implements LongUnaryOperator {
        @Override
        public long applyAsLong(long value) {
            return Work.spin(value, 3) + 1;
        }
    }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        template = read("Chaos$Step.class");
        Map<String, Callable<Long>> steps = new LinkedHashMap<>();
        steps.put("threads", () -> together(4, false, () -> Work.spin(1, 20_000)));
        steps.put("loaders", () -> apply(new Loader().define(template)));
        steps.put("deoptimisation", Chaos::deoptimise);
        steps.put("overflow", Chaos::overflow);
        steps.put("memory", Chaos::exhaust);
        steps.put("locks", () -> together(3, false, Chaos::contend));
        steps.put("exceptions", () -> unwind(40));
        if (has(Thread.class, "startVirtualThread")) {
            steps.put("virtual", () -> together(12, true, () -> descend(30)));
        }
        if (has(MethodHandles.Lookup.class, "defineHiddenClass")) {
            steps.put("hidden", () -> apply(defineHidden()));
        }
        if (args.length > 0) {
            System.loadLibrary("chaos");
            steps.put("exec", () -> (long) new ProcessBuilder("sh", "-c", "exit 7").start().waitFor());
            steps.put("fork", Chaos::forkAndAllocate);
            steps.put("dlopen", () -> loadAndUnload(args[0]));
            steps.put("redefinition", Chaos::redefineWhileRunning);
        }
        List<Thread> threads = new ArrayList<>();
        for (Map.Entry<String, Callable<Long>> step : steps.entrySet()) {
            long expected = step.getValue().call();
            threads.add(new Thread(null, () -> repeat(step.getKey(), step.getValue(), expected), step.getKey(), 512 << 10));
        }
        threads.forEach(Thread::start);
        System.out.println("ready");
        Work.awaitEndOfInput();
        isStopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("unharmed");
    }

    private static void repeat(String name, Callable<Long> step, long expected) {
        try {
            do {
                long result = step.call();
                if (result != expected) {
                    throw new IllegalStateException(name + " gave " + result + " instead of " + expected);
                }
                Thread.sleep(Integer.getInteger("pause", 2));
            } while (!isStopping);
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(3);
        }
    }

    private static long together(int count, boolean isVirtual, Callable<Long> task) throws Exception {
        AtomicLong sum = new AtomicLong();
        Runnable work = () -> {
            try {
                sum.addAndGet(task.call());
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        Work.onThreads(count, isVirtual, work);
        return sum.get();
    }

    private static LongUnaryOperator create(Class<?> type) throws ReflectiveOperationException {
        return (LongUnaryOperator) type.getConstructor().newInstance();
    }

    private static long apply(Class<?> type) throws ReflectiveOperationException {
        LongUnaryOperator operator = create(type);
        long value = 1;
        for (int i = 0; i < 30_000; i++) {
            value = operator.applyAsLong(value);
        }
        return value;
    }

    /** Compiled for one kind of input, and then given another. */
    public static class Surprise implements LongUnaryOperator {
        @Override
        public long applyAsLong(long depth) {
            long value = 1;
            for (int i = 0; i < 60_000; i++) {
                value = i == 59_000 && depth > 0 ? value + applyAsLong(depth - 1) : Work.spin(value, 2);
            }
            return value;
        }
    }

    private static long deoptimise() throws Exception {
        LongUnaryOperator fresh = create(new Loader().define(read("Chaos$Surprise.class")));
        long value = 0;
        for (int i = 0; i < 30; i++) {
            value += fresh.applyAsLong(0);
        }
        return value + fresh.applyAsLong(5);
    }

    private static long overflow() {
        try {
            return recurse(1);
        } catch (StackOverflowError expected) {
            return -1;
        }
    }

    private static long recurse(long value) {
        garbage = new long[2];
        return recurse(value + 1) * 3 + value;
    }

    private static long exhaust() throws InterruptedException {
        for (int i = 0; i < 2000; i++) {
            garbage = new byte[i * 10];
        }
        // Each refusal costs a full collection, which would leave the others no time.
        Thread.sleep(300);
        try {
            garbage = new long[1 << 27];
            return 0;
        } catch (OutOfMemoryError expected) {
            return 1;
        }
    }

    private static final ReentrantLock lock = new ReentrantLock();

    private static long contend() {
        long value = 0;
        for (int i = 0; i < 20; i++) {
            synchronized (Chaos.class) {
                value = Work.spin(value + i, 300);
                Thread.yield();
            }
            lock.lock();
            Thread.yield();
            lock.unlock();
        }
        return value;
    }

    private static long descend(int depth) {
        if (depth % 10 == 0) {
            garbage = new byte[10_000];
            Thread.yield();
        }
        return depth == 0 ? contend() : descend(depth - 1) + Work.spin(depth, 500);
    }

    private static long unwind(int depth) {
        if (depth == 0) {
            throw new ArithmeticException();
        }
        try {
            return unwind(depth - 1);
        } catch (ArithmeticException e) {
            if (depth < 40) {
                throw e;
            }
            return e.getStackTrace().length > 40 ? 1 : 0;
        }
    }

    private static Class<?> defineHidden() throws ReflectiveOperationException {
        Object options = Array.newInstance(Class.forName("java.lang.invoke.MethodHandles$Lookup$ClassOption"), 0);
        Method define = MethodHandles.Lookup.class.getMethod("defineHiddenClass", byte[].class, boolean.class, options.getClass());
        return ((MethodHandles.Lookup) define.invoke(MethodHandles.lookup(), template, true, options)).lookupClass();
    }

    private static long redefineWhileRunning() throws Exception {
        Class<?> type = new Loader().define(template);
        String changed = new String(template, StandardCharsets.ISO_8859_1).replace("Chaos.java", "Other.java");
        if (redefine(type, template) != 0) {
            throw new IllegalStateException("the class was not redefined");
        }
        Thread.sleep(100);
        return together(2, false, () -> apply(type) + redefine(type, changed.getBytes(StandardCharsets.ISO_8859_1)) + apply(type));
    }

    private static boolean has(Class<?> type, String name) {
        for (Method method : type.getMethods()) {
            if (method.getName().equals(name)) {
                return true;
            }
        }
        return false;
    }

    static byte[] read(String resource) throws IOException {
        try (InputStream in = Chaos.class.getResourceAsStream(resource)) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return bytes;
        }
    }

    private static native long forkAndAllocate();

    private static native long loadAndUnload(String library);

    private static native int redefine(Class<?> target, byte[] bytes);
}
