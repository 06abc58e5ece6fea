<<<<<<< HEAD
/** The least that a program can do. */
public class Hello {
    public static void main(String[] args) {
        System.out.println("Hello");
=======
public class Hello {
    public static void main(String[] args) {
        System.out.println("hello");
>>>>>>> 6e3b8ac (Measure overhead beside async-profiler and Flight Recorder)
    }
}
