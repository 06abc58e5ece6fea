import java.util.concurrent.locks.LockSupport;

/** One thread works, and the others each wait in their own way, until input ends. */
public class Idle {
    public static void main(String[] args) {
        Object monitor = new Object();
        start("parker", Idle::park);
        start("sleeper", Idle::sleep);
        start("worker", Idle::work);
        synchronized (monitor) {
            start("blocked", () -> enter(monitor));
            System.out.println("ready");
            Work.awaitEndOfInput();
        }
    }

    private static void start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    private static void park() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void sleep() {
        try {
            Thread.sleep(1_000_000);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void enter(Object monitor) {
        synchronized (monitor) {
            Work.sink++;
        }
    }

    private static void work() {
        while (true) {
            Work.sink = Work.spin(Work.sink, 100_000);
        }
    }
}
