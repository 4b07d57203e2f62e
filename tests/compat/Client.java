import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;

/** Usage: Client URL SCENARIO [SQL]... Prints what it sees, for test_jdbc.py to judge. */
public class Client {
    private static final int ROWS = 1000;
    // Past the drivers' prepareThreshold of 5, from which they name a statement and omit its SQL.
    private static final int REPEATS = 7;

    public static void main(String[] arguments) throws Exception {
        List<String> statements = Arrays.asList(arguments).subList(2, arguments.length);
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            switch (arguments[1]) {
                case "rows" -> writeAndRead(connection);
                case "batch" -> batch(connection, statements);
                case "repeat" -> repeat(connection, statements.get(0));
                case "timeout" -> timeOut(connection, statements.get(0));
                default -> throw new IllegalArgumentException(arguments[1]);
            }
        }
    }

    private static void writeAndRead(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        PreparedStatement insert = connection.prepareStatement("insert into t values (?, ?)");
        for (int n = 0; n < ROWS; n++) {
            insert.setInt(1, n);
            insert.setString(2, "row " + n);
            insert.addBatch();
        }
        insert.executeBatch();
        connection.commit();

        Statement select = connection.createStatement();
        select.setFetchSize(64);
        print(select.executeQuery("select b from t order by a"));
    }

    private static void batch(Connection connection, List<String> statements) throws SQLException {
        connection.setAutoCommit(false);
        Statement batch = connection.createStatement();
        for (String sql : statements) {
            batch.addBatch(sql);
        }
        batch.executeBatch();
        connection.commit();
    }

    private static void repeat(Connection connection, String sql) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int n = 0; n < REPEATS; n++) {
            statement.execute();
        }
    }

    private static void timeOut(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);
            statement.execute(sql);
        } catch (SQLException error) {
            System.out.println(error.getSQLState());
        }
        print(connection.createStatement().executeQuery("select 'usable'::text"));
    }

    private static void print(ResultSet rows) throws SQLException {
        while (rows.next()) {
            System.out.println(rows.getString(1));
        }
    }
}
