package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException;
import org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How containers end, and what the AM then hears from the RM and the node. */
class Containers extends Topic {
  @ParameterizedTest
  @CsvSource({
    "true, 0",
    "exit 42, 42",
    "exit 255, 255",
    "no-such-program, 127",
    "kill -KILL \\$\\$, 137"
  })
  void exitStatusIsReported(String command, int status) throws Exception {
    ContainerStatus end = master().run(Puppets.shell(command));
    assertThat(end.getState()).isEqualTo(ContainerState.COMPLETE);
    assertThat(end.getExitStatus()).isEqualTo(status);
  }

  @Test
  void failureQuotesTheEndOfStderr() throws Exception {
    ContainerStatus end =
        master().run(Puppets.shell("echo out of cheese 2><LOG_DIR>/stderr >&2; exit 1"));
    assertThat(end.getDiagnostics()).contains("out of cheese");
  }

  @Test
  void endIsReportedOnce() throws Exception {
    Master master = master();
    ContainerId first = master.run(Puppets.shell("true")).getContainerId();
    master.completed.clear();
    master.run(Puppets.shell("true"));
    assertThat(master.completed).doesNotContainKey(first);
  }

  @Test
  void nodeReportsStatusUntilTheMasterHasHeard() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    ContainerStatus running = master.statusOnNode(container);
    assertThat(running.getState()).isEqualTo(ContainerState.RUNNING);
    assertThat(running.getExitStatus()).isEqualTo(ContainerExitStatus.INVALID);
    assertThat(running.getCapability()).isEqualTo(SMALL);

    puppets.exit(container.getId(), 9);
    ContainerStatus ended =
        awaitValue(
            "the node to see the end",
            () -> master.statusOnNode(container),
            status -> status.getState() == ContainerState.COMPLETE);
    assertThat(ended.getExitStatus()).isEqualTo(9);
  }

  @Test
  void stopEndsTheContainer() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    master.stop(container);
    assertThat(master.awaitEnd(container).getExitStatus())
        .isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
    puppets.awaitDeath(container.getId());
    assertThat(stop(master, container).getFailedRequests()).as("a second stop").isEmpty();
  }

  @Test
  void stopReachesChildrenThatIgnoreSigterm() throws Exception {
    Master master = master();
    Container container =
        master.startPuppet(Puppets.shell("trap '' TERM;", puppets.command(), "& wait"));
    master.stop(container);
    puppets.awaitDeath(container.getId());
    assertThat(master.awaitEnd(container).getExitStatus())
        .isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
  }

  @Test
  void nodeRefusesCallsAboutAContainerItNeverHad() throws Exception {
    Master master = master();
    Container unstarted = master.obtain();
    assertThatThrownBy(() -> master.statusOnNode(unstarted))
        .isInstanceOf(YarnException.class)
        .hasMessageContaining("is not handled by this NodeManager");
    assertThat(stop(master, unstarted).getFailedRequests()).containsOnlyKeys(unstarted.getId());
  }

  @Test
  void unknownAuxiliaryServiceIsRefused() throws Exception {
    ContainerLaunchContext launch = Puppets.shell("true");
    launch.setServiceData(Map.of("no_such_service", ByteBuffer.allocate(1)));
    Master master = master();
    assertThatThrownBy(() -> master.start(launch)).isInstanceOf(InvalidAuxServiceException.class);
  }

  @Test
  void releaseOfAnUnstartedContainer() throws Exception {
    Master master = master();
    Container container = master.obtain();
    master.rm.releaseAssignedContainer(container.getId());
    assertThat(master.awaitEnd(container).getExitStatus()).isEqualTo(ContainerExitStatus.ABORTED);
    assertThat(master.app.report().getApplicationResourceUsageReport().getNumUsedContainers())
        .isZero();
  }

  @Test
  void releaseOfARunningContainerEndsIt() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    master.rm.releaseAssignedContainer(container.getId());
    assertThat(master.awaitEnd(container).getExitStatus()).isEqualTo(ContainerExitStatus.ABORTED);
    puppets.awaitDeath(container.getId());
  }

  @Test
  void containerStartedAfterItsReleaseIsEnded() throws Exception {
    Master master = master();
    Container container = master.obtain();
    master.rm.releaseAssignedContainer(container.getId());
    master.awaitEnd(container);
    master.nm.startContainer(container, puppets.launch());
    await(
        "the node to end it",
        () -> {
          try {
            return master.statusOnNode(container).getState() == ContainerState.COMPLETE;
          } catch (YarnException forgotten) {
            return true;
          }
        });
  }

  @Test
  void releaseOfAnotherApplicationsContainerIsRefused() throws Exception {
    Master owner = master();
    Container container = owner.startPuppet();
    RawMaster stranger = rawMaster();
    assertThatThrownBy(() -> stranger.allocate(r -> r.setReleaseList(List.of(container.getId()))))
        .isInstanceOf(InvalidContainerReleaseException.class);
    puppets.exit(container.getId(), 4);
    assertThat(owner.awaitEnd(container).getExitStatus()).isEqualTo(4);
  }

  @Test
  void releaseOfAnUnknownContainerIsIgnored() throws Exception {
    RawMaster master = rawMaster();
    ContainerId unknown = ContainerId.newContainerId(master.app.attemptId(1), 99);
    master.allocate(request -> request.setReleaseList(List.of(unknown)));
    master.allocate(RawMaster.ask(1, 1));
    master.awaitGranted(1);
    assertThat(master.completed).isEmpty();
  }

  /** NMClient drops a stop for a container that it does not believe to be running. */
  private StopContainersResponse stop(Master master, Container container) throws Exception {
    return master
        .nodeOf(container)
        .stopContainers(StopContainersRequest.newInstance(List.of(container.getId())));
  }
}
