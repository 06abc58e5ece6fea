import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import javax.net.ssl.SSLServerSocketFactory;

/** Ends TLS on loopback with the JVM's key store, and passes the plain bytes to the loopback port in its argument. */
public class TlsRelay {
    public static void main(String[] args) throws IOException {
        InetAddress loopback = InetAddress.getByName("127.0.0.1");
        ServerSocket listener = SSLServerSocketFactory.getDefault().createServerSocket(0, 0, loopback);
        System.out.println("port " + listener.getLocalPort());
        while (true) {
            Socket client = listener.accept();
            Socket server = new Socket(loopback, Integer.parseInt(args[0]));
            new Thread(() -> copy(client, server)).start();
            new Thread(() -> copy(server, client)).start();
        }
    }

    private static void copy(Socket from, Socket to) {
        try (Socket ending = to) {
            InputStream in = from.getInputStream();
            byte[] buffer = new byte[16 << 10];
            for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
                ending.getOutputStream().write(buffer, 0, length);
            }
        } catch (IOException closed) {
            System.out.println(closed);
        }
    }
}
