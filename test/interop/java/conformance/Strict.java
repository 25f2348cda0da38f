package conformance;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.junit.jupiter.api.Test;

/** A site that counts vcores, and turns on the checks of virtual memory and of logs. */
class Strict extends Topic {
  Strict() {
    super(Cluster.STRICT);
  }

  @Test
  void oddSizeIsGrantedAsAsked() throws Exception {
    Master master = master();
    Resource asked = Resource.newInstance(1300, 7);
    Container container = master.startPuppet(master.obtain(asked));
    assertThat(container.getResource()).isEqualTo(asked);
    assertThat(master.statusOnNode(container).getCapability()).isEqualTo(asked);
  }

  @Test
  void vcoresAloneAreResized() throws Exception {
    Master master = master();
    Container container = master.startPuppet(master.obtain(Resource.newInstance(200, 1)));
    Container grown = master.resize(container, Resource.newInstance(200, 3));
    master.nm.updateContainerResource(grown);
    master.awaitSizeOnNode(container, Resource.newInstance(200, 3));
    master.resize(grown, Resource.newInstance(200, 2));
    master.awaitSizeOnNode(container, Resource.newInstance(200, 2));
  }

  @Test
  void increaseWaitsForRoom() throws Exception {
    Master master = master();
    Resource overHalfTheNode = Resource.newInstance(20_000, 1);
    Container container = master.startPuppet();
    List<Container> clocks = List.of(master.startPuppet(), master.startPuppet());
    Container blocker = master.obtain(overHalfTheNode);
    master.requestResize(container, overHalfTheNode);
    // Each end takes a heartbeat of the node, in which the increase has its turn.
    for (Container clock : clocks) {
      master.heartbeat();
      puppets.exit(clock.getId(), 0);
      master.awaitEnd(clock);
    }
    assertThat(master.updates).isEmpty();
    assertThat(master.sizeAtRm(container)).isEqualTo(container.getResource());

    master.rm.releaseAssignedContainer(blocker.getId());
    assertThat(master.awaitUpdate().getContainer().getResource()).isEqualTo(overHalfTheNode);
  }

  @Test
  void reservedAddressSpaceEndsTheContainer() throws Exception {
    ContainerStatus end = master().run(Puppets.shell(Memory.RESERVE));
    assertThat(end.getExitStatus()).isEqualTo(ContainerExitStatus.KILLED_EXCEEDED_VMEM);
    assertThat(end.getDiagnostics())
        .contains("beyond the 'VIRTUAL' memory limit")
        .containsPattern(Memory.AMOUNT + " of 420(\\.0)? MB virtual memory used");
  }

  @Test
  void excessLogsEndTheContainer() throws Exception {
    ContainerStatus end =
        master().run(Puppets.shell("head -c 2M /dev/zero ><LOG_DIR>/chatter; sleep 600"));
    assertThat(end.getExitStatus()).isEqualTo(ContainerExitStatus.KILLED_FOR_EXCESS_LOGS);
    assertThat(end.getDiagnostics()).contains("is logging beyond");
  }
}
