package conformance;

/** A JVM for a container to run. It needs no other class of the suite. */
final class Sleeper {
  private Sleeper() {}

  public static void main(String[] args) throws InterruptedException {
    System.out.println("asleep");
    Thread.sleep(600_000);
  }
}
