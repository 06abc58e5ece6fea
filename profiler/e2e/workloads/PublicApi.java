import java.io.File;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;

/** `JAR`: prints what a program can link to in it, a member a line. It initialises no class. */
public class PublicApi {
    public static void main(String[] args) throws Exception {
        try (JarFile jar = new JarFile(args[0]);
                URLClassLoader loader = new URLClassLoader(new URL[] {new File(args[0]).toURI().toURL()}, null)) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                String name = entry.getName().replace('/', '.').replaceAll("\\.class$", "");
                if (name.matches("io.pyroscope.vendor.(?!one).*")) {
                    // Some of those need libraries that are not there.
                    System.out.println(name);
                } else if (name.startsWith("io.pyroscope.") && entry.getName().endsWith(".class")) {
                    print(Class.forName(name, false, loader));
                }
            }
        }
    }

    private static void print(Class<?> type) {
        if (Modifier.isPublic(type.getModifiers())) {
            System.out.println(type.getName());
            Stream.<Member[]>of(type.getFields(), type.getConstructors(), type.getMethods()).flatMap(Arrays::stream)
                    .filter(member -> !member.isSynthetic() && member.getDeclaringClass().getName().matches("io.pyroscope.(?!vendor.com).*"))
                    .forEach(member -> System.out.println(describe(type, member)));
        }
    }

    private static String describe(Class<?> type, Member member) {
        String name = (Modifier.isStatic(member.getModifiers()) ? "static " : "") + type.getName() + "." + member.getName();
        if (member instanceof Field) {
            return name + ": " + ((Field) member).getType();
        }
        String parameters = Arrays.toString(((Executable) member).getParameterTypes());
        return name + "(" + parameters.substring(1, parameters.length() - 1) + ")"
                + (member instanceof Method ? ": " + ((Method) member).getReturnType() : "");
    }
}
