import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Pattern;

/** The program of `cargo xtask demo`: several kinds of everyday work, for a number of seconds. */
public class Demo {
    private static final Pattern SEPARATOR = Pattern.compile("[ ,]+");
    private static final Random RANDOM = new Random(1);

    public static void main(String[] args) {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        long checksum = 0;
        while (System.nanoTime() - end < 0) {
            checksum += handleRequest();
        }
        System.out.println(checksum);
    }

    static int handleRequest() {
        Map<String, Integer> counts = countWords(writeText());
        return rank(counts).size() + sign(counts.size()).bitCount();
    }

    private static String writeText() {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 2000; i++) {
            text.append(String.format("word%x, ", RANDOM.nextInt(4000)));
        }
        return text.toString();
    }

    private static Map<String, Integer> countWords(String text) {
        Map<String, Integer> counts = new HashMap<>();
        for (String word : SEPARATOR.split(text)) {
            counts.merge(word, 1, Integer::sum);
        }
        return counts;
    }

    private static List<String> rank(Map<String, Integer> counts) {
        List<String> words = new ArrayList<>(counts.keySet());
        Collections.sort(words);
        words.sort((a, b) -> counts.get(b) - counts.get(a));
        return words;
    }

    private static BigInteger sign(int message) {
        BigInteger modulus = BigInteger.ONE.shiftLeft(1024).subtract(BigInteger.valueOf(105));
        return BigInteger.valueOf(message).modPow(new BigInteger(1024, RANDOM), modulus);
    }
}
