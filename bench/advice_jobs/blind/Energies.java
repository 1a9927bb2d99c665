import java.util.HashMap;
import java.util.Map;

/** Two threads share a cache of energies, and may compute a missing one inside its lock. */
public class Energies {
    static final Map<Integer, Double> cache = new HashMap<>();

    static double compute(int conformer) {
        double energy = 0;
        for (int i = 1; i < 9000; i++) energy += Math.cos(conformer * 1e-3 + i) / i;
        return energy;
    }

    static synchronized double computeInside(int conformer) {
        return cache.computeIfAbsent(conformer, Energies::compute);
    }

    static double computeOutside(int conformer) {
        synchronized (cache) {
            if (cache.containsKey(conformer)) return cache.get(conformer);
        }
        double energy = compute(conformer);
        synchronized (cache) {
            cache.put(conformer, energy);
        }
        return energy;
    }

    public static void main(String[] args) {
        boolean inside = args[0].equals("inside");
        for (int t = 0; t < 2; t++) {
            int first = t;
            new Thread(() -> {
                double lowest = 0;
                for (int c = first; c < 8000; c += 2)
                    lowest = Math.min(lowest, inside ? computeInside(c) : computeOutside(c));
                System.out.println(lowest);
            }).start();
        }
    }
}
