import java.util.SplittableRandom;
import java.util.concurrent.ArrayBlockingQueue;

/** Generators simulate particle showers, and the main thread fills a histogram. */
public class Showers {
    static final int EVENTS = 960;

    static double[] simulate(SplittableRandom random) {
        double[] deposits = new double[64];
        for (int i = 0; i < 40000; i++) {
            double depth = -8 * Math.log(1 - random.nextDouble());
            deposits[Math.min((int) depth, 63)] += Math.exp(-depth / 20);
        }
        return deposits;
    }

    public static void main(String[] args) throws InterruptedException {
        int generators = Integer.parseInt(args[0]);
        var queue = new ArrayBlockingQueue<double[]>(32);
        for (int g = 0; g < generators; g++) {
            var random = new SplittableRandom(g);
            new Thread(() -> {
                try {
                    for (int i = 0; i < EVENTS / generators; i++) queue.put(simulate(random));
                } catch (InterruptedException e) {
                    throw new IllegalStateException(e);
                }
            }).start();
        }
        double[] profile = new double[64];
        for (int i = 0; i < EVENTS; i++) {
            double[] deposits = queue.take();
            for (int layer = 0; layer < 64; layer++) profile[layer] += deposits[layer];
        }
        System.out.println(profile[0]);
    }
}
