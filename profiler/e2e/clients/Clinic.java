package example;

import java.net.URI;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.context.WebServerApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * A Spring Boot service with a small pool, a lock that is held for long, two leaks and, after a line of input, a
 * regression. It is its own client.
 */
@SpringBootApplication
@RestController
public class Clinic {
    private static final Pattern ALLERGENS = Pattern.compile("(penicillin|aspirin|iodine|latex|sulfa)[ -]?(\\d+ ?mg)?");
    private static volatile boolean hasRegression;

    private final Semaphore connections = new Semaphore(2, true);
    private final ReentrantLock ledger = new ReentrantLock(true);
    private final Map<Long, Object> sessions = new ConcurrentHashMap<>();
    private final Map<Long, Object> scans = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    public static void main(String[] args) throws Exception {
        WebServerApplicationContext context = (WebServerApplicationContext) SpringApplication.run(Clinic.class, args);
        String address = "http://127.0.0.1:" + context.getWebServer().getPort();
        System.setProperty("http.maxConnections", "32");
        for (int i = 0; i < 16; i++) {
            URI page = URI.create(address + (i < 12 ? "/visit" : i < 13 ? "/audit" : "/bill"));
            fetch(page);
            new Thread(() -> {
                while (true) {
                    fetch(page);
                }
            }).start();
        }
        System.out.println("ready");
        hasRegression = System.in.read() >= 0;
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    private static void fetch(URI page) {
        try (java.io.InputStream body = page.toURL().openStream()) {
            body.readAllBytes();
        } catch (java.io.IOException e) {
            throw new java.io.UncheckedIOException(e);
        }
    }

    @GetMapping("/visit")
    public long visit() throws InterruptedException {
        borrowConnection();
        try {
            Thread.sleep(5);
        } finally {
            connections.release();
        }
        long id = ids.incrementAndGet();
        openSession(id);
        storeScan(id);
        return id + checkAllergies(id);
    }

    /** A regression compiles its pattern anew for each drug. */
    private int checkAllergies(long id) {
        int found = 0;
        for (int drug = 0; drug < 400; drug++) {
            Pattern pattern = hasRegression ? Pattern.compile(ALLERGENS.pattern()) : ALLERGENS;
            found += drug % 40 == 0 && pattern.matcher("drug" + id).find() ? 1 : 0;
        }
        return found;
    }

    private void borrowConnection() throws InterruptedException {
        connections.acquire();
    }

    private void openSession(long id) {
        sessions.put(id, new long[1000]);
    }

    private void storeScan(long id) {
        scans.put(id, ByteBuffer.allocateDirect(20_000));
    }

    @GetMapping("/audit")
    public long audit() throws InterruptedException {
        ledger.lock();
        try {
            Thread.sleep(50);
            return 0;
        } finally {
            ledger.unlock();
        }
    }

    @GetMapping("/bill")
    public long bill() {
        ledger.lock();
        ledger.unlock();
        return 0;
    }
}
