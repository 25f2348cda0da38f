package sizes;

import java.nio.file.Files;
import java.nio.file.Path;

/** Uses next to no memory. It makes the file that it is given, and ends once that is deleted. */
public final class Worker {
  private Worker() {}

  public static void main(String[] args) throws Exception {
    Path alive = Files.createFile(Path.of(args[0]));
    while (Files.exists(alive)) {
      Thread.sleep(100);
    }
  }
}
