import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import java.lang.reflect.Method;
import java.util.concurrent.Callable;

/** `cpu|wall|alloc|lock labelled|plain`: spends that under frames whose names differ from one JVM to the next. */
public class Dashboard {
    public static void main(String[] args) throws Exception {
        Method handle = Dashboard.class.getMethod("handle", String.class);
        // After some calls, reflection generates a class.
        for (int call = 0; call < 20; call++) {
            handle.invoke(null, "");
        }
        Callable<Object> request = () -> handle.invoke(null, args[0]);
        Object spent = args[1].equals("plain") ? request.call()
                : Pyroscope.LabelsWrapper.run(new LabelsSet("http-route", "/cart, 2"), request);
        System.out.println(args[0] + " " + spent + "\ndone");
        Work.awaitEndOfInput();
    }

    public static long handle(String work) throws InterruptedException {
        return work.equals("cpu") ? Budget.burn(1200)
                : work.equals("wall") ? Budget.idle(1200)
                : work.equals("alloc") ? Budget.allocate(1024)
                : work.equals("lock") ? Budget.contend(300) : 0;
    }
}
