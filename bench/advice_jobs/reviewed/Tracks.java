import java.util.Random;

/** Moves drifting buoys, keeping the latest position of each. */
public class Tracks {
    record Position(double x, double y, double depth) {}

    public static void main(String[] args) {
        Position[] buoys = new Position[1_500_000];
        Random random = new Random(1);
        for (int i = 0; i < buoys.length; i++)
            buoys[i] = new Position(random.nextDouble(), random.nextDouble(), 0);
        for (int step = 0; step < 10; step++)
            for (int i = 0; i < buoys.length; i++) {
                Position p = buoys[i];
                buoys[i] = new Position(p.x - 0.01 * p.y, p.y + 0.01 * p.x, p.depth + 0.1);
            }
        System.out.println(buoys[0]);
    }
}
