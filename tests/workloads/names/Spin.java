/** Its method is compiled, and is named only by the perf map that the JVM writes as it exits. */
public class Spin {
    static volatile long spun;

    static void churn(int rounds) {
        for (int i = 0; i < rounds; i++) spun += i;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 300; i++) churn(100000);
    }
}
