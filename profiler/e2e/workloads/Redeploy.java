import java.io.File;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** `JAR CLASSES MANNER [URL]`: runs Deployed three times, each in a class loader of its own, as a server would. */
public class Redeploy {
    public static void main(String[] args) throws Exception {
        List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
        deployAll(args, loaders);
        for (int round = 0; round < 100 && !loaders.isEmpty(); round++) {
            System.gc();
            Thread.sleep(20);
            loaders.removeIf(loader -> loader.get() == null);
        }
        System.out.println("loaders left: " + loaders.size());
    }

    private static void deployAll(String[] args, List<WeakReference<ClassLoader>> loaders) throws Exception {
        URL[] path = {new File(args[0]).toURI().toURL(), new File(args[1]).toURI().toURL()};
        boolean overlaps = args[2].equals("overlapping");
        List<Class<?>> deployed = new ArrayList<>();
        for (int turn = 0; turn < 3; turn++) {
            ClassLoader loader = new URLClassLoader(path, ClassLoader.getSystemClassLoader().getParent());
            loaders.add(new WeakReference<>(loader));
            Class<?> app = loader.loadClass("Deployed");
            deployed.add(app);
            if (args[2].equals("api")) {
                app.getMethod("sampleAllocations").invoke(null);
                continue;
            }
            app.getMethod("start", String.class, String.class).invoke(null, args[3], "turn" + turn);
            if (overlaps && turn > 0) {
                deployed.get(turn - 1).getMethod("stop").invoke(null);
            }
            app.getMethod("work", String.class).invoke(null, "turn" + turn);
            if (args[2].equals("tidy")) {
                app.getMethod("stop").invoke(null);
            }
        }
    }
}
