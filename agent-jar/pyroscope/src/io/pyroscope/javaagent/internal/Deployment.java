package io.pyroscope.javaagent.internal;

import io.pyroscope.javaagent.api.Logger;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Random;
import java.util.Set;

/**
 * Gets this platform's library out of the jar and into the JVM.
 *
 * <p>It is loaded only from a directory that belongs to us and that nobody else can write to.
 */
final class Deployment {
    private static final int GROUP_OR_OTHERS_WRITE = 022;

    private final String platform;
    private final String suffix;
    private final String resource;
    private final String directoryName;

    private Deployment(String platform) {
        this.platform = platform;
        suffix = platform.equals("macos") ? ".dylib" : ".so";
        resource = "pyrite/" + platform + "/libasyncProfiler" + suffix;
        directoryName = safeName(System.getProperty("user.name", "")) + "-pyroscope";
    }

    static void load(String preferred) {
        Deployment deployment = new Deployment(platform(System.getProperty("os.name"), System.getProperty("os.arch")));
        Set<String> places = new LinkedHashSet<>();
        if (preferred != null) {
            places.add(preferred);
        }
        Collections.addAll(places, System.getProperty("java.io.tmpdir"), "/tmp", "/var/tmp", "/dev/shm",
                System.getProperty("user.home"), System.getProperty("user.dir"));
        StringBuilder faults = new StringBuilder();
        for (String place : places) {
            try {
                boolean isFirst = faults.length() == 0;
                if (isFirst) {
                    new File(place).mkdirs();
                }
                deployment.loadIn(new File(place).getCanonicalFile(), isFirst);
                if (!isFirst) {
                    Messages.preconfig(Logger.Level.INFO, "Loaded the native library from " + place + faults);
                }
                return;
            } catch (IOException | UnsatisfiedLinkError fault) {
                faults.append("; not from ").append(place).append(": ").append(fault.getMessage());
            }
        }
        throw new IllegalStateException("could not load the native library" + faults
                + ". Set PYROSCOPE_TMP_DIR to a writable directory that allows execution");
    }

    private static String platform(String os, String cpu) {
        if (os.startsWith("Mac")) {
            return "macos";
        }
        switch (os.equals("Linux") ? cpu : "") {
            case "amd64":
            case "x86_64":
                return "linux-x64";
            case "x86":
            case "i386":
            case "i586":
            case "i686":
                return "linux-x86";
            case "aarch64":
            case "arm64":
                return "linux-arm64";
            case "arm":
            case "aarch32":
                return "linux-arm";
            default:
                throw new IllegalStateException(
                        os + " on " + cpu + " is not supported; the agent runs on Linux (x64, x86, arm64, arm) and macOS");
        }
    }

    /** Only the first place keeps a copy for the next start. */
    private void loadIn(File place, boolean keep) throws IOException {
        File shared = new File(place, directoryName);
        boolean isShared = keep && claim(shared.toPath());
        if (isShared && loadUnlessTaken(shared)) {
            return;
        }
        File own = new File(place, directoryName + "-" + unique());
        createPrivate(own.toPath());
        try {
            loadFrom(own);
        } finally {
            for (File file : own.listFiles()) {
                file.delete();
            }
            own.delete();
        }
        if (keep && !isShared) {
            Messages.preconfig(Logger.Level.WARN, shared + " is a link or is open to another user, so it was not used");
        }
    }

    /** The JVM gives a file to one class loader only. A copy under another name defers to the library that is loaded. */
    private boolean loadUnlessTaken(File directory) throws IOException {
        try {
            loadFrom(directory);
            return true;
        } catch (UnsatisfiedLinkError fault) {
            if (fault.toString().contains("another classloader")) {
                return false;
            }
            throw fault;
        }
    }

    private boolean claim(Path directory) throws IOException {
        if (!Files.exists(directory, LinkOption.NOFOLLOW_LINKS)) {
            try {
                createPrivate(directory);
                return true;
            } catch (FileAlreadyExistsException anotherJvmWasFaster) {
                return isOurs(directory);
            }
        }
        return isOurs(directory);
    }

    private boolean isOurs(Path directory) throws IOException {
        Map<String, Object> found = Files.readAttributes(directory, "unix:isDirectory,mode,uid", LinkOption.NOFOLLOW_LINKS);
        if (!(Boolean) found.get("isDirectory") || ((Integer) found.get("mode") & GROUP_OR_OTHERS_WRITE) != 0) {
            return false;
        }
        // `user.name` can be set to anything, and in a container our user often has no name.
        Path probe = directory.resolveSibling(directoryName + "-" + unique());
        createPrivate(probe);
        try {
            return Files.getAttribute(probe, "unix:uid", LinkOption.NOFOLLOW_LINKS).equals(found.get("uid")) && Files.isWritable(directory);
        } finally {
            Files.delete(probe);
        }
    }

    private static void createPrivate(Path directory) throws IOException {
        try {
            Files.createDirectory(directory, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        } catch (AccessDeniedException | NoSuchFileException unusable) {
            throw new IOException("it is missing or not writable", unusable);
        }
    }

    private void loadFrom(File directory) throws IOException {
        File library;
        try (JarLibrary source = new JarLibrary(resource)) {
            long checksum = source.checksum();
            library = new File(directory, "libasyncProfiler-" + platform + "-" + Long.toHexString(checksum) + suffix);
            boolean isIntact = Files.isRegularFile(library.toPath(), LinkOption.NOFOLLOW_LINKS)
                    && library.canExecute() && JarLibrary.copy(new FileInputStream(library), null) == checksum;
            if (!isIntact) {
                extract(source, checksum, library);
            }
        }
        Native.link(library.getPath());
    }

    /** JVMs that start together each rename a whole file into place. */
    private static void extract(JarLibrary source, long checksum, File library) throws IOException {
        File partial = new File(library.getParentFile(), ".partial-" + unique());
        try {
            try (OutputStream out = new FileOutputStream(partial)) {
                Files.setPosixFilePermissions(partial.toPath(), PosixFilePermissions.fromString("rwx------"));
                if (!partial.canExecute()) {
                    throw new IOException("it is mounted noexec");
                }
                if (source.copyTo(out) != checksum) {
                    throw new IllegalStateException(JarLibrary.DAMAGED);
                }
            }
            if (!partial.renameTo(library)) {
                throw new IOException("could not replace " + library);
            }
        } finally {
            partial.delete();
        }
    }

    /** Not secret: a name that is taken only sends us to the next place. */
    private static String unique() {
        return Long.toHexString(new Random().nextLong());
    }

    private static String safeName(String user) {
        char[] name = user.toCharArray();
        for (int i = 0; i < name.length; i++) {
            if (name[i] > '~' || !Character.isLetterOrDigit(name[i]) && "._-@".indexOf(name[i]) < 0) {
                name[i] = '_';
            }
        }
        return new String(name);
    }
}
