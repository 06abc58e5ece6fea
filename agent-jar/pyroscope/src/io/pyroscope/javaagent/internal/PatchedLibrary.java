package io.pyroscope.javaagent.internal;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** A library that takes some of its bytes from another. {@code xtask/src/pack/patched.rs} has the format. */
final class PatchedLibrary {
    private static final int BUFFER_BYTES = 64 << 10;

    private PatchedLibrary() {}

    static void unpack(JarLibrary jar, InputStream file, OutputStream destination) throws IOException {
        DataInputStream in = new DataInputStream(new BufferedInputStream(file, BUFFER_BYTES));
        OutputStream out = new BufferedOutputStream(destination, BUFFER_BYTES);
        in.readInt();
        String otherPath = in.readUTF();
        byte[] other = new byte[in.readInt()];
        try (DataInputStream source = new DataInputStream(jar.require(otherPath))) {
            source.readFully(other);
        }
        byte[] buffer = new byte[BUFFER_BYTES];
        for (int length = in.readInt(); length >= 0; length = in.readInt()) {
            for (int own = length; own > 0; own -= buffer.length) {
                in.readFully(buffer, 0, Math.min(own, buffer.length));
                out.write(buffer, 0, Math.min(own, buffer.length));
            }
            out.write(other, in.readInt(), in.readInt());
        }
        out.flush();
    }
}
