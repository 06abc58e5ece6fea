import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;

/**
 * As many clients of an H2 database in memory as its argument says.
 * For each byte of input, prints their transactions and the CPU time so far.
 */
public class Database {
    static final String ADDRESS = "jdbc:h2:mem:shop;DB_CLOSE_DELAY=-1";
    static final int ROWS = 20_000;
    static final AtomicLong transactions = new AtomicLong();

    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection(ADDRESS)) {
            connection.createStatement().execute(
                "create table item(id int primary key, stock int, name varchar) as select x, 0, 'item ' || x from system_range(0, " + ROWS + ")");
        }
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Thread client = new Thread(Database::serve);
            client.setDaemon(true);
            client.start();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(transactions.get() + " " + Costs.cpuNanos());
        }
    }

    private static void serve() {
        try (Connection connection = DriverManager.getConnection(ADDRESS)) {
            PreparedStatement update = connection.prepareStatement("update item set stock = stock + 1 where id = ?");
            PreparedStatement query = connection.prepareStatement("select sum(stock), max(name) from item where id between ? and ?");
            for (Random random = new Random(); ; transactions.incrementAndGet()) {
                int id = random.nextInt(ROWS);
                update.setInt(1, id);
                update.executeUpdate();
                query.setInt(1, id);
                query.setInt(2, id + 100);
                try (ResultSet rows = query.executeQuery()) {
                    Work.sink += rows.next() ? rows.getLong(1) : 0;
                }
            }
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }
}
