package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.protocolrecords.ApplicationsRequestScope;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptReport;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationResourceUsageReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerReport;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.QueueACL;
import org.apache.hadoop.yarn.api.records.QueueInfo;
import org.apache.hadoop.yarn.api.records.QueueState;
import org.apache.hadoop.yarn.api.records.QueueUserACLInfo;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceTypeInfo;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.api.records.YarnClusterMetrics;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.ContainerNotFoundException;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Reports and listings of attempts, containers, nodes and queues. */
class Reports extends Topic {
  @Test
  void attempt() throws Exception {
    App app = submit();
    app.master(1);
    app.awaitState(YarnApplicationState.RUNNING);
    ApplicationAttemptReport report = app.attemptReport(1);
    assertThat(report.getYarnApplicationAttemptState())
        .isEqualTo(YarnApplicationAttemptState.RUNNING);
    assertThat(report.getAMContainerId())
        .isEqualTo(ContainerId.newContainerId(app.attemptId(1), 1));
    assertThat(report.getHost()).isEqualTo(Master.HOST);
    assertThat(report.getRpcPort()).isEqualTo(Master.RPC_PORT);
    assertThat(report.getOriginalTrackingUrl()).isEqualTo(Master.TRACKING_URL);
    assertThat(report.getStartTime()).isGreaterThanOrEqualTo(app.report().getStartTime());
    assertThat(report.getFinishTime()).isZero();
  }

  @Test
  void trackingUrlLeadsThroughTheProxy() throws Exception {
    App app = submit();
    ContainerId am = app.amContainer(1);
    String proxy = "/proxy/" + app.id + "/";
    assertUrls(app, proxy, "N/A");
    Master master = app.master(1);
    app.awaitState(YarnApplicationState.RUNNING);
    assertUrls(app, proxy, Master.TRACKING_URL);
    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    puppets.exit(am, 0);
    app.awaitState(YarnApplicationState.FINISHED);
    assertUrls(app, proxy, Master.TRACKING_URL);
  }

  @Test
  void trackingUrlOfAnUnmanagedMasterIsItsOwn() throws Exception {
    App app = submitUnmanaged();
    app.awaitLaunch(1);
    assertUrls(app, "N/A", "N/A");
    app.master(1);
    app.awaitState(YarnApplicationState.RUNNING);
    assertUrls(app, Master.TRACKING_URL, Master.TRACKING_URL);
    app.kill();
    assertUrls(app, "/cluster/app/" + app.id, "/cluster/app/" + app.id);
  }

  @Test
  void trackingUrlOfAFailureIsTheApplicationsPage() throws Exception {
    App app = submit();
    ContainerId am = app.amContainer(1);
    app.master(1);
    puppets.exit(am, 1);
    app.awaitState(YarnApplicationState.FAILED);
    assertUrls(app, "/cluster/app/" + app.id, "/cluster/app/" + app.id);
  }

  /** A path stands for a URL on the ResourceManager's web port, by any name of its host. */
  private void assertUrls(App app, String tracking, String original) throws Exception {
    String port = cluster.conf.get(YarnConfiguration.RM_WEBAPP_ADDRESS).split(":")[1];
    ApplicationReport report = app.report();
    ApplicationAttemptReport attempt = app.attemptReport(1);
    assertThat(
            List.of(
                report.getTrackingUrl(),
                attempt.getTrackingUrl(),
                report.getOriginalTrackingUrl(),
                attempt.getOriginalTrackingUrl()))
        .map(url -> url.replaceFirst("^http://(127\\.0\\.0\\.1|localhost):" + port, ""))
        .containsExactly(tracking, tracking, original, original);
  }

