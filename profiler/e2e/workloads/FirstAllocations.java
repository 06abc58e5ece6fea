/** Makes a thousand objects, and nothing else. */
public class FirstAllocations {
    static volatile Object latest;

    public static void main(String[] args) {
        for (int i = 0; i < 1000; i++) {
            latest = new FirstAllocations();
        }
    }
}
