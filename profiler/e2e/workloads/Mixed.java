import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Computes, allocates and waits for both kinds of lock, all at once. The argument is {@link Work}'s limit. */
public class Mixed {
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();

    public static void main(String[] args) {
        for (Runnable step : new Runnable[] {Mixed::holdMonitor, Mixed::holdMonitor, Mixed::holdLock, Mixed::holdLock}) {
            Thread thread = new Thread(() -> {
                while (true) {
                    step.run();
                    LockSupport.parkNanos(1_000_000);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        Work.repeat(args[0], () -> Work.sink += Demo.handleRequest());
    }

    private static void holdMonitor() {
        synchronized (MONITOR) {
            LockSupport.parkNanos(30_000_000);
        }
    }

    private static void holdLock() {
        LOCK.lock();
        try {
            LockSupport.parkNanos(30_000_000);
        } finally {
            LOCK.unlock();
        }
    }
}
