package io.pyroscope.javaagent.internal;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A library that was compressed with others as its dictionary. {@code xtask/src/pack/squeezed.rs} has the format. */
final class SqueezedLibrary {
    private static final int X86 = 0;
    private static final int ARM = 1;

    private SqueezedLibrary() {}

    static void unpack(JarLibrary jar, InputStream file, OutputStream out) throws IOException {
        DataInputStream in = new DataInputStream(file);
        in.readInt();
        int size = in.readInt();
        int start = in.readInt();
        int[] contextBits = {in.readByte(), in.readByte(), in.readByte()};
        String paths = in.readUTF();
        int[][] parts = new int[in.readUnsignedByte()][];
        for (int i = 0; i < parts.length; i++) {
            parts[i] = new int[] {in.readByte(), in.readInt(), in.readInt()};
        }
        byte[] window = new byte[start + size];
        OutputStream dictionary = new Filler(window);
        for (String path : paths.isEmpty() ? new String[0] : paths.split(" ")) {
            jar.unpack(path, dictionary);
        }
        for (int[] part : parts) {
            if (part[1] < start) {
                convertCalls(window, part[0], part[1], part[2], 1);
            }
        }
        new Lzma(in, contextBits, window, start).decode();
        for (int[] part : parts) {
            if (part[1] >= start) {
                convertCalls(window, part[0], part[1], part[2], -1);
            }
        }
        out.write(window, start, size);
    }

    /** Makes the addresses in calls absolute, or with a {@code direction} of -1 relative again. */
    private static void convertCalls(byte[] code, int instructionSet, int start, int end, int direction) {
        ByteBuffer words = ByteBuffer.wrap(code).order(ByteOrder.LITTLE_ENDIAN);
        if (instructionSet == X86) {
            for (int at = start; at + 5 <= end; at += code[at] == (byte) 0xe8 ? 5 : 1) {
                if (code[at] == (byte) 0xe8 && (code[at + 4] == 0 || code[at + 4] == -1)) {
                    words.putInt(at + 1, words.getInt(at + 1) + direction * (at - start) << 7 >> 7);
                }
            }
            return;
        }
        int call = instructionSet == ARM ? 0xeb000000 : 0x94000000;
        int operand = instructionSet == ARM ? 0xffffff : 0x3ffffff;
        for (int at = start; at + 4 <= end; at += 4) {
            if ((code[at + 3] << 24 & ~operand) == call) {
                words.putInt(at, call | words.getInt(at) + direction * (at - start) / 4 & operand);
            }
        }
    }

    private static final class Filler extends OutputStream {
        private final byte[] bytes;
        private int filled;

        Filler(byte[] bytes) {
            this.bytes = bytes;
        }

        @Override
        public void write(int value) {
            bytes[filled++] = (byte) value;
        }

        @Override
        public void write(byte[] source, int offset, int length) {
            System.arraycopy(source, offset, bytes, filled, length);
            filled += length;
        }
    }
}
