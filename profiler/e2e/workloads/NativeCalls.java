/** Runs one of the native routines of libcalls. Arguments: the routine, {@link Work}'s limit, and the routine's own. */
public class NativeCalls {
    public static void main(String[] args) {
        System.loadLibrary("calls");
        Work.repeat(args[1], () -> outer(args[0], args.length > 2 ? args[2] : ""));
        System.out.println("interrupted " + interruptions());
        System.out.println("burnt " + burntMicros());
    }

    private static void outer(String routine, String argument) {
        run(routine, argument);
    }

    private static void callback() {
        Work.sink = Work.spin(Work.sink, 1_000_000);
    }

    private static native void run(String routine, String argument);

    private static native int interruptions();

    /** The CPU time that short-lived threads have spent working. */
    private static native long burntMicros();
}
