/** Runs a routine of libneighbours, each time that a line arrives, and prints its result. */
public class Neighbours {
    public static void main(String[] args) throws Exception {
        System.loadLibrary("neighbours");
        System.out.println("ready");
        while (System.in.read() >= 0) {
            int result = args[0].equals("tinyStack") ? tinyStack() : args[0].equals("blockSignals") ? blockSignals() : reportCrashes();
            System.out.println("result " + result);
        }
    }

    private static native int tinyStack();

    private static native int blockSignals();

    private static native int reportCrashes();
}
