package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Objects;
import org.apache.hadoop.security.token.SecretManager.InvalidToken;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;

/** Expiry and key rolls. These cases mostly wait, so they start first. */
@Order(1)
class Timers extends Topic {
  Timers() {
    super(Cluster.HURRIED);
  }

  @Test
  void unusedGrantExpiresWithItsToken() throws Exception {
    Master master = master();
    Container used = master.startPuppet();
    Container unused = master.obtain();
    assertThat(master.awaitEnd(unused).getExitStatus()).isEqualTo(ContainerExitStatus.ABORTED);
    assertThatThrownBy(() -> master.nm.startContainer(unused, puppets.launch()))
        .isExactlyInstanceOf(YarnException.class)
        .hasMessageContaining("token is expired");
    assertThat(master.completed).doesNotContainKey(used.getId());
  }

  @Test
  void increaseThatIsNeverAppliedIsRolledBack() throws Exception {
    Master master = master();
    Resource large = Resource.newInstance(2048, 1);
    Container applied = master.resize(master.startPuppet(), large);
    master.nm.updateContainerResource(applied);
    Container original = master.startPuppet();
    Container unapplied = master.resize(original, large);

    UpdatedContainer rollback = master.awaitUpdate();
    assertThat(rollback.getUpdateType()).isEqualTo(ContainerUpdateType.DECREASE_RESOURCE);
    assertThat(rollback.getContainer().getId()).isEqualTo(original.getId());
    assertThat(rollback.getContainer().getResource()).isEqualTo(original.getResource());
    assertThat(rollback.getContainer().getVersion()).isEqualTo(2);
    assertThat(master.sizeAtRm(original)).isEqualTo(original.getResource());
    Tokens.assertUpdateIsRefused(master, unapplied, unapplied.getContainerToken());
    assertThat(master.statusOnNode(original).getCapability()).isEqualTo(original.getResource());
    assertThat(master.sizeAtRm(applied)).isEqualTo(large);
    assertThat(master.completed).isEmpty();
  }

  @Test
  void silentMasterLosesItsAttempt() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    ContainerId am = app.amContainer(1);
    Container worker = app.master(1).startPuppet();
    app.awaitLaunch(2);
    assertThat(app.attemptReport(1).getYarnApplicationAttemptState())
        .isEqualTo(YarnApplicationAttemptState.FAILED);
    puppets.awaitDeath(am);
    puppets.awaitDeath(worker.getId());

    // The second never registers.
    assertThat(app.awaitState(YarnApplicationState.FAILED).getDiagnostics()).contains("timed out");
    assertThat(app.attempts()).hasSize(2);
  }

  @Test
  void silentUnmanagedMasterFailsItsApplication() throws Exception {
    assertThat(master().app.awaitState(YarnApplicationState.FAILED).getDiagnostics())
        .contains("timed out");
  }

  @Test
  void masterThatLingersAfterUnregisteringIsEnded() throws Exception {
    App app = submit();
    ContainerId am = app.amContainer(1);
    app.master(1).unregister(FinalApplicationStatus.SUCCEEDED, "");
    puppets.awaitDeath(am);
    assertThat(app.awaitState(YarnApplicationState.FINISHED).getFinalApplicationStatus())
        .isEqualTo(FinalApplicationStatus.SUCCEEDED);
  }

  @Test
  void masterLivesThroughKeyRolls() throws Exception {
    App app = submitUnmanaged();
    Token firstAmrmToken = app.amrmToken(1);
    Master master = app.master(1);
    Container elder = master.startPuppet();
    NodeId node = elder.getNodeId();
    Token firstNmToken = master.nmToken(node);

    Token nextAmrmToken =
        awaitValue("a new AMRM token", () -> master.heartbeat().getAMRMToken(), Objects::nonNull);
    master.heartbeatUntil("the old AMRM key to be dropped", () -> !connects(app, firstAmrmToken));
    assertThat(connects(app, nextAmrmToken)).isTrue();

    // A new NM token comes only with a grant.
    await(
        "a new NM token",
        () -> {
          master.rm.releaseAssignedContainer(master.obtain().getId());
          return !master.nmToken(node).equals(firstNmToken);
        });
    assertThat(master.run(Puppets.shell("true")).getExitStatus()).isZero();
    master.stop(elder);
    assertThat(master.awaitEnd(elder).getExitStatus())
        .isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
  }

  /** Tries a token on a new connection, with a call that changes nothing. */
  private boolean connects(App app, Token amrmToken) throws Exception {
    try {
      new RawMaster(app, cluster, amrmToken).register();
      throw new AssertionError("registered twice");
    } catch (InvalidApplicationMasterRequestException alreadyRegistered) {
      return true;
    } catch (InvalidToken refused) {
      return false;
    }
  }
}
