import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Until input ends, for each kind of lock one thread holds it for long, and another is its victim: `platform|virtual`.
 * With `deadlock` besides, two pairs of threads are deadlocked instead, before it is ready.
 */
public class Holders {
    static final class Gate {}

    static final Gate GATE = new Gate();
    static final Lock LOCK = new ReentrantLock(true);
    static final ReentrantReadWriteLock TABLE = new ReentrantReadWriteLock(true);
    static boolean isVirtual;

    public static void main(String[] args) throws Exception {
        isVirtual = args[0].equals("virtual");
        if (args.length > 1) {
            deadlock();
        } else {
            repeat("monitor-holder", Holders::holdMonitor);
            repeat("monitor-victim", Holders::needMonitor);
            repeat("lock-holder", Holders::holdLock);
            repeat("lock-victim", Holders::needLock);
            repeat("table-holder", Holders::holdTable);
            repeat("table-victim", Holders::needTable);
        }
        System.out.println("ready");
        Work.awaitEndOfInput();
        System.exit(0);
    }

    static void holdMonitor() {
        synchronized (GATE) {
            pause(80);
        }
    }

    static void needMonitor() {
        synchronized (GATE) {
            Work.sink++;
        }
    }

    static void holdLock() {
        locked(LOCK, () -> pause(80));
    }

    static void needLock() {
        LOCK.lock();
        LOCK.unlock();
    }

    static void holdTable() {
        locked(TABLE.writeLock(), () -> pause(80));
    }

    static void needTable() {
        TABLE.readLock().lock();
        TABLE.readLock().unlock();
    }

    static void deadlock() throws Exception {
        Object left = new Object();
        Object right = new Object();
        Lock other = new ReentrantLock();
        CountDownLatch all = new CountDownLatch(4);
        Runnable meet = () -> {
            all.countDown();
            while (all.getCount() > 0) {
                pause(1);
            }
        };
        start("left", () -> crossMonitors(left, right, meet));
        start("right", () -> crossMonitors(right, left, meet));
        start("up", () -> crossLocks(LOCK, other, meet));
        start("down", () -> crossLocks(other, LOCK, meet));
        all.await();
        pause(100);
    }

    static void crossMonitors(Object first, Object second, Runnable meet) {
        synchronized (first) {
            meet.run();
            synchronized (second) {
                Work.sink++;
            }
        }
    }

    static void crossLocks(Lock first, Lock second, Runnable meet) {
        first.lock();
        meet.run();
        second.lock();
    }

    static void locked(Lock lock, Runnable work) {
        lock.lock();
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }

    static void repeat(String name, Runnable step) throws Exception {
        start(name, () -> {
            while (true) {
                step.run();
                pause(5);
            }
        });
    }

    static void start(String name, Runnable work) throws Exception {
        Runnable named = () -> {
            Thread.currentThread().setName(name);
            work.run();
        };
        if (isVirtual) {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, named);
        } else {
            new Thread(named).start();
        }
    }

    static void pause(long millis) {
        LockSupport.parkNanos(millis * 1_000_000);
    }
}
