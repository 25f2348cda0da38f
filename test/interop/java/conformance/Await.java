package conformance;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Predicate;

/** Waits on conditions. The limit is sized for two busy cores; a passing case never reaches it. */
final class Await {
  private static final Duration PATIENCE = Duration.ofSeconds(90);

  private Await() {}

  static void await(String what, Callable<Boolean> done) throws Exception {
    awaitValue(what, done, Boolean::booleanValue);
  }

  /** Polls until the value is acceptable, and returns it. */
  static <T> T awaitValue(String what, Callable<T> poll, Predicate<T> acceptable) throws Exception {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (true) {
      T value = poll.call();
      if (acceptable.test(value)) {
        return value;
      }
      if (System.nanoTime() - deadline > 0) {
        throw new AssertionError("gave up waiting for " + what + "; last saw " + value);
      }
      Thread.sleep(100);
    }
  }
}
