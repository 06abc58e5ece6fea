import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Runs javac in this process over the sources in a folder, again and again, for some seconds. Writes no class. */
public final class CompileFor {
    private CompileFor() {}

    public static void main(String[] arguments) throws Exception {
        List<String> sources;
        try (Stream<Path> paths = Files.walk(Paths.get(arguments[0]))) {
            sources = paths.map(Path::toString).filter(name -> name.endsWith(".java")).collect(Collectors.toList());
        }
        long end = System.nanoTime() + Long.parseLong(arguments[1]) * 1_000_000_000L;
        do {
            compile(sources);
        } while (System.nanoTime() < end);
    }

    private static void compile(List<String> sources) throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        try (StandardJavaFileManager files = javac.getStandardFileManager(null, null, StandardCharsets.UTF_8)) {
            StringWriter messages = new StringWriter();
            List<String> options = Arrays.asList("-proc:none", "-nowarn");
            Iterable<? extends JavaFileObject> units = files.getJavaFileObjectsFromStrings(sources);
            if (!javac.getTask(messages, new Discarding(files), null, options, null, units).call()) {
                throw new IllegalStateException(messages.toString());
            }
        }
    }

    private static final class Discarding extends ForwardingJavaFileManager<JavaFileManager> {
        Discarding(JavaFileManager files) {
            super(files);
        }

        @Override
        public JavaFileObject getJavaFileForOutput(Location location, String name, JavaFileObject.Kind kind,
                FileObject sibling) throws java.io.IOException {
            return new ForwardingJavaFileObject<JavaFileObject>(super.getJavaFileForOutput(location, name, kind, sibling)) {
                @Override
                public OutputStream openOutputStream() {
                    return new ByteArrayOutputStream();
                }
            };
        }
    }
}
