package conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Changing a container's size. {@link Memory}, {@link Strict} and {@link Timers} have more. */
class Resizes extends Topic {
  private static final Resource MEDIUM = Resource.newInstance(256, 1);
  private static final Resource LARGE = Resource.newInstance(512, 1);

  @Test
  void increaseIsAppliedByTheMaster() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    assertThat(container.getVersion()).isZero();
    master.requestResize(container, Resource.newInstance(400, 1));
    UpdatedContainer update = master.awaitUpdate();
    Container grown = update.getContainer();
    assertThat(update.getUpdateType()).isEqualTo(ContainerUpdateType.INCREASE_RESOURCE);
    assertThat(grown.getId()).isEqualTo(container.getId());
    assertThat(grown.getNodeId()).isEqualTo(container.getNodeId());
    assertThat(grown.getResource()).isEqualTo(LARGE);
    assertThat(grown.getVersion()).isEqualTo(1);
    assertThat(master.sizeAtRm(container)).isEqualTo(LARGE);
    assertThat(usedMemory(master)).isEqualTo(512);
    assertThat(master.statusOnNode(container).getCapability()).isEqualTo(SMALL);

    master.nm.updateContainerResource(grown);
    master.awaitSizeOnNode(container, LARGE);
    assertThat(master.unclaimed).isEmpty();
    puppets.exit(container.getId(), 3);
    assertThat(master.awaitEnd(container).getExitStatus()).isEqualTo(3);
    master.heartbeatUntil("all of it to be given back", () -> usedMemory(master) == 0);
  }

  @Test
  void decreaseReachesTheNodeByItself() throws Exception {
    Master master = master();
    Container container = master.startPuppet(master.obtain(LARGE));
    master.requestResize(container, MEDIUM);
    UpdatedContainer update = master.awaitUpdate();
    assertThat(update.getUpdateType()).isEqualTo(ContainerUpdateType.DECREASE_RESOURCE);
    assertThat(update.getContainer().getResource()).isEqualTo(MEDIUM);
    assertThat(update.getContainer().getVersion()).isEqualTo(1);
    master.awaitSizeOnNode(container, MEDIUM);
    master.heartbeatUntil("the rest to be given back", () -> usedMemory(master) == 256);
    assertThat(puppets.isAlive(container.getId())).isTrue();
  }

  @Test
  void nodeTakesOnlyANewerToken() throws Exception {
    Master master = master();
    Container first = master.resize(master.startPuppet(), MEDIUM);
    Container second = master.resize(first, LARGE);
    assertThat(second.getVersion()).isEqualTo(2);
    master.nm.updateContainerResource(second);
    master.awaitSizeOnNode(second, LARGE);
    for (Container stale : List.of(first, second)) {
      assertThatThrownBy(() -> master.nm.updateContainerResource(stale))
          .isExactlyInstanceOf(YarnException.class)
          .hasMessageContaining("has update version [");
    }
    assertThat(master.statusOnNode(second).getCapability()).isEqualTo(LARGE);
  }

  @Test
  void nodeRefusesToResizeAContainerItNeverHad() throws Exception {
    Master master = master();
    Container unstarted = master.obtain();
    assertThatThrownBy(() -> master.nm.updateContainerResource(unstarted))
        .isInstanceOf(YarnException.class)
        .hasMessageContaining("is not handled by this NodeManager");
  }

  @ParameterizedTest
  @CsvSource({
    "1, 256, 1, INCORRECT_CONTAINER_VERSION_ERROR",
    "0, 4097, 1, RESOURCE_OUTSIDE_ALLOWED_RANGE",
    "0, 256, 5, RESOURCE_OUTSIDE_ALLOWED_RANGE",
    "0, -1, 1, RESOURCE_OUTSIDE_ALLOWED_RANGE"
  })
  void badRequestIsAnsweredWithItsReason(int version, int memory, int vcores, String reason)
      throws Exception {
    RawMaster master = masterWithGrant();
    ContainerId id = master.granted.get(0).getId();
    var request = increase(id, version, Resource.newInstance(memory, vcores));
    UpdateContainerError error = onlyError(master, request);
    assertThat(error.getReason()).isEqualTo(reason);
    assertThat(error.getCurrentContainerVersion()).isZero();
    assertThat(error.getUpdateContainerRequest()).isEqualTo(request);
  }

  @Test
  void unknownContainerIsAnError() throws Exception {
    RawMaster master = rawMaster();
    ContainerId unknown = ContainerId.newContainerId(master.app.attemptId(1), 99);
    UpdateContainerError error = onlyError(master, increase(unknown, 0, MEDIUM));
    assertThat(error.getReason()).isEqualTo("INVALID_CONTAINER_ID");
    assertThat(error.getCurrentContainerVersion()).isEqualTo(-1);
  }

  @Test
  void secondRequestInOneCallIsAnError() throws Exception {
    RawMaster master = masterWithGrant();
    ContainerId id = master.granted.get(0).getId();
    UpdateContainerError error =
        onlyError(master, increase(id, 0, MEDIUM), increase(id, 0, LARGE));
    assertThat(error.getReason()).isEqualTo("UPDATE_OUTSTANDING_ERROR");
    assertThat(error.getUpdateContainerRequest().getCapability()).isEqualTo(LARGE);
  }

  @Test
  void outdatedRequestLearnsTheCurrentVersion() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    master.resize(container, MEDIUM);
    master.requestResize(container, LARGE);
    master.heartbeatUntil("an error", () -> !master.updateErrors.isEmpty());
    UpdateContainerError error = master.updateErrors.get(0);
    assertThat(error.getReason()).isEqualTo("INCORRECT_CONTAINER_VERSION_ERROR");
    assertThat(error.getCurrentContainerVersion()).isEqualTo(1);
    assertThat(master.sizeAtRm(container)).isEqualTo(MEDIUM);
  }

  private RawMaster masterWithGrant() throws Exception {
    RawMaster master = rawMaster();
    master.allocate(RawMaster.ask(1, 1));
    master.awaitGranted(1);
    return master;
  }

  private static UpdateContainerRequest increase(ContainerId id, int version, Resource size) {
    return UpdateContainerRequest.newInstance(
        version, id, ContainerUpdateType.INCREASE_RESOURCE, size, null);
  }

  private static UpdateContainerError onlyError(
      RawMaster master, UpdateContainerRequest... requests) throws Exception {
    AllocateResponse response = master.allocate(r -> r.setUpdateRequests(List.of(requests)));
    assertThat(response.getUpdateErrors()).hasSize(1);
    return response.getUpdateErrors().get(0);
  }

  private static long usedMemory(Master master) throws Exception {
    var usage = master.app.report().getApplicationResourceUsageReport();
    return usage.getUsedResources().getMemorySize();
  }
}
