import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;

/**
 * Loads, runs, redefines and drops classes that differ in nothing but their names, so that the JVM reuses
 * their addresses. Each is called from the method that has its number modulo 3 in its name.
 */
public class Unloading {
    public static class Made00000 implements Runnable {
        @Override
        public void run() {
            for (int i = 0; i < 3000; i++) {
                work00000();
            }
        }

        private void work00000() {
            Work.sink = Work.spin(Work.sink, 200);
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    private static int number;

    public static void main(String[] args) throws IOException {
        System.loadLibrary("redefine");
        String template;
        try (InputStream in = Unloading.class.getResourceAsStream("Unloading$Made00000.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            template = new String(bytes, StandardCharsets.ISO_8859_1);
        }
        Work.repeat(args[0], () -> round(template));
        System.out.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    private static void round(String template) {
        byte[] bytes = template.replace("00000", Integer.toString(100_000 + ++number).substring(1)).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> made = new Loader().define(bytes);
        try {
            Runnable task = (Runnable) made.getConstructor().newInstance();
            call(task);
            if (number % 10 == 0) {
                if (redefine(made, bytes) != 0) {
                    throw new IllegalStateException("the class was not redefined");
                }
                call(task);
                System.gc();
            }
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void call(Runnable task) {
        if (number % 3 == 0) {
            from0(task);
        } else if (number % 3 == 1) {
            from1(task);
        } else {
            from2(task);
        }
    }

    private static void from0(Runnable task) {
        task.run();
    }

    private static void from1(Runnable task) {
        task.run();
    }

    private static void from2(Runnable task) {
        task.run();
    }

    private static native int redefine(Class<?> target, byte[] bytes);
}
