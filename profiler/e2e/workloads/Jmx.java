import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.rmi.server.RMIServerSocketFactory;
import java.util.Collections;
import javax.management.JMX;
import javax.management.MalformedObjectNameException;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXConnectorServer;
import javax.management.remote.JMXConnectorServerFactory;
import javax.management.remote.JMXServiceURL;
import javax.management.remote.rmi.RMIConnectorServer;
import one.profiler.AsyncProfilerMXBean;
import one.profiler.Counter;

/** Without arguments, serves JMX on loopback and works until input ends. Given that one's address, profiles it. */
public class Jmx {
    public static void main(String[] args) throws IOException, MalformedObjectNameException, InterruptedException {
        if (args.length == 0) {
            serve();
            return;
        }
        try (JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(args[0]))) {
            ObjectName name = new ObjectName(AsyncProfilerMXBean.OBJECT_NAME);
            AsyncProfilerMXBean profiler = JMX.newMXBeanProxy(connector.getMBeanServerConnection(), name, AsyncProfilerMXBean.class);
            System.err.print(profiler.execute("status"));
            profiler.stop();
            profiler.start("cpu", 1_000_000);
            while (!profiler.dumpFlat(0).contains("Work.spin")) {
                Thread.sleep(100);
            }
            profiler.stop();
            System.out.print(profiler.dumpCollapsed(Counter.SAMPLES));
        }
    }

    private static void serve() throws IOException {
        System.setProperty("java.rmi.server.hostname", "127.0.0.1");
        RMIServerSocketFactory loopback = port -> new ServerSocket(port, 0, InetAddress.getByName("127.0.0.1"));
        JMXConnectorServer server = JMXConnectorServerFactory.newJMXConnectorServer(new JMXServiceURL("service:jmx:rmi://127.0.0.1"),
                Collections.singletonMap(RMIConnectorServer.RMI_SERVER_SOCKET_FACTORY_ATTRIBUTE, loopback), ManagementFactory.getPlatformMBeanServer());
        server.start();
        System.out.println(server.getAddress());
        Work.repeat("stdin", () -> Budget.burn(10));
        server.stop();
    }
}
