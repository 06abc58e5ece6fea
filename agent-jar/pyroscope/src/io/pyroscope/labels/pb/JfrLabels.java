package io.pyroscope.labels.pb;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/** The protobuf messages that explain the context ids in a recording. */
public final class JfrLabels {
    private JfrLabels() {}

    private static <T> T require(Map<Long, T> map, long key) {
        if (!map.containsKey(key)) {
            throw new IllegalArgumentException("There is no id " + key);
        }
        return map.get(key);
    }

    public interface ContextOrBuilder {
        /** From the id of each key's string to that of its value's. */
        Map<Long, Long> getLabelsMap();

        default int getLabelsCount() {
            return getLabelsMap().size();
        }

        default boolean containsLabels(long key) {
            return getLabelsMap().containsKey(key);
        }

        default long getLabelsOrDefault(long key, long fallback) {
            return getLabelsMap().getOrDefault(key, fallback);
        }

        default long getLabelsOrThrow(long key) {
            return require(getLabelsMap(), key);
        }
    }

    public interface LabelsSnapshotOrBuilder {
        Map<Long, Context> getContextsMap();

        Map<Long, String> getStringsMap();

        default int getContextsCount() {
            return getContextsMap().size();
        }

        default boolean containsContexts(long key) {
            return getContextsMap().containsKey(key);
        }

        default Context getContextsOrDefault(long key, Context fallback) {
            return getContextsMap().getOrDefault(key, fallback);
        }

        default Context getContextsOrThrow(long key) {
            return require(getContextsMap(), key);
        }

        default int getStringsCount() {
            return getStringsMap().size();
        }

        default boolean containsStrings(long key) {
            return getStringsMap().containsKey(key);
        }

        default String getStringsOrDefault(long key, String fallback) {
            return getStringsMap().getOrDefault(key, fallback);
        }

        default String getStringsOrThrow(long key) {
            return require(getStringsMap(), key);
        }
    }

    /** One set of labels. */
    public static final class Context implements ContextOrBuilder {
        public static final int LABELS_FIELD_NUMBER = 1;

        private final Map<Long, Long> labels;

        private Context(Map<Long, Long> labels) {
            this.labels = Collections.unmodifiableMap(new LinkedHashMap<>(labels));
        }

        public static Context getDefaultInstance() {
            return newBuilder().build();
        }

        public static Builder newBuilder() {
            return new Builder();
        }

        public static Builder newBuilder(Context prototype) {
            return newBuilder().mergeFrom(prototype);
        }

        public Builder toBuilder() {
            return newBuilder(this);
        }

        @Override
        public Map<Long, Long> getLabelsMap() {
            return labels;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Context && labels.equals(((Context) other).labels);
        }

        @Override
        public int hashCode() {
            return labels.hashCode();
        }

        public static final class Builder implements ContextOrBuilder {
            private final Map<Long, Long> labels = new LinkedHashMap<>();

            private Builder() {}

            @Override
            public Map<Long, Long> getLabelsMap() {
                return Collections.unmodifiableMap(labels);
            }

            public Builder putLabels(long key, long value) {
                labels.put(key, value);
                return this;
            }

            public Builder putAllLabels(Map<Long, Long> values) {
                labels.putAll(values);
                return this;
            }

            public Builder removeLabels(long key) {
                labels.remove(key);
                return this;
            }

            public Builder clearLabels() {
                labels.clear();
                return this;
            }

            public Builder mergeFrom(Context other) {
                return putAllLabels(other.labels);
            }

            public Builder clear() {
                return clearLabels();
            }

            public Context build() {
                return new Context(labels);
            }
        }
    }

    /** It keeps the message's bytes, and reads them only for a getter, which throws if they are malformed. */
    public static final class LabelsSnapshot implements LabelsSnapshotOrBuilder {
        public static final int CONTEXTS_FIELD_NUMBER = 1;
        public static final int STRINGS_FIELD_NUMBER = 2;

        private final byte[] message;
        private volatile Builder content;

        private LabelsSnapshot(byte[] message) {
            this.message = message;
        }

        public static LabelsSnapshot getDefaultInstance() {
            return new LabelsSnapshot(new byte[0]);
        }

        public static LabelsSnapshot parseFrom(byte[] message) {
            return new LabelsSnapshot(message.clone());
        }

