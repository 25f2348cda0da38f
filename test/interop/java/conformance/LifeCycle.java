package conformance;

import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.security.token.SecretManager.InvalidToken;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptReport;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.junit.jupiter.api.Test;

/** An application's way from submission to its end, as its reports show it. */
class LifeCycle extends Topic {
  @Test
  void managedApplicationRunsToSuccess() throws Exception {
    long before = System.currentTimeMillis();
    App app = submit();
    ContainerId am = app.amContainer(1);
    ApplicationReport accepted = app.report();
    assertThat(accepted.getYarnApplicationState()).isEqualTo(YarnApplicationState.ACCEPTED);
    assertThat(accepted.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.UNDEFINED);
    assertThat(accepted.getHost()).isEqualTo("N/A");
    assertThat(accepted.getRpcPort()).isEqualTo(-1);
    assertThat(accepted.getFinishTime()).isZero();
    assertThat(accepted.getAMRMToken()).isNull();

    Master master = app.master(1);
    ApplicationReport running = app.awaitState(YarnApplicationState.RUNNING);
    assertThat(running.getHost()).isEqualTo(Master.HOST);
    assertThat(running.getRpcPort()).isEqualTo(Master.RPC_PORT);
    assertThat(running.getOriginalTrackingUrl()).isEqualTo(Master.TRACKING_URL);
    assertThat(running.getCurrentApplicationAttemptId()).isEqualTo(app.attemptId(1));

    master.progress = 0.25f;
    master.heartbeatUntil("progress", () -> app.report().getProgress() == 0.25f);
    assertThat(master.run(Puppets.shell("true")).getExitStatus()).isZero();

    master.unregister(FinalApplicationStatus.SUCCEEDED, "all done");
    puppets.exit(am, 0);
    ApplicationReport finished = app.awaitState(YarnApplicationState.FINISHED);
    assertThat(finished.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.SUCCEEDED);
    assertThat(finished.getDiagnostics()).contains("all done");
    assertThat(finished.getProgress()).isEqualTo(1);
    assertThat(
            List.of(
                before,
                finished.getStartTime(),
                finished.getLaunchTime(),
                finished.getFinishTime()))
        .isSorted();
    awaitValue(
        "the attempt to finish",
        () -> app.attemptReport(1).getYarnApplicationAttemptState(),
        YarnApplicationAttemptState.FINISHED::equals);
  }

  @Test
  void unmanagedApplicationRunsToSuccess() throws Exception {
    App app = submitUnmanaged();
    assertThat(app.awaitLaunch(1).getAMContainerId()).isNull();
    assertThat(app.report().isUnmanagedApp()).isTrue();
    assertThat(client.getAMRMToken(app.id).decodeIdentifier().getApplicationAttemptId())
        .isEqualTo(app.attemptId(1));

    Master master = app.master(1);
    app.awaitState(YarnApplicationState.RUNNING);
    assertThat(master.run(Puppets.shell("true")).getExitStatus()).isZero();
    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    assertThat(app.awaitState(YarnApplicationState.FINISHED).getFinalApplicationStatus())
        .isEqualTo(FinalApplicationStatus.SUCCEEDED);
  }

  @Test
  void registrationTellsTheLimitsAndTheQueue() throws Exception {
    RegisterApplicationMasterResponse registration = master().registration;
    assertThat(registration.getMaximumResourceCapability())
        .isEqualTo(Resource.newInstance(4096, 4));
    assertThat(registration.getQueue()).isEqualTo("root.default");
    assertThat(registration.getContainersFromPreviousAttempts()).isEmpty();
  }

  /** Flink stops its containers after it unregisters. */
  @Test
  void unregisteredMasterMayStillTidyUp() throws Exception {
    App app = submit();
    ContainerId am = app.amContainer(1);
    Master master = app.master(1);
    Container worker = master.startPuppet();
    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    app.awaitState(YarnApplicationState.FINISHED);

    master.stop(worker);
    puppets.awaitDeath(worker.getId());
    assertThat(puppets.isAlive(am)).isTrue();
    puppets.exit(am, 0);
  }

  @Test
  void exitStatusAfterUnregisteringChangesNothing() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    ContainerId am = app.amContainer(1);
    Master master = app.master(1);
    Container leftOver = master.startPuppet();
    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    puppets.exit(am, 9);

    puppets.awaitDeath(leftOver.getId());
    assertThat(app.awaitState(YarnApplicationState.FINISHED).getFinalApplicationStatus())
        .isEqualTo(FinalApplicationStatus.SUCCEEDED);
    assertThat(app.attempts()).hasSize(1);
  }

  @Test
  void killEndsEveryProcess() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    ContainerId am = app.amContainer(1);
    Container worker = app.master(1).startPuppet();

    client.killApplication(app.id, "no longer needed");
    ApplicationReport report = app.report();
    assertThat(report.getYarnApplicationState()).isEqualTo(YarnApplicationState.KILLED);
    assertThat(report.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.KILLED);
    assertThat(report.getDiagnostics()).contains("killed by user alice", "no longer needed");
    assertThat(app.attempts())
        .extracting(ApplicationAttemptReport::getYarnApplicationAttemptState)
        .containsExactly(YarnApplicationAttemptState.KILLED);
    puppets.awaitDeath(am);
    puppets.awaitDeath(worker.getId());
  }

  @Test
  void killBeforeRegistration() throws Exception {
    App app = submit();
    ContainerId am = app.amContainer(1);
    puppets.awaitStart(am);
    app.kill();
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.KILLED);
    puppets.awaitDeath(am);
  }

  @Test
  void killWhileTheMasterWaitsForAPlace() throws Exception {
    ResourceRequest nowhere = RawMaster.ask(0, 1);
    nowhere.setRelaxLocality(false);
    App app =
        submit(
            context -> context.setAMContainerResourceRequests(new ArrayList<>(List.of(nowhere))));
    letEveryNodeBeOffered();
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.ACCEPTED);
    assertThat(app.attemptReport(1).getYarnApplicationAttemptState())
        .isEqualTo(YarnApplicationAttemptState.SCHEDULED);
    app.kill();
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.KILLED);
  }

  @Test
  void killAfterTheEndChangesNothing() throws Exception {
    Master master = master();
    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    master.app.awaitState(YarnApplicationState.FINISHED);
    master.app.kill();
    assertThat(master.app.report().getFinalApplicationStatus())
        .isEqualTo(FinalApplicationStatus.SUCCEEDED);
  }

  /**
   * On this exception an AM shuts down. A new connection is refused earlier: see {@link Tokens}.
   */
  @Test
  void masterOfAKilledApplicationIsToldToStop() throws Exception {
    RawMaster master = rawMaster();
    master.app.kill();
    master.app.awaitState(YarnApplicationState.KILLED);
    assertThatThrownBy(master::allocate)
        .isInstanceOfAny(ApplicationAttemptNotFoundException.class, InvalidToken.class);
  }
}
