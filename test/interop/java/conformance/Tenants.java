package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.apache.hadoop.yarn.api.records.ApplicationAccessType.MODIFY_APP;
import static org.apache.hadoop.yarn.api.records.ApplicationAccessType.VIEW_APP;
import static org.apache.hadoop.yarn.api.records.ApplicationTimeoutType.LIFETIME;
import static org.apache.hadoop.yarn.api.records.QueueACL.ADMINISTER_QUEUE;
import static org.apache.hadoop.yarn.api.records.QueueACL.SUBMIT_APPLICATIONS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.ApplicationsRequestScope;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationAttemptsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetQueueUserAclsInfoRequest;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.MoveApplicationAcrossQueuesRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.PreemptionContainer;
import org.apache.hadoop.yarn.api.records.PreemptionMessage;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.QueueACL;
import org.apache.hadoop.yarn.api.records.QueueConfigurations;
import org.apache.hadoop.yarn.api.records.QueueInfo;
import org.apache.hadoop.yarn.api.records.QueueState;
import org.apache.hadoop.yarn.api.records.QueueStatistics;
import org.apache.hadoop.yarn.api.records.QueueUserACLInfo;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocol;
import org.apache.hadoop.yarn.server.api.protocolrecords.RefreshQueuesRequest;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** The capacity scheduler's queues, from conformance_clusters_test.go. Cases take turns. */
@Order(2)
@Execution(ExecutionMode.SAME_THREAD)
class Tenants extends Topic {
  private static final Resource GIGABYTE = Resource.newInstance(1024, 1);

  Tenants() {
    super(Cluster.TENANTS);
  }

  @BeforeEach
  void awaitIdleCluster() throws Exception {
    await(
        "the last case's applications to go",
        () -> {
          QueueInfo root = client.getQueueInfo("root");
          return root.getApplications().isEmpty() && root.getCurrentCapacity() == 0;
        });
  }

  @Test
  void queueCommands() throws Exception {
    submitTo("adhoc").master(1).obtain(Resource.newInstance(512, 1));
    assertThat(yarn("queue -status adhoc"))
        .containsExactly(
            "Queue Information :",
            "Scheduler Name : CapacityScheduler",
            "Queue Name : adhoc",
            "Queue Path : root.team.adhoc",
            "State : RUNNING",
            "Capacity : .00%",
            "Current Capacity : 50.00%",
            "Maximum Capacity : 50.00%",
            "Weight : 1.00",
            "Maximum Parallel Apps : 7",
            "Default Node Label expression : <DEFAULT_PARTITION>",
            "Accessible Node Labels : *",
            "Preemption : disabled",
            "Intra-queue Preemption : disabled");
    assertThat(yarn("queue -status root.team")).contains("Preemption : enabled");
    assertThat(yarn("queue -list all").stream().filter(line -> line.contains("| root.")))
        .containsExactlyInAnyOrder(
            "| default | root.default | RUNNING | 50.00% | .00% | 100.00% | -1.00 | 2147483647 |",
            "| closed | root.closed | STOPPED | .00% | .00% | 100.00% | -1.00 | 2147483647 |",
            "| team | root.team | RUNNING | 50.00% | 12.50% | 75.00% | -1.00 | 2147483647 |",
            "| etl | root.team.etl | RUNNING | .00% | .00% | 100.00% | 3.00 | 2147483647 |",
            "| adhoc | root.team.adhoc | RUNNING | .00% | 50.00% | 50.00% | 1.00 | 7 |");
    assertThat(yarn("queue -list team")).anyMatch(line -> line.contains("2 queues were found"));
    assertThat(client.getQueueInfo("nowhere")).isNull();
  }

  @Test
  void queueInfo() throws Exception {
    QueueStatistics before = client.getQueueInfo("team").getQueueStatistics();
    App app = submitTo("adhoc");
    app.master(1).obtain(GIGABYTE);
    App elsewhere = submitTo("default");

    QueueInfo team = client.getQueueInfo("team");
    assertThat(ids(team.getApplications())).containsExactly(app.id);
    QueueStatistics now = team.getQueueStatistics();
    assertThat(now.getNumAppsSubmitted() - before.getNumAppsSubmitted()).isEqualTo(1);
    assertThat(now.getAllocatedMemoryMB()).isEqualTo(1024);
    assertThat(now.getAllocatedContainers()).isEqualTo(1);

    QueueConfigurations share = client.getQueueInfo("adhoc").getQueueConfigurations().get("");
    assertThat(share.getAbsoluteCapacity()).isEqualTo(0.125f);
    assertThat(share.getAbsoluteMaxCapacity()).isEqualTo(0.375f);
    assertThat(share.getEffectiveMinCapacity().getMemorySize()).isEqualTo(1024);
    assertThat(share.getEffectiveMaxCapacity().getMemorySize()).isEqualTo(3072);

    GetApplicationsRequest inTeam = GetApplicationsRequest.newInstance();
    inTeam.setQueues(Set.of("team"));
    assertThat(ids(client.getApplications(inTeam))).contains(app.id).doesNotContain(elsewhere.id);

    app.kill();
    await(
        "the kill to be counted",
        () ->
            client.getQueueInfo("team").getQueueStatistics().getNumAppsKilled()
                == before.getNumAppsKilled() + 1);
  }

