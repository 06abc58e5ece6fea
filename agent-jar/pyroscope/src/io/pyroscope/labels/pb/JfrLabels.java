package io.pyroscope.labels.pb;

import java.io.IOException;
import java.io.OutputStream;

public final class JfrLabels {
    private JfrLabels() {}

    /** The protobuf message that explains the context ids in a recording. */
    public static final class LabelsSnapshot {
        private final byte[] message;

        private LabelsSnapshot(byte[] message) {
            this.message = message;
        }

        public static LabelsSnapshot getDefaultInstance() {
            return new LabelsSnapshot(new byte[0]);
        }

        /** Keeps the bytes as they are, without checking them. */
        public static LabelsSnapshot parseFrom(byte[] message) {
            return new LabelsSnapshot(message.clone());
        }

        public byte[] toByteArray() {
            return message.clone();
        }

        public int getSerializedSize() {
            return message.length;
        }

        public void writeTo(OutputStream out) throws IOException {
            out.write(toByteArray());
        }
    }
}
