import java.util.HashMap;
import java.util.Map;

/** Replaces the entries of a large table again and again. */
public class Sessions {
    record Session(long started, long[] counters) {}

    public static void main(String[] arguments) {
        Map<Integer, Session> table = new HashMap<>();
        for (long event = 0; event < Long.parseLong(arguments[0]); event++)
            table.put((int) (event % 500_000), new Session(event, new long[8]));
        System.out.println(table.size());
    }
}