  @Test
  void turnedAway() throws Exception {
    assertThat(failureIn("closed"))
        .contains("Queue root.closed is STOPPED. Cannot accept submission of application");
    assertThat(failureIn("team")).containsPattern("to non-leaf queue ?: team");
    submitTo("adhoc");
    assertThat(failureIn("adhoc"))
        .contains("Queue root.team.adhoc already has 1 applications, cannot accept submission");
  }

  @Test
  void queueHasItsOwnLargestContainer() throws Exception {
    assertThatThrownBy(
            () ->
                submit(
                    context -> {
                      context.setQueue("adhoc");
                      context.setResource(Resource.newInstance(2048, 1));
                    }))
        .isInstanceOf(InvalidResourceRequestException.class)
        .hasMessageContaining("maximum allowed allocation=<memory:1024, vCores:4>");
    assertThat(submitTo("adhoc").master(1).registration.getMaximumResourceCapability())
        .isEqualTo(Resource.newInstance(1024, 4));
  }

  @Test
  void move() throws Exception {
    App app = submitTo("default");
    app.master(1).obtain(GIGABYTE);
    assertThat(yarn("application -appId " + app.id + " -changeQueue etl"))
        .contains("Successfully completed move.");
    assertThat(app.report().getQueue()).isEqualTo("root.team.etl");
    assertThat(client.getQueueInfo("etl").getQueueStatistics().getAllocatedMemoryMB())
        .isEqualTo(1024);
    assertThat(client.getQueueInfo("default").getCurrentCapacity()).isZero();

    assertThatThrownBy(() -> client.moveApplicationAcrossQueues(app.id, "closed"))
        .isExactlyInstanceOf(YarnException.class)
        .hasMessageContaining("Queue root.closed is STOPPED");
    assertThatThrownBy(() -> client.moveApplicationAcrossQueues(app.id, "team"))
        .hasMessageContaining("is not a Leaf Queue");
    assertThatThrownBy(() -> client.moveApplicationAcrossQueues(app.id, "nowhere"))
        .hasMessageContaining("doesn't exist");
    app.kill();
    app.awaitState(YarnApplicationState.KILLED);
    assertThatThrownBy(() -> client.moveApplicationAcrossQueues(app.id, "default"))
        .hasMessageContaining("App in KILLED state cannot be moved.");
  }

  @Test
  void priorities() throws Exception {
    App open = submitTo("default");
    assertThat(yarn("application -appId " + open.id + " -updatePriority 4"))
        .contains("Successfully updated the application " + open.id + " with priority '4'");
    assertThat(open.master(1).heartbeat().getApplicationPriority().getPriority()).isEqualTo(4);
    assertThat(yarn("application -appId " + open.id + " -updatePriority 99"))
        .anyMatch(line -> line.contains("to cluster max priority"));
    assertThat(open.report().getPriority().getPriority()).isEqualTo(10);

    App app = submitTo("root.team.etl");
    assertThat(app.report().getPriority().getPriority()).isEqualTo(3);
    assertThat(client.updateApplicationPriority(app.id, Priority.newInstance(5)).getPriority())
        .isEqualTo(5);
    assertThatThrownBy(() -> client.updateApplicationPriority(app.id, Priority.newInstance(6)))
        .isExactlyInstanceOf(YarnException.class)
        .hasMessageContaining("does not have permission to submit/update " + app.id);
    assertThatThrownBy(() -> submitAs("bob", "root.team.etl"))
        .hasMessageContaining("does not have permission to submit/update");
  }

