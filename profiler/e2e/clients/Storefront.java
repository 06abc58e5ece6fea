import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.config.Config;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URL;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.context.WebServerApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * A Spring Boot service that is its own client. Each byte of input is a command: {@code +} and {@code -} start and stop
 * the agent, {@code z} ends the load, and {@code t} times requests. The others' answer is the requests and the CPU time so far.
 */
@EnableAutoConfiguration
@RestController
public class Storefront {
    private static volatile long requests;
    private static volatile boolean isResting;

    public record Item(int id, String name, double price, List<String> tags) {}

    @GetMapping("/items")
    public List<Item> items() {
        return IntStream.range(0, 200).mapToObj(id -> new Item(id, "item " + id, id * 1.25, List.of("new", "size " + id % 7))).toList();
    }

    public static void main(String[] args) throws Exception {
        // Without these, the released agent would upload to its default address.
        Config config = Config.build();
        if (!config.serverAddress.equals(System.getProperty("pyroscope.server.address"))) {
            throw new IllegalStateException("the agent would upload to " + config.serverAddress);
        }
        String[] settings = {"--server.port=0", "--logging.level.root=error", "--server.tomcat.max-keep-alive-requests=-1"};
        WebServerApplicationContext context = (WebServerApplicationContext) SpringApplication.run(Storefront.class, settings);
        URL page = URI.create("http://127.0.0.1:" + context.getWebServer().getPort() + "/items").toURL();
        new Thread(() -> {
            for (; !isResting; requests++) {
                fetch(page);
            }
        }).start();
        System.out.println("ready");
        for (int command; (command = System.in.read()) >= 0; ) {
            if (command == '+') {
                PyroscopeAgent.start(config);
            } else if (command == '-') {
                PyroscopeAgent.stop();
            }
            isResting |= command == 'z';
            System.out.println(command == 't' ? percentiles(page) : requests + " " + Costs.cpuNanos());
        }
        Runtime.getRuntime().halt(0);
    }

    /** The 50th and the 99th of ten seconds, in microseconds. A request's time counts from when it was due. */
    private static String percentiles(URL page) {
        long[] nanos = new long[20_000];
        long due = System.nanoTime();
        for (int i = 0; i < nanos.length; i++, due += 500_000) {
            LockSupport.parkNanos(due - System.nanoTime());
            fetch(page);
            nanos[i] = System.nanoTime() - due;
        }
        Arrays.sort(nanos);
        return nanos[nanos.length / 2] / 1000 + " " + nanos[nanos.length / 100 * 99] / 1000;
    }

    private static void fetch(URL page) {
        try (InputStream body = page.openStream()) {
            body.readAllBytes();
        } catch (IOException e) {
            throw new java.io.UncheckedIOException(e);
        }
    }
}
