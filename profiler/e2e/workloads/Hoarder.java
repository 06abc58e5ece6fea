/** Loads a library that leaks as it is loaded. */
public class Hoarder {
    public static void main(String[] args) {
        System.loadLibrary("hoarder");
    }
}
