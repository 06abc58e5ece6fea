import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongSupplier;

/** Threads, "platform" or "virtual" ones, take turns at each kind of lock, and print how long they waited. */
public class Locks {
    static final class Gate {}

    static final Gate gate = new Gate();
    static final Lock reentrant = new ReentrantLock(true);
    static final Lock writing = new ReentrantReadWriteLock(true).writeLock();
    static final Semaphore semaphore = new Semaphore(1, true);

    public static void main(String[] args) throws Exception {
        boolean isVirtual = args[0].equals("virtual");
        int turns = Integer.parseInt(args[1]);
        contend("monitor", isVirtual, turns, Locks::monitor);
        contend("reentrant", isVirtual, turns, Locks::reentrant);
        contend("writing", isVirtual, turns, Locks::writing);
        contend("semaphore", isVirtual, turns, Locks::semaphore);
        // A wait, but for no lock.
        new CountDownLatch(1).await(50, TimeUnit.MILLISECONDS);
    }

    private static void contend(String name, boolean isVirtual, int turns, LongSupplier turn) throws Exception {
        AtomicLong waited = new AtomicLong();
        Runnable work = () -> {
            for (int i = 0; i < turns; i++) {
                waited.addAndGet(turn.getAsLong());
            }
        };
        Work.onThreads(4, isVirtual, work);
        System.out.println(name + " " + waited);
    }

    private static long monitor() {
        long start = System.nanoTime();
        synchronized (gate) {
            return hold(start);
        }
    }

    private static long reentrant() {
        return turnAt(reentrant);
    }

    private static long writing() {
        return turnAt(writing);
    }

    private static long turnAt(Lock lock) {
        long start = System.nanoTime();
        lock.lock();
        try {
            return hold(start);
        } finally {
            lock.unlock();
        }
    }

    private static long semaphore() {
        long start = System.nanoTime();
        semaphore.acquireUninterruptibly();
        try {
            return hold(start);
        } finally {
            semaphore.release();
        }
    }

    private static long hold(long waitingSince) {
        long waited = System.nanoTime() - waitingSince;
        try {
            Thread.sleep(2);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        return waited;
    }
}
