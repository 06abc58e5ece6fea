import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Makes 1000 calls, each of which leaves its carrier for 2 ms. */
public class VirtualCalls {
    public static void main(String[] args) {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 1000; i++) {
                threads.submit(VirtualCalls::pause);
            }
        }
    }

    private static Void pause() throws InterruptedException {
        Thread.sleep(2);
        return null;
    }
}
