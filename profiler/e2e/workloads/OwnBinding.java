/** Declares two of the API's native methods under its own name, as shaded copies do. Argument: the library. */
public class OwnBinding {
    private native String execute0(String command);

    private native long getSamples();

    public static void main(String[] args) {
        System.load(args[0]);
        OwnBinding profiler = new OwnBinding();
        System.out.print(profiler.execute0("start,interval=1ms"));
        Budget.burn(100);
        System.out.println(profiler.getSamples() > 0 && profiler.execute0("stop,collapsed").contains("Budget.burn"));
    }
}