  @Test
  void lifetimes() throws Exception {
    App app = submitTo("etl");
    assertThat(remaining(app)).isBetween(1700L, 1800L);
    assertThat(yarn("application -appId " + app.id + " -updateLifetime 600"))
        .anyMatch(line -> line.startsWith("Successfully updated LIFETIME"));
    assertThat(remaining(app)).isBetween(500L, 600L);
    assertThat(yarn("application -appId " + app.id + " -updateLifetime 7200"))
        .anyMatch(line -> line.contains("to queue max/default lifetime."));
    assertThat(remaining(app)).isBetween(3500L, 3600L);
    assertThatThrownBy(() -> yarn("application -appId " + app.id + " -updateLifetime -60"))
        .hasMessageContaining("Expire time is less than current time");

    App greedy =
        submitTo("etl", context -> context.setApplicationTimeouts(Map.of(LIFETIME, 9999L)));
    assertThat(remaining(greedy)).isBetween(3500L, 3600L);
  }

  @Test
  void whoMaySubmit() throws Exception {
    assertThatThrownBy(() -> submitAs("carol", "adhoc"))
        .isExactlyInstanceOf(YarnException.class)
        .hasMessageContaining(
            "AccessControlException: User carol does not have permission to submit");
    assertThat(rightsOf("carol"))
        .containsEntry("root.default", Set.of(SUBMIT_APPLICATIONS))
        .containsEntry("root.team.adhoc", Set.of())
        .containsEntry("root", Set.of());
    assertThat(rightsOf("dave")).containsEntry("root.team.adhoc", Set.of(ADMINISTER_QUEUE));

    ApplicationId carols = submitAs("carol", "default");
    MoveApplicationAcrossQueuesRequest move =
        MoveApplicationAcrossQueuesRequest.newInstance(carols, "adhoc");
    assertThatThrownBy(() -> as("carol").moveApplicationAcrossQueues(move))
        .hasMessageContaining("User carol cannot submit applications to target queue");
    kill("carol", carols);
    kill("dave", submitAs("dave", "adhoc"));
  }

  @Test
  void whoMaySeeAndKill() throws Exception {
    App app =
        submitTo(
            "etl",
            context ->
                context
                    .getAMContainerSpec()
                    .setApplicationACLs(Map.of(VIEW_APP, "carol", MODIFY_APP, "erin")));
    app.master(1).obtain();
    for (String user : List.of("carol", "dave", "ops")) {
      assertThat(reportFor(user, app).getHost()).as(user).isEqualTo(Master.HOST);
    }
    ApplicationReport redacted = reportFor("bob", app);
    assertThat(redacted.getUser()).isEqualTo(Cluster.USER);
    assertThat(redacted.getYarnApplicationState()).isEqualTo(YarnApplicationState.RUNNING);
    assertThat(List.of(redacted.getHost(), redacted.getTrackingUrl(), redacted.getDiagnostics()))
        .containsOnly("N/A");
    assertThat(redacted.getCurrentApplicationAttemptId().getAttemptId()).isEqualTo(-1);
    assertThat(redacted.getApplicationResourceUsageReport().getNumUsedContainers()).isEqualTo(-1);
    assertThatThrownBy(
            () ->
                as("bob").getApplicationAttempts(GetApplicationAttemptsRequest.newInstance(app.id)))
        .hasMessageContaining("User bob does not have privilege to see this application " + app.id);
    assertThat(listFor("bob", ApplicationsRequestScope.ALL)).contains(app.id);
    assertThat(listFor("bob", ApplicationsRequestScope.VIEWABLE)).doesNotContain(app.id);

    assertThatThrownBy(() -> kill("carol", app.id))
        .isExactlyInstanceOf(YarnException.class)
        .hasMessageContaining("User carol cannot perform operation MODIFY_APP on " + app.id);
    kill("erin", app.id);
    app.awaitState(YarnApplicationState.KILLED);
    assertThat(reportFor("bob", app).getDiagnostics()).isEqualTo("N/A");
    assertThat(reportFor("carol", app).getDiagnostics()).contains("was killed by user erin");
  }

  @Test
  void refresh() throws Exception {
    Path file =
        Path.of(System.getProperty("conformance.tenants"))
            .resolveSibling("rm/conf/capacity-scheduler.xml");
    String original = Files.readString(file);
    App app = submitTo("default");
    try {
      Files.writeString(file, with(original, "default.capacity", "60"));
      assertThatThrownBy(this::refreshQueues).isExactlyInstanceOf(YarnException.class);

      String shifted = with(with(original, "default.capacity", "60"), "team.capacity", "40");
      Files.writeString(file, with(shifted, "default.state", "STOPPED"));
      refreshQueues();
      QueueInfo stopped = client.getQueueInfo("default");
      assertThat(stopped.getCapacity()).isEqualTo(0.6f);
      assertThat(stopped.getQueueState()).isEqualTo(QueueState.DRAINING);
      assertThat(failureIn("default")).contains("Queue root.default is STOPPED");
      app.master(1).obtain();
    } finally {
      Files.writeString(file, with(original, "default.state", "RUNNING"));
      refreshQueues();
    }
  }

