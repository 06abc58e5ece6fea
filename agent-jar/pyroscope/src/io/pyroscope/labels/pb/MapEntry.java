package io.pyroscope.labels.pb;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** An entry of a protobuf map whose keys are numbers, and whose values are numbers or bytes. */
final class MapEntry {
    private static final int KEY = 1 << 3;
    private static final int NUMBER_VALUE = 2 << 3;
    private static final int HAS_LENGTH = 2;
    private static final int BYTES_VALUE = NUMBER_VALUE | HAS_LENGTH;

    long key;
    long number;
    byte[] bytes = {};

    /** The message must have nothing but such maps. */
    static List<MapEntry> read(byte[] message, int field) {
        List<MapEntry> entries = new ArrayList<>();
        for (ByteBuffer in = ByteBuffer.wrap(message); in.hasRemaining(); ) {
            long tag = readNumber(in);
            ByteBuffer content = ByteBuffer.wrap(readBytes(in));
            if (tag == (field << 3 | HAS_LENGTH)) {
                entries.add(readEntry(content));
            }
        }
        return entries;
    }

    static void write(ByteArrayOutputStream out, int field, long key, long value) {
        ByteArrayOutputStream entry = new ByteArrayOutputStream();
        writeNumbers(entry, KEY, key, NUMBER_VALUE, value);
        writeBytes(out, field << 3 | HAS_LENGTH, entry.toByteArray());
    }

    static void write(ByteArrayOutputStream out, int field, long key, byte[] value) {
        ByteArrayOutputStream entry = new ByteArrayOutputStream();
        writeNumbers(entry, KEY, key);
        writeBytes(entry, BYTES_VALUE, value);
        writeBytes(out, field << 3 | HAS_LENGTH, entry.toByteArray());
    }

    private static MapEntry readEntry(ByteBuffer in) {
        MapEntry entry = new MapEntry();
        while (in.hasRemaining()) {
            long tag = readNumber(in);
            if (tag == KEY) {
                entry.key = readNumber(in);
            } else if (tag == NUMBER_VALUE) {
                entry.number = readNumber(in);
            } else {
                entry.bytes = readBytes(in);
            }
        }
        return entry;
    }

    private static long readNumber(ByteBuffer in) {
        long number = 0;
        for (int shift = 0; in.hasRemaining(); shift += 7) {
            byte next = in.get();
            number |= (next & 0x7fL) << shift;
            if (next >= 0) {
                return number;
            }
        }
        throw cutShort();
    }

    private static byte[] readBytes(ByteBuffer in) {
        long length = readNumber(in);
        if (length < 0 || length > in.remaining()) {
            throw cutShort();
        }
        byte[] bytes = new byte[(int) length];
        in.get(bytes);
        return bytes;
    }

    private static IllegalArgumentException cutShort() {
        return new IllegalArgumentException("The labels are cut short, or are no LabelsSnapshot");
    }

    private static void writeNumbers(ByteArrayOutputStream out, long... numbers) {
        for (long number : numbers) {
            long rest = number;
            for (; rest >>> 7 != 0; rest >>>= 7) {
                out.write((int) rest | 0x80);
            }
            out.write((int) rest);
        }
    }

    private static void writeBytes(ByteArrayOutputStream out, int tag, byte[] bytes) {
        writeNumbers(out, tag, bytes.length);
        out.write(bytes, 0, bytes.length);
    }
}
