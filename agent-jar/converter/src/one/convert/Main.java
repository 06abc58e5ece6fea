package one.convert;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Unpacks this platform's native jfrconv into a private folder, runs it, and removes it. */
public final class Main {
    private Main() {}

    /** Returns if the conversion succeeded, so that a build tool can call it; otherwise exits with its status. */
    public static void main(String[] arguments) throws InterruptedException {
        int status;
        try {
            status = run(arguments);
        } catch (IOException error) {
            System.err.println(error.getMessage());
            status = 1;
        }
        if (status != 0) {
            System.exit(status);
        }
    }

    private static int run(String[] arguments) throws IOException, InterruptedException {
        Process converter = startAnywhere(arguments);
        Thread stopper = new Thread(converter::destroy);
        Runtime.getRuntime().addShutdownHook(stopper);
        int status = converter.waitFor();
        try {
            Runtime.getRuntime().removeShutdownHook(stopper);
        } catch (IllegalStateException alreadyExiting) {
            return 0;
        }
        return status;
    }

    /** The temporary folder is often mounted noexec, so others are tried after it. */
    private static Process startAnywhere(String[] arguments) throws IOException {
        String resource = "/pyrite/" + platform() + "/jfrconv";
        if (Main.class.getResource(resource) == null) {
            throw new IOException("This jar has no converter for " + System.getProperty("os.name") + " on "
                    + System.getProperty("os.arch") + ". Convert the file on Linux or macOS.");
        }
        StringBuilder failures = new StringBuilder();
        for (String property : new String[] {"java.io.tmpdir", "user.home", "user.dir"}) {
            try {
                return start(resource, Paths.get(System.getProperty(property)), arguments);
            } catch (IOException error) {
                failures.append("\n  ").append(error);
            }
        }
        throw new IOException("Could not run the converter:" + failures
                + "\n  Give a folder from which programs may run, with java -Djava.io.tmpdir=FOLDER -jar ...");
    }

    private static Process start(String resource, Path parent, String[] arguments) throws IOException {
        Path folder = Files.createTempDirectory(parent.toAbsolutePath(), "pyrite-jfrconv-");
        Path program = folder.resolve("jfrconv");
        // The last to be registered is the first to be deleted.
        folder.toFile().deleteOnExit();
        program.toFile().deleteOnExit();
        try (InputStream bytes = Main.class.getResourceAsStream(resource)) {
            Files.copy(bytes, program);
        }
        Files.setPosixFilePermissions(program, PosixFilePermissions.fromString("r-x------"));
        List<String> command = new ArrayList<>(Arrays.asList(arguments));
        command.add(0, program.toString());
        return new ProcessBuilder(command).inheritIO().start();
    }

    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
        if (system.startsWith("mac")) {
            return "macos";
        }
        String processor = System.getProperty("os.arch").toLowerCase(Locale.ROOT);
        if (processor.matches("amd64|x86_64")) {
            return system + "-x64";
        } else if (processor.matches("x86|i[3-6]86")) {
            return system + "-x86";
        } else if (processor.matches("aarch64|arm64")) {
            return system + "-arm64";
        }
        return system + (processor.matches("arm.*|aarch32") ? "-arm" : "-" + processor);
    }
}
