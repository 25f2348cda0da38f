package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptReport;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Which endings of an AM earn another attempt, and what that attempt inherits. */
class Retries extends Topic {
  @Test
  void secondAttemptSucceeds() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    Container orphan = app.master(1).startPuppet();
    app.exitAm(1, 3);

    ContainerId secondAm = app.amContainer(2);
    assertThat(secondAm).isEqualTo(ContainerId.newContainerId(app.attemptId(2), 1));
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.ACCEPTED);
    ApplicationAttemptReport first = app.attemptReport(1);
    assertThat(first.getYarnApplicationAttemptState())
        .isEqualTo(YarnApplicationAttemptState.FAILED);
    assertThat(first.getDiagnostics()).contains("exitCode: 3");
    assertThat(first.getFinishTime()).isPositive();
    puppets.awaitDeath(orphan.getId());

    Master second = app.master(2);
    assertThat(second.registration.getContainersFromPreviousAttempts()).isEmpty();
    second.unregister(FinalApplicationStatus.SUCCEEDED, "");
    puppets.exit(secondAm, 0);
    assertThat(app.awaitState(YarnApplicationState.FINISHED).getFinalApplicationStatus())
        .isEqualTo(FinalApplicationStatus.SUCCEEDED);
  }

  /** The cluster allows three, which is also what 0 stands for. */
  @ParameterizedTest
  @CsvSource({"1, 1", "2, 2", "0, 3", "9, 3"})
  void attemptsRunOut(int asked, int given) throws Exception {
    App app =
        submit(
            context -> {
              context.setMaxAppAttempts(asked);
              context.setAMContainerSpec(Puppets.shell("exit 7"));
            });
    ApplicationReport report = app.awaitState(YarnApplicationState.FAILED);
    assertThat(report.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.FAILED);
    assertThat(report.getDiagnostics()).contains("failed " + given + " times", "exitCode: 7");
    assertThat(app.attempts())
        .extracting(attempt -> attempt.getApplicationAttemptId().getAttemptId())
        .containsExactlyElementsOf(IntStream.rangeClosed(1, given).boxed().toList());
  }

  @Test
  void exitZeroWithoutUnregisteringIsAFailure() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    app.master(1);
    app.exitAm(1, 0);
    app.exitAm(2, 0);
    assertThat(app.awaitState(YarnApplicationState.FAILED).getDiagnostics())
        .contains("exitCode: 0");
  }

  @Test
  void unregisteringAsFailedIsFinal() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    ContainerId am = app.amContainer(1);
    app.master(1).unregister(FinalApplicationStatus.FAILED, "bad input");
    puppets.exit(am, 1);
    awaitValue(
        "the attempt to finish",
        () -> app.attemptReport(1).getYarnApplicationAttemptState(),
        YarnApplicationAttemptState.FINISHED::equals);

    ApplicationReport report = app.awaitState(YarnApplicationState.FINISHED);
    assertThat(report.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.FAILED);
    assertThat(report.getDiagnostics()).contains("bad input");
    assertThat(app.attempts()).hasSize(1);
  }

  @Test
  void failuresOlderThanTheWindowAreForgotten() throws Exception {
    long window = 1000;
    App app = submitWithWindow(2, window);
    app.exitAm(1, 1);
    app.awaitLaunch(2);
    long forgotten = app.attemptReport(1).getFinishTime() + window;
    await("the window to pass", () -> System.currentTimeMillis() > forgotten);
    app.exitAm(2, 1);
    app.awaitLaunch(3);
  }

  @Test
  void failuresInsideTheWindowCount() throws Exception {
    App app = submitWithWindow(2, Duration.ofHours(1).toMillis());
    app.exitAm(1, 1);
    app.exitAm(2, 1);
    app.awaitState(YarnApplicationState.FAILED);
    assertThat(app.attempts()).hasSize(2);
  }

  @Test
  void attemptFailedByAUserCounts() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    ContainerId firstAm = app.amContainer(1);
    app.master(1);
    app.awaitState(YarnApplicationState.RUNNING);
    client.failApplicationAttempt(app.attemptId(1));
    app.awaitLaunch(2);
    puppets.awaitDeath(firstAm);
    assertThat(app.attemptReport(1).getYarnApplicationAttemptState())
        .isEqualTo(YarnApplicationAttemptState.FAILED);

    client.failApplicationAttempt(app.attemptId(2));
    app.awaitState(YarnApplicationState.FAILED);
    assertThat(app.attempts()).hasSize(2);
  }

  @Test
  void unmanagedMasterGetsNoSecondAttempt() throws Exception {
    App app =
        submit(
            context -> {
              context.setUnmanagedAM(true);
              context.setMaxAppAttempts(2);
            });
    app.awaitLaunch(1);
    client.failApplicationAttempt(app.attemptId(1));
    app.awaitState(YarnApplicationState.FAILED);
    assertThat(app.attempts()).hasSize(1);
  }

  @Test
  void keptContainersPassToTheNextAttempt() throws Exception {
    App app = submitKeepingContainers();
    Master first = app.master(1);
    Container stopped = first.startPuppet();
    Container exiting = first.startPuppet();
    Container unstarted = first.obtain();
    letEveryNodeBeOffered(); // by now the nodes have reported what runs
    app.exitAm(1, 1);

    Master second = app.master(2);
    assertThat(second.registration.getContainersFromPreviousAttempts())
        .extracting(Container::getId)
        .doesNotContain(unstarted.getId())
        .containsExactlyInAnyOrder(stopped.getId(), exiting.getId());
    assertThat(second.registration.getNMTokensFromPreviousAttempts())
        .extracting(NMToken::getNodeId)
        .contains(stopped.getNodeId(), exiting.getNodeId());

    puppets.exit(exiting.getId(), 5);
    assertThat(second.awaitEnd(exiting).getExitStatus()).isEqualTo(5);
    StopContainersResponse stop =
        second
            .nodeOf(stopped)
            .stopContainers(StopContainersRequest.newInstance(List.of(stopped.getId())));
    assertThat(stop.getFailedRequests()).isEmpty();
    assertThat(second.awaitEnd(stopped).getExitStatus())
        .isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
  }

  @Test
  void keptContainerThatEndsBetweenMastersIsReported() throws Exception {
    App app = submitKeepingContainers();
    Container worker = app.master(1).startPuppet();
    letEveryNodeBeOffered();
    app.exitAm(1, 1);
    app.awaitLaunch(2);
    puppets.exit(worker.getId(), 6);
    puppets.awaitDeath(worker.getId());
    assertThat(app.master(2).awaitEnd(worker).getExitStatus()).isEqualTo(6);
  }

  @Test
  void keptContainersEndWithTheLastAttempt() throws Exception {
    App app = submitKeepingContainers();
    Container worker = app.master(1).startPuppet();
    letEveryNodeBeOffered();
    app.exitAm(1, 1);
    app.awaitLaunch(2);
    assertThat(puppets.isAlive(worker.getId())).isTrue();
    app.exitAm(2, 1);
    app.awaitState(YarnApplicationState.FAILED);
    puppets.awaitDeath(worker.getId());
  }

  private App submitWithWindow(int attempts, long millis) throws Exception {
    return submit(
        context -> {
          context.setMaxAppAttempts(attempts);
          context.setAttemptFailuresValidityInterval(millis);
        });
  }

  private App submitKeepingContainers() throws Exception {
    return submit(
        context -> {
          context.setMaxAppAttempts(2);
          context.setKeepContainersAcrossApplicationAttempts(true);
        });
  }
}
