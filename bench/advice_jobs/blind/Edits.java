import java.util.stream.IntStream;

/** The edit distances of many pairs of sequences, on all cores. */
public class Edits {
    static int distance(int seed) {
        var random = new java.util.SplittableRandom(seed);
        int[] a = random.ints(1000, 0, 4).toArray(), b = random.ints(1000, 0, 4).toArray();
        int[] row = IntStream.rangeClosed(0, b.length).toArray();
        for (int base : a) {
            int diagonal = row[0]++;
            for (int j = 1; j <= b.length; j++) {
                int replaced = diagonal + Math.min(base ^ b[j - 1], 1);
                diagonal = row[j];
                row[j] = Math.min(replaced, Math.min(diagonal, row[j - 1]) + 1);
            }
        }
        return row[b.length];
    }

    public static void main(String[] args) {
        System.out.println(IntStream.range(0, 1700).parallel().map(Edits::distance).average());
    }
}
