package io.pyroscope.javaagent.internal;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;

/**
 * Decodes LZMA that has no header, into one array that begins with the dictionary.
 * Damaged input gives wrong bytes or an {@link IndexOutOfBoundsException}.
 */
final class Lzma {
    private static final int PROBABILITY_BITS = 11;
    private static final int ADAPTATION_SHIFT = 5;
    /** The states below this one follow a literal. */
    private static final int AFTER_MATCH = 7;

    // Where each group of probabilities starts. A state has 16 in a group that also looks at the position.
    private static final int IS_MATCH = 0;
    private static final int IS_LONG_REPEAT = IS_MATCH + 12 * 16;
    private static final int IS_REPEAT = IS_LONG_REPEAT + 12 * 16;
    private static final int IS_OLDER = IS_REPEAT + 12;
    private static final int DISTANCE_SLOT = IS_OLDER + 3 * 12;
    private static final int NEAR_DISTANCE = DISTANCE_SLOT + 4 * 64;
    private static final int ALIGNMENT = NEAR_DISTANCE + 128;
    private static final int LENGTH_SIZE = 2 + 2 * 16 * 8 + 256;
    private static final int MATCH_LENGTH = ALIGNMENT + 16;
    private static final int REPEAT_LENGTH = MATCH_LENGTH + LENGTH_SIZE;
    private static final int LITERAL = REPEAT_LENGTH + LENGTH_SIZE;
    private static final int LITERAL_SIZE = 3 * 256;

    private final InputStream in;
    private final byte[] input = new byte[16 << 10];
    private int inputAt;
    private int inputEnd;
    /** Both are unsigned. */
    private int range = -1;
    private int code;

    private final int lastByteBits;
    private final int literalPositionMask;
    private final int positionMask;
    private final short[] probabilities;
    private final byte[] window;
    private int at;
    private int state;
    /** The last four distances, less one, newest first. */
    private final int[] distances = new int[4];

    /** {@code contextBits} are the format's lc, lp and pb. */
    Lzma(InputStream in, int[] contextBits, byte[] window, int start) {
        this.in = in;
        this.window = window;
        at = start;
        lastByteBits = contextBits[0];
        literalPositionMask = (1 << contextBits[1]) - 1;
        positionMask = (1 << contextBits[2]) - 1;
        probabilities = new short[LITERAL + (LITERAL_SIZE << contextBits[0] + contextBits[1])];
        Arrays.fill(probabilities, (short) (1 << PROBABILITY_BITS - 1));
    }

    void decode() throws IOException {
        for (int i = 0; i < 5; i++) {
            code = code << 8 | nextByte();
        }
        while (at < window.length) {
            packet();
        }
    }

    private void packet() throws IOException {
        int position = at & positionMask;
        if (bit(IS_MATCH + state * 16 + position) == 0) {
            literal();
            return;
        }
        int length;
        if (bit(IS_REPEAT + state) == 0) {
            length = length(MATCH_LENGTH, position);
            promote(3, distance(length));
            state = state < AFTER_MATCH ? 7 : 10;
        } else {
            int age = 0;
            while (age < 3 && bit(IS_OLDER + age * 12 + state) == 1) {
                age++;
            }
            boolean isOneByte = age == 0 && bit(IS_LONG_REPEAT + state * 16 + position) == 0;
            length = isOneByte ? 1 : length(REPEAT_LENGTH, position);
            promote(age, distances[age]);
            state = state >= AFTER_MATCH ? 11 : isOneByte ? 9 : 8;
        }
        // Byte by byte, since a match may overlap its own output.
        for (int from = at - distances[0] - 1; length > 0; length--) {
            window[at++] = window[from++];
        }
    }

    private void literal() throws IOException {
        int last = at == 0 ? 0 : window[at - 1] & 0xff;
        int group = LITERAL + LITERAL_SIZE * ((at & literalPositionMask) << lastByteBits | last >> 8 - lastByteBits);
        int value = 1;
        if (state >= AFTER_MATCH) {
            // The byte that would have continued the match predicts this one, until a bit differs.
            int predictor = window[at - distances[0] - 1];
            for (int shift = 7, difference = 0; shift >= 0 && difference == 0; shift--) {
                int predicted = predictor >> shift & 1;
                value = value << 1 | bit(group + (1 + predicted << 8) + value);
                difference = predicted ^ value & 1;
            }
        }
        while (value < 256) {
            value = value << 1 | bit(group + value);
        }
        window[at++] = (byte) value;
        state = state < 4 ? 0 : state < 10 ? state - 3 : state - 6;
    }

    private void promote(int age, int distance) {
        for (int i = age; i > 0; i--) {
            distances[i] = distances[i - 1];
        }
        distances[0] = distance;
    }

    private int length(int group, int position) throws IOException {
        if (bit(group) == 0) {
            return 2 + tree(group + 2 + position * 8, 3);
        }
        return bit(group + 1) == 0 ? 10 + tree(group + 2 + (16 + position) * 8, 3) : 18 + tree(group + 2 + 2 * 16 * 8, 8);
    }

    private int distance(int length) throws IOException {
        int slot = tree(DISTANCE_SLOT + Math.min(length - 2, 3) * 64, 6);
        if (slot < 4) {
            return slot;
        }
        int lowBits = slot / 2 - 1;
        int base = (2 | slot & 1) << lowBits;
        if (slot < 14) {
            return base + reversedTree(NEAR_DISTANCE + base - slot, lowBits);
        }
        int middle = 0;
        for (int i = 4; i < lowBits; i++) {
            middle = middle << 1 | evenBit();
        }
        return base + (middle << 4) + reversedTree(ALIGNMENT, 4);
    }

    private int tree(int group, int bits) throws IOException {
        int node = 1;
        while (node < 1 << bits) {
            node = node << 1 | bit(group + node);
        }
        return node - (1 << bits);
    }

    private int reversedTree(int group, int bits) throws IOException {
        return Integer.reverse(tree(group, bits)) >>> 32 - bits;
    }

    private int bit(int index) throws IOException {
        refill();
        int probability = probabilities[index];
        int bound = (range >>> PROBABILITY_BITS) * probability;
        if (code + Integer.MIN_VALUE < bound + Integer.MIN_VALUE) {
            range = bound;
            probabilities[index] = (short) (probability + ((1 << PROBABILITY_BITS) - probability >> ADAPTATION_SHIFT));
            return 0;
        }
        range -= bound;
        code -= bound;
        probabilities[index] = (short) (probability - (probability >> ADAPTATION_SHIFT));
        return 1;
    }

    /** A bit whose values are equally likely. */
    private int evenBit() throws IOException {
        refill();
        range >>>= 1;
        int bit = code - range >>> 31 ^ 1;
        code -= range & -bit;
        return bit;
    }

    private void refill() throws IOException {
        if (range >>> 24 == 0) {
            range <<= 8;
            code = code << 8 | nextByte();
        }
    }

    private int nextByte() throws IOException {
        if (inputAt == inputEnd) {
            inputAt = 0;
            inputEnd = in.read(input);
            if (inputEnd <= 0) {
                throw new EOFException("the jar is cut short");
            }
        }
        return input[inputAt++] & 0xff;
    }
}
