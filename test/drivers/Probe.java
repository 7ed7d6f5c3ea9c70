import java.sql.DriverManager;
import java.sql.SQLException;

/** Runs a prepared statement again and again. test/e2e/drivers_test.go has the contract of all probes. */
public final class Probe {
  public static void main(String[] args) throws InterruptedException {
    for (; ; Thread.sleep(200)) {
      try (var connection = DriverManager.getConnection(System.getenv("DATABASE_URL"));
          var query = connection.prepareStatement(System.getenv("QUERY").replace("$1", "?"))) {
        for (query.setString(1, "JDBC"); ; Thread.sleep(200)) {
          try (var answer = query.executeQuery()) {
            answer.next();
            System.out.println("ok " + answer.getString(1));
          }
        }
      } catch (SQLException error) {
        System.out.println("error " + error.getMessage().replace('\n', ' '));
      }
    }
  }
}
