import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.javaagent.api.Exporter;
import io.pyroscope.javaagent.api.Logger;
import io.pyroscope.javaagent.config.Config;
import io.pyroscope.javaagent.impl.DefaultLogger;
import io.pyroscope.javaagent.impl.PyroscopeExporter;
import io.pyroscope.javaagent.impl.QueuedExporter;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;

/** `plain|wrapped|blocked|failing`: starts the agent from its settings, with such an exporter. */
public class Exporters {
    public static void main(String[] args) throws InterruptedException {
        Config config = Config.build();
        Logger logger = DefaultLogger.PRECONFIG_LOGGER;
        if (args[0].equals("plain")) {
            PyroscopeAgent.start();
            System.out.println("alloc " + Budget.allocate(1024));
        } else if (args[0].equals("wrapped")) {
            start(config, new QueuedExporter(config, new PyroscopeExporter(config, logger), logger));
            System.out.println("alloc " + Budget.allocate(1024));
        } else if (args[0].equals("blocked")) {
            Semaphore never = new Semaphore(0);
            start(config, snapshot -> never.acquireUninterruptibly());
            for (int round = 0; round < 2; round++) {
                Budget.allocate(2048);
                System.out.println("allocated");
            }
            Work.awaitEndOfInput();
        } else {
            CountDownLatch exports = new CountDownLatch(3);
            start(config, new QueuedExporter(config, snapshot -> {
                exports.countDown();
                throw new OutOfMemoryError("in the exporter");
            }, logger));
            exports.await();
        }
    }

    private static void start(Config config, Exporter exporter) {
        PyroscopeAgent.start(new PyroscopeAgent.Options.Builder(config).setExporter(exporter).build());
    }
}
