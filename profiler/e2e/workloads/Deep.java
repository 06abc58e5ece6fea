/** Does a fixed amount of work at the given depth. */
public class Deep {
    public static void main(String[] args) {
        descend(Integer.parseInt(args[0]));
        System.out.println("reached the bottom");
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            Work.sink = Work.spin(1, 1_000_000);
        }
    }
}
