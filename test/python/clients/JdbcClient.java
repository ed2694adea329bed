// Does what a BI tool does through JDBC, and prints one "name=value" line for each finding.
import java.sql.*;
import java.util.*;

public class JdbcClient {
  static List<String> column(ResultSet rows, String name) throws SQLException {
    List<String> values = new ArrayList<>();
    while (rows.next()) values.add(rows.getString(name));
    return values;
  }

  public static void main(String[] arguments) throws Exception {
    try (Connection db = DriverManager.getConnection(arguments[0])) {
      DatabaseMetaData catalog = db.getMetaData();
      String[] kinds = {"TABLE", "FOREIGN TABLE"};
      System.out.println("tables=" + column(catalog.getTables(null, "public", "%", kinds), "TABLE_NAME"));
      System.out.println("types=" + column(catalog.getColumns(null, "public", "sales", "%"), "TYPE_NAME"));

      db.setAutoCommit(false);
      db.setReadOnly(true);
      // The driver prepares on the server, and turns to binary transfer, from the fifth run on.
      PreparedStatement total = db.prepareStatement(
          "SELECT sum(amount) AS total FROM sales WHERE city = ? AND day >= ? AND amount < ?");
      List<String> totals = new ArrayList<>();
      for (int i = 0; i < 12; i++) {
        total.setString(1, "city " + i % 4);
        total.setObject(2, java.time.LocalDate.of(2025, 1, 1 + i));
        total.setBigDecimal(3, new java.math.BigDecimal("9000.5"));
        totals.addAll(column(total.executeQuery(), "total"));
      }
      System.out.println("totals=" + totals);
      System.out.println("prepared=" + column(db.createStatement().executeQuery(
          "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'SELECT sum%'"), "count"));

      Statement all = db.createStatement();
      all.setFetchSize(100);
      System.out.println("fetched=" + new HashSet<>(column(all.executeQuery("SELECT id FROM attached WHERE id % 2 = 0"), "id")).size());
      db.commit();
    }
  }
}
