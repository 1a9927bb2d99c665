/** Two threads take two locks in opposite orders. */
public class Transfer {
    long balance;

    static void move(Transfer from, Transfer to) {
        while (true)
            synchronized (from) {
                synchronized (to) {
                    from.balance--;
                    to.balance++;
                }
            }
    }

    public static void main(String[] arguments) {
        Transfer first = new Transfer(), second = new Transfer();
        new Thread(() -> move(first, second)).start();
        move(second, first);
    }
}