  @Test
  void preemption() throws Exception {
    RawMaster borrower = submitTo("default").rawMaster(1);
    borrower.register();
    borrower.allocate(gigabytes(8));
    borrower.awaitGranted(8);
    RawMaster owner = submitTo("etl").rawMaster(1);
    owner.register();
    owner.allocate(gigabytes(1));

    PreemptionMessage warning =
        awaitValue("a warning", () -> borrower.allocate().getPreemptionMessage(), m -> m != null);
    assertThat(warning.getStrictContract()).isNull();
    List<ContainerId> warned =
        warning.getContract().getContainers().stream().map(PreemptionContainer::getId).toList();
    ContainerId newest =
        borrower.granted.stream().map(Container::getId).max(ContainerId::compareTo).get();
    assertThat(warned).containsExactly(newest);
    ResourceRequest instead =
        warning.getContract().getResourceRequest().get(0).getResourceRequest();
    assertThat(instead.getCapability()).isEqualTo(SMALL);
    assertThat(instead.getNumContainers()).isEqualTo(8);

    owner.awaitGranted(1);
    awaitValue("the ending", borrower::allocate, reply -> !borrower.completed.isEmpty());
    ContainerStatus ending = borrower.completed.get(0);
    assertThat(ending.getContainerId()).isEqualTo(newest);
    assertThat(ending.getExitStatus()).isEqualTo(ContainerExitStatus.PREEMPTED);
    assertThat(ending.getDiagnostics()).startsWith("Container preempted by scheduler");
    ApplicationReport report = borrower.app.report();
    assertThat(report.getApplicationResourceUsageReport().getPreemptedMemorySeconds()).isPositive();
  }

  private ApplicationId submitAs(String user, String queue) throws Exception {
    ApplicationSubmissionContext context = submission();
    context.setQueue(queue);
    context.setUnmanagedAM(true);
    as(user).submitApplication(SubmitApplicationRequest.newInstance(context));
    ApplicationId id = context.getApplicationId();
    await(
        id + " to be accepted",
        () ->
            client.getApplicationReport(id).getYarnApplicationState()
                == YarnApplicationState.ACCEPTED);
    return id;
  }

  private ApplicationClientProtocol as(String user) throws Exception {
    return cluster.connect(user, ApplicationClientProtocol.class);
  }

  private void kill(String user, ApplicationId id) throws Exception {
    as(user).forceKillApplication(KillApplicationRequest.newInstance(id));
  }

  private void refreshQueues() throws Exception {
    cluster
        .connect("ops", ResourceManagerAdministrationProtocol.class)
        .refreshQueues(RefreshQueuesRequest.newInstance());
  }

  private ApplicationReport reportFor(String user, App app) throws Exception {
    return as(user)
        .getApplicationReport(GetApplicationReportRequest.newInstance(app.id))
        .getApplicationReport();
  }

  private List<ApplicationId> listFor(String user, ApplicationsRequestScope scope)
      throws Exception {
    return ids(
        as(user).getApplications(GetApplicationsRequest.newInstance(scope)).getApplicationList());
  }

  private Map<String, Set<QueueACL>> rightsOf(String user) throws Exception {
    return as(user)
        .getQueueUserAcls(GetQueueUserAclsInfoRequest.newInstance())
        .getUserAclsInfoList()
        .stream()
        .collect(
            Collectors.toMap(QueueUserACLInfo::getQueueName, q -> Set.copyOf(q.getUserAcls())));
  }

  private static List<ApplicationId> ids(List<ApplicationReport> reports) {
    return reports.stream().map(ApplicationReport::getApplicationId).toList();
  }

  private static long remaining(App app) throws Exception {
    return app.report().getApplicationTimeouts().get(LIFETIME).getRemainingTime();
  }

  private static ResourceRequest gigabytes(int count) {
    return ResourceRequest.newInstance(
        Priority.newInstance(1), ResourceRequest.ANY, GIGABYTE, count);
  }

  /** Adds a key below root to a file's text, where it wins over an earlier one. */
  private static String with(String xml, String key, String value) {
    String end = "</configuration>";
    String property =
        "<property><name>yarn.scheduler.capacity.root.%s</name><value>%s</value></property>";
    return xml.replace(end, property.formatted(key, value) + end);
  }
}
