package one.profiler;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** This platform's library, copied from the jar into a private folder for as long as it takes to load it. */
final class EmbeddedLibrary implements AutoCloseable {
    private final File file;

    private EmbeddedLibrary(File file) {
        this.file = file;
    }

    static boolean exists() {
        return EmbeddedLibrary.class.getResource(resource()) != null;
    }

    static EmbeddedLibrary unpack() {
        String parent = System.getProperty("one.profiler.extractPath", System.getProperty("java.io.tmpdir"));
        EmbeddedLibrary library = null;
        try (InputStream bytes = EmbeddedLibrary.class.getResourceAsStream(resource())) {
            Path folder = Files.createTempDirectory(Paths.get(parent).toAbsolutePath(), "pyrite-");
            library = new EmbeddedLibrary(folder.resolve(System.mapLibraryName("asyncProfiler")).toFile());
            Files.copy(bytes, library.file.toPath());
            if (!library.file.setExecutable(true) || !library.file.canExecute()) {
                throw new IOException("it is mounted noexec");
            }
            return library;
        } catch (IOException error) {
            if (library != null) {
                library.close();
            }
            throw new IllegalStateException("Could not unpack the profiler in " + parent + " (" + error
                    + "). Set one.profiler.extractPath to a writable folder that allows execution", error);
        }
    }

    String path() {
        return file.getPath();
    }

    @Override
    public void close() {
        file.delete();
        file.getParentFile().delete();
    }

    private static String resource() {
        return "/pyrite/" + platform() + "/" + System.mapLibraryName("asyncProfiler");
    }

    private static String platform() {
        String system = System.getProperty("os.name");
        String cpu = System.getProperty("os.arch");
        if (!system.equals("Linux")) {
            return system.startsWith("Mac") ? "macos" : system;
        }
        return "linux-" + cpu.replaceAll("^(amd64|x86_64)$", "x64").replaceAll("^i[3-6]86$", "x86")
                .replace("aarch64", "arm64").replace("aarch32", "arm");
    }
}
