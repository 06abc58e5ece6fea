/** Runs the routine of libevents that the argument names, and prints its result. */
public class NativeEvents {
    public static void main(String[] args) {
        System.loadLibrary("events");
        switch (args[0]) {
            case "leak":
                System.out.println("leaked " + leak());
                break;
            case "contend":
                System.out.println("waited " + contend());
                break;
            default:
                Work.repeat("stdin", NativeEvents::phases);
        }
    }

    private static native long leak();

    private static native long contend();

    private static native void phases();
}
