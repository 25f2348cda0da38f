package conformance;

import static conformance.Await.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;

/**
 * Container processes that do as a case says. A puppet shows its pid, environment and credentials
 * in a directory, then waits to be told how to exit. An AM puppet's credentials let the case play
 * that AM, so no case pays for a JVM.
 */
final class Puppets {
  private static final String SCRIPT =
      """
      me=$1/$CONTAINER_ID
      (umask 0; cat "$HADOOP_TOKEN_FILE_LOCATION" >"$me.tokens"; env -0 >"$me.env")
      echo -n $$ >"$me.tmp" && mv "$me.tmp" "$me.pid"
      until [ -e "$me.exit" ]; do sleep 0.2; done
      exit "$(<"$me.exit")"
      """;

  /** Every user may write here, since containers need not run as the suite does. */
  final Path dir;

  Puppets() throws IOException {
    dir = Files.createTempDirectory(Path.of(System.getProperty("conformance.scratch")), "case");
    Files.setPosixFilePermissions(dir, PosixFilePermissions.fromString("rwxrwxrwx"));
    Files.writeString(dir.resolve("puppet.sh"), SCRIPT);
  }

  String script() {
    return dir.resolve("puppet.sh").toString();
  }

  String command() {
    return "bash " + script() + " " + dir;
  }

  ContainerLaunchContext launch() {
    return shell("exec " + command());
  }

  static ContainerLaunchContext shell(String... commands) {
    return ContainerLaunchContext.newInstance(
        Map.of(), Map.of(), List.of(commands), Map.of(), null, Map.of());
  }

  boolean hasStarted(ContainerId id) {
    return Files.exists(file(id, "pid"));
  }

  /** Waits until the puppet runs, and returns its pid. */
  long awaitStart(ContainerId id) throws Exception {
    await(id + " to start", () -> hasStarted(id));
    return Long.parseLong(Files.readString(file(id, "pid")));
  }

  boolean isAlive(ContainerId id) throws Exception {
    return ProcessHandle.of(awaitStart(id)).isPresent();
  }

  void awaitDeath(ContainerId id) throws Exception {
    await("the process of " + id + " to end", () -> !isAlive(id));
  }

  void exit(ContainerId id, int status) throws Exception {
    awaitStart(id);
    Files.move(Files.writeString(file(id, "order"), Integer.toString(status)), file(id, "exit"));
  }

  Map<String, String> environment(ContainerId id) throws Exception {
    awaitStart(id);
    return Stream.of(Files.readString(file(id, "env")).split("\0"))
        .map(variable -> variable.split("=", 2))
        .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
  }

  Credentials credentials(ContainerId id) throws Exception {
    awaitStart(id);
    return Credentials.readTokenStorageFile(file(id, "tokens").toFile(), new Configuration(false));
  }

  private Path file(ContainerId id, String suffix) {
    return dir.resolve(id + "." + suffix);
  }
}
