import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Virtual threads that wait until input ends: `COUNT MILLIS`. A quarter stay in `stuck` and a quarter in `pool`. The rest
 * take turns in `first` and `second`, for MILLIS on average. One more reads a socket, and one is a scope's subtask.
 */
public class VirtualWaits {
    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        long millis = Long.parseLong(args[1]);
        CountDownLatch started = new CountDownLatch(count);
        ExecutorService executor = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("task-", 0).factory());
        for (int i = 0; i < count; i++) {
            int kind = i % 4;
            Runnable task = unchecked(() -> {
                started.countDown();
                return kind == 0 ? stuck() : kind == 1 ? pool() : turns(millis);
            });
            if (i % 8 < 4) {
                executor.execute(task);
            } else {
                Thread.ofVirtual().name("lone-" + i).start(task);
            }
        }
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            Thread.startVirtualThread(unchecked(() -> backend(socket)));
            Thread.startVirtualThread(unchecked(VirtualWaits::scope));
            started.await();
            Thread.sleep(200);
            System.out.println("ready");
            Work.awaitEndOfInput();
            System.exit(0);
        }
    }

    static Object stuck() throws InterruptedException {
        new CountDownLatch(1).await();
        return null;
    }

    static Object pool() throws InterruptedException {
        new Semaphore(0).acquire();
        return null;
    }

    static Object turns(long millis) throws InterruptedException {
        while (true) {
            long time = ThreadLocalRandom.current().nextLong(1, 2 * millis);
            if (ThreadLocalRandom.current().nextBoolean()) {
                first(time);
            } else {
                second(time);
            }
        }
    }

    static void first(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static void second(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static Object backend(Socket socket) throws Exception {
        return socket.getInputStream().read();
    }

    /** By reflection, as the API is a preview that differs between releases. */
    static Object scope() throws Exception {
        Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
        Object scope = type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
        type.getMethod("fork", Callable.class).invoke(scope, (Callable<?>) VirtualWaits::subtask);
        return type.getMethod("join").invoke(scope);
    }

    static Object subtask() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
        return null;
    }

    static Runnable unchecked(Callable<?> task) {
        return () -> {
            try {
                task.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
    }
}
