import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Four stages of the JDK's own code, for so many milliseconds of CPU. The second argument multiplies the work of one. */
public class Pipeline {
    private static final Pattern ORDER = Pattern.compile("(\\w+)-(\\d+)/(\\w+)");

    public static void main(String[] args) {
        int factor = Integer.parseInt(args[1]);
        Work.repeat(args[0], () -> {
            List<String> orders = format();
            for (int i = 0; i < factor; i++) {
                validate(orders);
            }
            group(orders);
            sort(orders);
        });
    }

    static List<String> format() {
        List<String> orders = new ArrayList<>();
        for (int i = 0; i < 2000; i++) {
            orders.add(String.format("item-%d/shop%d", i * 7919 % 2003, i % 17));
        }
        return orders;
    }

    static void validate(List<String> orders) {
        for (String order : orders) {
            Work.sink += ORDER.matcher(order).matches() ? 1 : 0;
        }
    }

    static void group(List<String> orders) {
        Map<String, Integer> counts = new HashMap<>();
        for (String order : orders) {
            counts.merge(order.substring(order.indexOf('/')), 1, Integer::sum);
        }
        Work.sink += counts.size();
    }

    static void sort(List<String> orders) {
        Collections.sort(orders);
    }
}
