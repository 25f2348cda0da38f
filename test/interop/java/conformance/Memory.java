package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.junit.jupiter.api.Test;

/** The limit on physical memory. {@link Strict} has the one on virtual memory. */
class Memory extends Topic {
  /** How Spark's YarnAllocator expects a number of bytes to be written. */
  static final String AMOUNT = "[0-9.]+ [KMG]B";

  /** Maps a buffer of 1 GB, and waits for ever for something to put in it. */
  static final String RESERVE = "sleep 600 | dd bs=1G";

  /** Fills a buffer of 200 MB, and holds it for as long as the command after it reads no more. */
  private static final String FILL = "dd if=/dev/zero bs=200M count=1 iflag=fullblock |";

  private static final String HOG = FILL + " sleep 600";

  @Test
  void containerOverItsLimitIsEnded() throws Exception {
    Master master = master();
    Container container = master.obtain();
    container.setResource(Resource.newInstance(1300, 7)); // only the token counts
    Path gate = puppets.dir.resolve("gate");
    String waitAtGate = "until [ -e " + gate + " ]; do sleep 0.2; done;";
    master.startPuppet(container, Puppets.shell(puppets.command(), "&", waitAtGate, HOG));
    Files.createFile(gate);
    ContainerStatus end = master.awaitEnd(container);
    assertOverLimit(end, 128);
    assertThat(end.getDiagnostics()).contains("Dump of the process-tree", "dd if=/dev/zero");
    puppets.awaitDeath(container.getId());
  }

  @Test
  void masterOverItsLimitFailsItsApplication() throws Exception {
    App app = submit(context -> context.setAMContainerSpec(Puppets.shell(HOG)));
    assertThat(app.awaitState(YarnApplicationState.FAILED).getDiagnostics())
        .contains("exitCode: -104", "physical memory used");
  }

  @Test
  void reservedAddressSpaceDoesNotCount() throws Exception {
    Master master = master();
    Container container =
        master.startPuppet(Puppets.shell(RESERVE, "& exec", puppets.command()));
    letNodeCheck(master, container);
    puppets.exit(container.getId(), 5);
    assertThat(master.awaitEnd(container).getExitStatus()).isEqualTo(5);
  }

  @Test
  void limitFollowsAResize() throws Exception {
    Master master = master();
    Path filled = puppets.dir.resolve("filled");
    Container container =
        master.startPuppet(
            Puppets.shell(
                puppets.command(), ";", FILL, "{ head -c 1 >" + filled + "; sleep 600; }"));
    Container grown = master.resize(container, Resource.newInstance(384, 1));
    master.nm.updateContainerResource(grown);
    master.awaitSizeOnNode(container, grown.getResource());
    puppets.exit(container.getId(), 0);
    await("the buffer to fill", () -> Files.exists(filled) && Files.size(filled) > 0);
    letNodeCheck(master, container);
    assertThat(master.completed).doesNotContainKey(container.getId());

    master.resize(grown, SMALL);
    assertOverLimit(master.awaitEnd(container), 128);
  }

  /** Returns once the container's node has caught a newer one, and so has looked at this too. */
  private static void letNodeCheck(Master master, Container container) throws Exception {
    Container witness = master.obtainOn(container.getNodeId());
    master.nm.startContainer(witness, Puppets.shell(HOG));
    assertOverLimit(master.awaitEnd(witness), 128);
  }

  private static void assertOverLimit(ContainerStatus end, int limit) {
    assertThat(end.getExitStatus())
        .as(end.getDiagnostics())
        .isEqualTo(ContainerExitStatus.KILLED_EXCEEDED_PMEM);
    assertThat(end.getDiagnostics())
        .contains("beyond the 'PHYSICAL' memory limit")
        .containsPattern(AMOUNT + " of " + limit + " MB physical memory used");
  }
}
