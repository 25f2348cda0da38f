package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.hadoop.yarn.api.protocolrecords.SignalContainerRequest;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.SignalContainerCommand;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Signals to a running container. */
class Signals extends Topic {
  enum Route {
    CLIENT,
    NODE
  }

  @ParameterizedTest
  @EnumSource
  void threadDumpLeavesAPipelineRunning(Route route) throws Exception {
    Path classes = Files.createDirectory(puppets.dir.resolve("conformance"));
    try (InputStream sleeper = Sleeper.class.getResourceAsStream("Sleeper.class")) {
      Files.copy(sleeper, classes.resolve("Sleeper.class"));
    }
    Path out = Files.createFile(puppets.dir.resolve("out"));
    Files.setPosixFilePermissions(out, PosixFilePermissions.fromString("rw-rw-rw-"));
    String java = System.getProperty("java.home") + "/bin/java -Xmx16m -XX:-UsePerfData";
    Master master = master();
    Container container =
        master.start(
            Puppets.shell(java, "-cp " + puppets.dir, Sleeper.class.getName(), "| cat >" + out));
    await("the JVM to start", () -> Files.readString(out).contains("asleep"));

    signal(route, master, container, SignalContainerCommand.OUTPUT_THREAD_DUMP);
    master.heartbeatUntil(
        "the dump",
        () -> Files.readString(out).contains("Sleeper.main") || !master.completed.isEmpty());
    assertThat(master.completed).isEmpty();
    assertThat(master.statusOnNode(container).getState()).isEqualTo(ContainerState.RUNNING);
  }

  @ParameterizedTest
  @CsvSource({
    "CLIENT, GRACEFUL_SHUTDOWN, true, 143",
    "CLIENT, GRACEFUL_SHUTDOWN, trap 'exit 7' TERM, 7",
    "NODE, GRACEFUL_SHUTDOWN, trap 'exit 0' TERM, 0",
    "CLIENT, FORCEFUL_SHUTDOWN, trap 'exit 7' TERM, 137",
    "NODE, FORCEFUL_SHUTDOWN, true, 137"
  })
  void shutdownLeavesTheProgramsOwnStatus(
      Route route, SignalContainerCommand command, String trap, int status) throws Exception {
    Master master = master();
    // The puppet is the container's first process, so its status is the container's.
    Container container =
        master.startPuppet(Puppets.shell(trap, "; source", puppets.script(), "" + puppets.dir));
    signal(route, master, container, command);
    assertThat(master.awaitEnd(container).getExitStatus()).isEqualTo(status);
  }

  @Test
  void absentContainerIsRefused() throws Exception {
    ContainerId unknown = ContainerId.newContainerId(master().app.attemptId(1), 99);
    assertThatThrownBy(
            () -> client.signalToContainer(unknown, SignalContainerCommand.GRACEFUL_SHUTDOWN))
        .isInstanceOf(YarnException.class)
        .hasMessageContaining("absent container");
  }

  private void signal(
      Route route, Master master, Container container, SignalContainerCommand command)
      throws Exception {
    if (route == Route.CLIENT) {
      client.signalToContainer(container.getId(), command);
    } else {
      master
          .nodeOf(container)
          .signalToContainer(SignalContainerRequest.newInstance(container.getId(), command));
    }
  }
}