        public static LabelsSnapshot parseFrom(ByteBuffer buffer) {
            byte[] message = new byte[buffer.remaining()];
            buffer.duplicate().get(message);
            return new LabelsSnapshot(message);
        }

        public static LabelsSnapshot parseFrom(InputStream in) throws IOException {
            ByteArrayOutputStream message = new ByteArrayOutputStream();
            byte[] buffer = new byte[4096];
            for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
                message.write(buffer, 0, length);
            }
            return new LabelsSnapshot(message.toByteArray());
        }

        public static Builder newBuilder() {
            return new Builder();
        }

        public static Builder newBuilder(LabelsSnapshot prototype) {
            return newBuilder().mergeFrom(prototype);
        }

        public Builder toBuilder() {
            return newBuilder(this);
        }

        @Override
        public Map<Long, Context> getContextsMap() {
            return content().getContextsMap();
        }

        @Override
        public Map<Long, String> getStringsMap() {
            return content().getStringsMap();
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

        @Override
        public boolean equals(Object other) {
            return other instanceof LabelsSnapshot && getContextsMap().equals(((LabelsSnapshot) other).getContextsMap())
                    && getStringsMap().equals(((LabelsSnapshot) other).getStringsMap());
        }

        @Override
        public int hashCode() {
            return Objects.hash(getContextsMap(), getStringsMap());
        }

        private Builder content() {
            if (content == null) {
                Builder read = new Builder();
                for (MapEntry entry : MapEntry.read(message, CONTEXTS_FIELD_NUMBER)) {
                    Context.Builder context = Context.newBuilder();
                    for (MapEntry label : MapEntry.read(entry.bytes, Context.LABELS_FIELD_NUMBER)) {
                        context.putLabels(label.key, label.number);
                    }
                    read.putContexts(entry.key, context.build());
                }
                for (MapEntry entry : MapEntry.read(message, STRINGS_FIELD_NUMBER)) {
                    read.putStrings(entry.key, new String(entry.bytes, StandardCharsets.UTF_8));
                }
                content = read;
            }
            return content;
        }

        public static final class Builder implements LabelsSnapshotOrBuilder {
            private final Map<Long, Context> contexts = new LinkedHashMap<>();
            private final Map<Long, String> strings = new LinkedHashMap<>();

            private Builder() {}

            @Override
            public Map<Long, Context> getContextsMap() {
                return Collections.unmodifiableMap(contexts);
            }

            public Builder putContexts(long key, Context value) {
                contexts.put(key, Objects.requireNonNull(value));
                return this;
            }

            public Builder putAllContexts(Map<Long, Context> values) {
                contexts.putAll(values);
                return this;
            }

            public Builder removeContexts(long key) {
                contexts.remove(key);
                return this;
            }

            public Builder clearContexts() {
                contexts.clear();
                return this;
            }

            @Override
            public Map<Long, String> getStringsMap() {
                return Collections.unmodifiableMap(strings);
            }

            public Builder putStrings(long key, String value) {
                strings.put(key, Objects.requireNonNull(value));
                return this;
            }

            public Builder putAllStrings(Map<Long, String> values) {
                strings.putAll(values);
                return this;
            }

            public Builder removeStrings(long key) {
                strings.remove(key);
                return this;
            }

            public Builder clearStrings() {
                strings.clear();
                return this;
            }

            public Builder mergeFrom(LabelsSnapshot other) {
                return putAllContexts(other.getContextsMap()).putAllStrings(other.getStringsMap());
            }

            public Builder clear() {
                return clearContexts().clearStrings();
            }

            public LabelsSnapshot build() {
                ByteArrayOutputStream message = new ByteArrayOutputStream();
                contexts.forEach((id, context) -> {
                    ByteArrayOutputStream labels = new ByteArrayOutputStream();
                    context.labels.forEach((key, value) -> MapEntry.write(labels, Context.LABELS_FIELD_NUMBER, key, value));
                    MapEntry.write(message, CONTEXTS_FIELD_NUMBER, id, labels.toByteArray());
                });
                strings.forEach((id, text) -> MapEntry.write(message, STRINGS_FIELD_NUMBER, id, text.getBytes(StandardCharsets.UTF_8)));
                return new LabelsSnapshot(message.toByteArray());
            }
        }
    }
}
