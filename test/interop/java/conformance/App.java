package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptReport;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/** A submitted application. Attempts are numbered from 1. */
final class App {
  private static final Set<YarnApplicationState> ENDS =
      EnumSet.of(
          YarnApplicationState.FINISHED, YarnApplicationState.FAILED, YarnApplicationState.KILLED);

  final ApplicationId id;
  final ApplicationSubmissionContext submission;

  private final Cluster cluster;
  private final Puppets puppets;
  private final List<Master> masters = new ArrayList<>();

  App(Cluster cluster, Puppets puppets, ApplicationSubmissionContext submission) {
    this.cluster = cluster;
    this.puppets = puppets;
    this.submission = submission;
    this.id = submission.getApplicationId();
  }

  ApplicationReport report() throws Exception {
    return cluster.client.getApplicationReport(id);
  }

  /** Waits for a state, and fails at once if the application ends in another. */
  ApplicationReport awaitState(YarnApplicationState state) throws Exception {
    ApplicationReport report =
        awaitValue(
            id + " to be " + state,
            this::report,
            r -> r.getYarnApplicationState() == state || hasEnded(r));
    assertThat(report.getYarnApplicationState()).as(report.getDiagnostics()).isEqualTo(state);
    return report;
  }

  ApplicationAttemptId attemptId(int attempt) {
    return ApplicationAttemptId.newInstance(id, attempt);
  }

  ApplicationAttemptReport attemptReport(int attempt) throws Exception {
    return cluster.client.getApplicationAttemptReport(attemptId(attempt));
  }

  List<ApplicationAttemptReport> attempts() throws Exception {
    return cluster.client.getApplicationAttempts(id);
  }

  /** Waits until the RM has launched an attempt, and returns its report. */
  ApplicationAttemptReport awaitLaunch(int attempt) throws Exception {
    await(
        attemptId(attempt) + " to be launched",
        () -> {
          ApplicationReport report = report();
          assertThat(hasEnded(report)).as("ended early: %s", report.getDiagnostics()).isFalse();
          return report.getCurrentApplicationAttemptId().getAttemptId() >= attempt
              && EnumSet.of(
                      YarnApplicationAttemptState.LAUNCHED, YarnApplicationAttemptState.RUNNING)
                  .contains(attemptReport(attempt).getYarnApplicationAttemptState());
        });
    return attemptReport(attempt);
  }

  ContainerId amContainer(int attempt) throws Exception {
    return awaitLaunch(attempt).getAMContainerId();
  }

  void exitAm(int attempt, int status) throws Exception {
    puppets.exit(amContainer(attempt), status);
  }

  /** Takes an attempt's AMRM token from where its AM would. */
  Token amrmToken(int attempt) throws Exception {
    ApplicationAttemptReport launched = awaitLaunch(attempt);
    if (submission.getUnmanagedAM()) {
      return report().getAMRMToken();
    }
    var token =
        puppets.credentials(launched.getAMContainerId()).getAllTokens().stream()
            .filter(t -> t.getKind().equals(AMRMTokenIdentifier.KIND_NAME))
            .findAny()
            .orElseThrow();
    return Token.newInstance(
        token.getIdentifier(), token.getKind().toString(), token.getPassword(), "");
  }

  /** Plays an attempt's AM with the stock clients, and registers it. */
  Master master(int attempt) throws Exception {
    Master master = new Master(this, cluster, puppets, amrmToken(attempt));
    masters.add(master);
    return master;
  }

  /** Plays an attempt's AM call by call. It is not yet registered. */
  RawMaster rawMaster(int attempt) throws Exception {
    return new RawMaster(this, cluster, amrmToken(attempt));
  }

  void kill() throws Exception {
    cluster.client.killApplication(id);
    // Hadoop answers at once for an unmanaged application, before the kill has taken effect.
    if (report().isUnmanagedApp()) {
      awaitValue(id + " to end", this::report, App::hasEnded);
    }
  }

  void discard() throws Exception {
    masters.forEach(Master::close);
    cluster.protocol.forceKillApplication(KillApplicationRequest.newInstance(id));
  }

  private static boolean hasEnded(ApplicationReport report) {
    return ENDS.contains(report.getYarnApplicationState());
  }
}
