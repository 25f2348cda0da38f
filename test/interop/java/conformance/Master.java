package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ContainerManagementProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.util.resource.Resources;

/** An AM, played with the stock AMRMClient and NMClient. It heartbeats only while it waits. */
final class Master {
  static final String HOST = "am.invalid";
  static final int RPC_PORT = 4242;
  static final String TRACKING_URL = "http://am.invalid:4040/jobs";

  final App app;
  final AMRMClient<ContainerRequest> rm = AMRMClient.createAMRMClient();
  final NMClient nm = NMClient.createNMClient();
  final RegisterApplicationMasterResponse registration;

  /** Grants that no call has returned yet. */
  final List<Container> unclaimed = new ArrayList<>();

  final Map<ContainerId, ContainerStatus> completed = new HashMap<>();
  final List<UpdatedContainer> updates = new ArrayList<>();
  final List<UpdateContainerError> updateErrors = new ArrayList<>();
  float progress;

  private final Cluster cluster;
  private final UserGroupInformation user;
  private final Puppets puppets;
  private final NMTokenCache nmTokens = new NMTokenCache();
  private int lastPriority;

  Master(App app, Cluster cluster, Puppets puppets, Token amrmToken) throws Exception {
    this.app = app;
    this.cluster = cluster;
    this.puppets = puppets;
    user = cluster.holderOf(amrmToken);
    rm.setNMTokenCache(nmTokens);
    nm.setNMTokenCache(nmTokens);
    nm.init(cluster.conf);
    nm.start();
    nm.cleanupRunningContainersOnStop(false);
    registration =
        Cluster.as(
            user,
            () -> {
              rm.init(cluster.conf);
              rm.start();
              return rm.registerApplicationMaster(HOST, RPC_PORT, TRACKING_URL);
            });
  }

  AllocateResponse heartbeat() throws Exception {
    AllocateResponse response = Cluster.as(user, () -> rm.allocate(progress));
    unclaimed.addAll(response.getAllocatedContainers());
    response.getCompletedContainersStatuses().forEach(s -> completed.put(s.getContainerId(), s));
    updates.addAll(response.getUpdatedContainers());
    updateErrors.addAll(response.getUpdateErrors());
    return response;
  }

  void heartbeatUntil(String what, Callable<Boolean> done) throws Exception {
    await(
        what,
        () -> {
          heartbeat();
          return done.call();
        });
  }

  /** Begins a request at a priority of its own, since one priority cannot mix localities. */
  ContainerRequest.ContainerRequestBuilder request() {
    return ContainerRequest.newBuilder()
        .capability(Topic.SMALL)
        .priority(Priority.newInstance(++lastPriority));
  }

  Container obtain() throws Exception {
    return obtain(request().build());
  }

  Container obtain(Resource size) throws Exception {
    return obtain(request().capability(size).build());
  }

  Container obtainOn(NodeId node) throws Exception {
    return obtain(request().nodes(new String[] {node.getHost()}).relaxLocality(false).build());
  }

  Container obtain(ContainerRequest request) throws Exception {
    rm.addContainerRequest(request);
    Container granted = awaitGrants(1).get(0);
    rm.removeContainerRequest(request);
    return granted;
  }

  List<Container> awaitGrants(int count) throws Exception {
    heartbeatUntil(count + " grants", () -> unclaimed.size() >= count);
    List<Container> granted = List.copyOf(unclaimed);
    unclaimed.clear();
    assertThat(granted).hasSize(count);
    return granted;
  }

  Container start(ContainerLaunchContext launch) throws Exception {
    Container container = obtain();
    nm.startContainer(container, launch);
    return container;
  }

  Container startPuppet() throws Exception {
    return startPuppet(obtain());
  }

  Container startPuppet(Container container) throws Exception {
    return startPuppet(container, puppets.launch());
  }

  Container startPuppet(ContainerLaunchContext launch) throws Exception {
    return startPuppet(obtain(), launch);
  }

  Container startPuppet(Container container, ContainerLaunchContext launch) throws Exception {
    ContainerId id = container.getId();
    nm.startContainer(container, launch);
    heartbeatUntil(id + " to start", () -> puppets.hasStarted(id) || completed.containsKey(id));
    assertThat(completed.get(id)).as("the puppet's early end").isNull();
    return container;
  }

  ContainerStatus awaitEnd(Container container) throws Exception {
    ContainerId id = container.getId();
    heartbeatUntil(id + " to be reported complete", () -> completed.containsKey(id));
    return completed.get(id);
  }

  ContainerStatus run(ContainerLaunchContext launch) throws Exception {
    return awaitEnd(start(launch));
  }

  ContainerStatus statusOnNode(Container container) throws Exception {
    return nm.getContainerStatus(container.getId(), container.getNodeId());
  }

  void requestResize(Container container, Resource size) {
    ContainerUpdateType type =
        Resources.fitsIn(container.getResource(), size)
            ? ContainerUpdateType.INCREASE_RESOURCE
            : ContainerUpdateType.DECREASE_RESOURCE;
    rm.requestContainerUpdate(
        container,
        UpdateContainerRequest.newInstance(
            container.getVersion(), container.getId(), type, size, null));
  }

  UpdatedContainer awaitUpdate() throws Exception {
    heartbeatUntil("an update", () -> !updates.isEmpty() || !updateErrors.isEmpty());
    assertThat(updateErrors).isEmpty();
    return updates.remove(0);
  }

  /** Returns the container as the RM has resized it. The node is not told of an increase. */
  Container resize(Container container, Resource size) throws Exception {
    requestResize(container, size);
    return awaitUpdate().getContainer();
  }

  void awaitSizeOnNode(Container container, Resource size) throws Exception {
    heartbeatUntil(
        "the node to show " + size, () -> statusOnNode(container).getCapability().equals(size));
  }

  /** The RM's account of a running container. */
  Resource sizeAtRm(Container container) throws Exception {
    return cluster.client.getContainerReport(container.getId()).getAllocatedResource();
  }

  /** The calls beneath {@link #nm}, for what it hides or cannot send. */
  ContainerManagementProtocol nodeOf(Container container) {
    return cluster.node(container.getNodeId(), nmToken(container.getNodeId()));
  }

  void stop(Container container) throws Exception {
    nm.stopContainer(container.getId(), container.getNodeId());
  }

  Token nmToken(NodeId node) {
    return nmTokens.getToken(node.toString());
  }

  void unregister(FinalApplicationStatus status, String diagnostics) throws Exception {
    rm.unregisterApplicationMaster(status, diagnostics, TRACKING_URL);
  }

  void close() {
    rm.stop();
    nm.stop();
  }
}
