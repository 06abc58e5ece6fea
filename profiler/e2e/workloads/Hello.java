/** The least that a program can do, and the least that a Java agent can. */
public class Hello {
    public static void premain(String options) {}

    public static void main(String[] args) {
        System.out.println("Hello");
    }
}