  @Test
  void containers() throws Exception {
    App app = submit();
    Master master = app.master(1);
    Container worker = master.startPuppet(master.obtain(Resource.newInstance(256, 1)));
    assertThat(worker.getId()).isEqualTo(ContainerId.newContainerId(app.attemptId(1), 2));
    assertThat(client.getContainers(app.attemptId(1)))
        .extracting(ContainerReport::getContainerId)
        .containsExactlyInAnyOrder(app.amContainer(1), worker.getId());

    ContainerReport report = client.getContainerReport(worker.getId());
    assertThat(report.getContainerState()).isEqualTo(ContainerState.RUNNING);
    assertThat(report.getAssignedNode()).isEqualTo(worker.getNodeId());
    assertThat(report.getAllocatedResource()).isEqualTo(worker.getResource());
    assertThat(report.getPriority()).isEqualTo(worker.getPriority());
    assertThat(report.getCreationTime()).isGreaterThanOrEqualTo(app.report().getStartTime());
    assertThat(report.getFinishTime()).isZero();
    assertThat(report.getNodeHttpAddress()).isEqualTo("http://" + worker.getNodeHttpAddress());
    assertThat(report.getLogUrl())
        .startsWith(report.getNodeHttpAddress())
        .contains(worker.getId().toString());

    ApplicationResourceUsageReport usage = app.report().getApplicationResourceUsageReport();
    assertThat(usage.getNumUsedContainers()).isEqualTo(2);
    assertThat(usage.getUsedResources()).isEqualTo(Resource.newInstance(384, 2));
    assertThat(usage.getReservedResources().getMemorySize()).isZero();
    assertThat(usage.getNeededResources()).isNotNull();
    await(
        "memory-seconds",
        () -> app.report().getApplicationResourceUsageReport().getMemorySeconds() > 0);
  }

  @Test
  void unknownIds() throws Exception {
    ApplicationId unsubmitted = submission().getApplicationId();
    ApplicationAttemptId itsAttempt = ApplicationAttemptId.newInstance(unsubmitted, 1);
    assertEachThrows(
        ApplicationNotFoundException.class,
        () -> client.getApplicationReport(unsubmitted),
        () -> client.getApplicationAttempts(unsubmitted),
        () -> client.getApplicationAttemptReport(itsAttempt),
        () -> client.getContainers(itsAttempt),
        () -> client.getContainerReport(ContainerId.newContainerId(itsAttempt, 1)),
        () -> client.failApplicationAttempt(itsAttempt),
        () -> client.killApplication(unsubmitted));

    App app = master().app;
    assertEachThrows(
        ApplicationAttemptNotFoundException.class,
        () -> app.attemptReport(2),
        () -> client.getContainers(app.attemptId(2)),
        () -> client.getContainerReport(ContainerId.newContainerId(app.attemptId(2), 1)),
        () -> client.failApplicationAttempt(app.attemptId(2)));
    assertEachThrows(
        ContainerNotFoundException.class,
        () -> client.getContainerReport(ContainerId.newContainerId(app.attemptId(1), 99)));
  }

  @Test
  void applicationFilters() throws Exception {
    String tag = UUID.randomUUID().toString();
    App live = submitTagged(tag, "extract", "SPARK");
    live.master(1);
    long liveStart = live.awaitState(YarnApplicationState.RUNNING).getStartTime();
    App dead = submitTagged(tag, "load", "MAPREDUCE");
    dead.kill();
    long deadEnd = dead.awaitState(YarnApplicationState.KILLED).getFinishTime();

    assertListed(tag, r -> {}, live, dead);
    assertListed(tag, r -> r.setApplicationTags(Set.of(tag, "unused")), live, dead);
    assertListed(tag, r -> r.setApplicationStates(EnumSet.of(YarnApplicationState.KILLED)), dead);
    assertListed(tag, r -> r.setApplicationTypes(Set.of("spark")), live);
    assertListed(tag, r -> r.setName("load"), dead);
    assertListed(tag, r -> r.setUsers(Set.of(Cluster.USER)), live, dead);
    assertListed(tag, r -> r.setUsers(Set.of("bob")));
    assertListed(tag, r -> r.setQueues(Set.of("default")), live, dead);
    assertListed(tag, r -> r.setQueues(Set.of("root.default")), live, dead);
    assertListed(tag, r -> r.setQueues(Set.of("nowhere")));
    assertListed(tag, r -> r.setStartRange(liveStart, liveStart), live);
    assertListed(tag, r -> r.setFinishRange(deadEnd, deadEnd), dead);
    assertListed(tag, r -> r.setScope(ApplicationsRequestScope.OWN), live, dead);
    assertThat(list(tag, r -> r.setLimit(1))).hasSize(1);
  }

