import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.InputStream;
import java.net.InetSocketAddress;
import javax.net.ssl.SSLContext;

/** Serves HTTPS on loopback with the JVM's key store, and prints each request's target, until input ends. */
public class TlsReceiver {
    public static void main(String[] args) throws Exception {
        HttpsServer server = HttpsServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setHttpsConfigurator(new HttpsConfigurator(SSLContext.getDefault()));
        server.createContext("/", exchange -> {
            InputStream body = exchange.getRequestBody();
            while (body.read() >= 0) {
                continue;
            }
            System.out.println(exchange.getRequestURI());
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
        System.out.println("port " + server.getAddress().getPort());
        Work.awaitEndOfInput();
        System.exit(0);
    }
}
