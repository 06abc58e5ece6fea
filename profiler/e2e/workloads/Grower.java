import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** At a line of input, grows outside the Java heap: by direct buffers, a mapped FILE, inflaters and a C++ library. */
public class Grower {
    static final List<Object> kept = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        System.loadLibrary("grower");
        buffers();
        mapFile(args[0]);
        inflaters();
        System.out.println("grown " + grow());
        Work.awaitEndOfInput();
    }

    static void buffers() {
        for (int i = 0; i < 64; i++) {
            kept.add(ByteBuffer.allocateDirect(1 << 20));
        }
    }

    static void mapFile(String path) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
            kept.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 48 << 20).load());
        }
    }

    static void inflaters() throws Exception {
        byte[] packed = new byte[1024];
        byte[] plain = new byte[40_000];
        Deflater deflater = new Deflater();
        deflater.setInput(new byte[100_000]);
        deflater.finish();
        deflater.deflate(packed);
        deflater.end();
        for (int i = 0; i < 1000; i++) {
            Inflater inflater = new Inflater();
            inflater.setInput(packed);
            inflater.inflate(plain);
            kept.add(inflater);
        }
    }

    static native boolean grow();
}