  @Test
  void nodes() throws Exception {
    Container held = master().obtain();
    List<NodeReport> nodes = client.getNodeReports();
    assertThat(nodes)
        .hasSize(2)
        .allSatisfy(
            node -> {
              assertThat(node.getNodeState()).isEqualTo(NodeState.RUNNING);
              assertThat(node.getCapability()).isEqualTo(Resource.newInstance(32768, 64));
              assertThat(node.getRackName()).isEqualTo("/default-rack");
              assertThat(node.getHealthReport()).isEmpty();
              assertThat(node.getLastHealthReportTime()).isPositive();
            })
        .filteredOn(node -> node.getNodeId().equals(held.getNodeId()))
        .singleElement()
        .satisfies(
            node -> {
              assertThat(node.getHttpAddress()).isEqualTo(held.getNodeHttpAddress());
              assertThat(node.getNumContainers()).isPositive();
              assertThat(node.getUsed().getMemorySize()).isGreaterThanOrEqualTo(128);
            });
    assertThat(client.getNodeReports(NodeState.LOST, NodeState.UNHEALTHY)).isEmpty();
  }

  @Test
  void metrics() throws Exception {
    YarnClusterMetrics metrics = client.getYarnClusterMetrics();
    assertThat(metrics.getNumNodeManagers()).isEqualTo(2);
    assertThat(metrics.getNumActiveNodeManagers()).isEqualTo(2);
    assertThat(metrics.getNumLostNodeManagers()).isZero();
    assertThat(metrics.getNumUnhealthyNodeManagers()).isZero();
  }

  @Test
  void queues() throws Exception {
    Master master = master();
    master.obtain();
    QueueInfo queue = client.getQueueInfo("default");
    assertThat(queue.getQueueName()).isEqualTo("default");
    assertThat(queue.getQueuePath()).isEqualTo("root.default");
    assertThat(queue.getQueueState()).isEqualTo(QueueState.RUNNING);
    assertThat(queue.getCapacity()).isEqualTo(1);
    assertThat(queue.getMaximumCapacity()).isEqualTo(1);
    assertThat(queue.getCurrentCapacity()).isStrictlyBetween(0f, 1f);
    assertThat(queue.getApplications())
        .extracting(ApplicationReport::getApplicationId)
        .contains(master.app.id);

    assertThat(client.getQueueInfo("root.default").getQueuePath()).isEqualTo("root.default");
    assertThat(client.getAllQueues())
        .extracting(QueueInfo::getQueueName)
        .containsExactly("default");
    assertThat(client.getQueueInfo("nowhere")).isNull();
  }

  @Test
  void queueRights() throws Exception {
    assertThat(client.getQueueAclsInfo())
        .hasSize(2)
        .allSatisfy(rights -> assertThat(rights.getUserAcls()).contains(QueueACL.values()))
        .extracting(QueueUserACLInfo::getQueueName)
        .containsExactlyInAnyOrder("root", "root.default");
  }

  @Test
  void resourceTypes() throws Exception {
    assertThat(client.getResourceTypeInfo())
        .extracting(ResourceTypeInfo::getName, ResourceTypeInfo::getDefaultUnit)
        .containsExactlyInAnyOrder(tuple("memory-mb", "Mi"), tuple("vcores", ""));
  }

  private App submitTagged(String tag, String name, String type) throws Exception {
    return submit(
        context -> {
          context.setUnmanagedAM(true);
          context.setApplicationTags(Set.of(tag));
          context.setApplicationName(name);
          context.setApplicationType(type);
        });
  }

  private List<ApplicationId> list(String tag, Consumer<GetApplicationsRequest> filter)
      throws Exception {
    GetApplicationsRequest request = GetApplicationsRequest.newInstance();
    request.setApplicationTags(Set.of(tag));
    filter.accept(request);
    return cluster.protocol.getApplications(request).getApplicationList().stream()
        .map(ApplicationReport::getApplicationId)
        .toList();
  }

  private void assertListed(String tag, Consumer<GetApplicationsRequest> filter, App... want)
      throws Exception {
    assertThat(list(tag, filter))
        .containsExactlyInAnyOrderElementsOf(Stream.of(want).map(app -> app.id).toList());
  }

  private static void assertEachThrows(Class<?> exception, ThrowingCallable... calls) {
    for (ThrowingCallable call : calls) {
      assertThatThrownBy(call).isExactlyInstanceOf(exception);
    }
  }
}
