package conformance;

import static conformance.Await.awaitValue;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.Token;

/** An AM that makes each call itself, for what AMRMClient hides or refuses to send. */
final class RawMaster {
  final App app;
  final ApplicationMasterProtocol scheduler;
  final List<Container> granted = new ArrayList<>();
  final List<ContainerStatus> completed = new ArrayList<>();
  final List<NMToken> nmTokens = new ArrayList<>();

  /** The id of the last reply that {@link #allocate} saw. */
  int responseId;

  RawMaster(App app, Cluster cluster, Token amrmToken) throws Exception {
    this.app = app;
    scheduler = cluster.scheduler(cluster.holderOf(amrmToken));
  }

  /** An ask for small containers anywhere. */
  static ResourceRequest ask(int priority, int count) {
    return ResourceRequest.newInstance(
        Priority.newInstance(priority), ResourceRequest.ANY, Topic.SMALL, count);
  }

  static AllocateRequest request(int responseId, ResourceRequest... asks) {
    return AllocateRequest.newInstance(responseId, 0, List.of(asks), List.of(), null);
  }

  RegisterApplicationMasterResponse register() throws Exception {
    return scheduler.registerApplicationMaster(
        RegisterApplicationMasterRequest.newInstance("", -1, ""));
  }

  FinishApplicationMasterResponse finish() throws Exception {
    return scheduler.finishApplicationMaster(
        FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.SUCCEEDED, "", ""));
  }

  AllocateResponse allocate(ResourceRequest... asks) throws Exception {
    return allocate(request -> request.setAskList(List.of(asks)));
  }

  AllocateResponse allocate(Consumer<AllocateRequest> adjust) throws Exception {
    AllocateRequest request = request(responseId);
    adjust.accept(request);
    AllocateResponse response = scheduler.allocate(request);
    responseId = response.getResponseId();
    granted.addAll(response.getAllocatedContainers());
    completed.addAll(response.getCompletedContainersStatuses());
    nmTokens.addAll(response.getNMTokens());
    return response;
  }

  /** Heartbeats until the attempt has been granted this many containers in all. */
  void awaitGranted(int total) throws Exception {
    while (granted.size() < total) {
      awaitValue("a grant", this::allocate, r -> !r.getAllocatedContainers().isEmpty());
    }
  }

  void blacklist(List<String> add, List<String> remove, ResourceRequest... asks) throws Exception {
    allocate(
        request -> {
          request.setResourceBlacklistRequest(ResourceBlacklistRequest.newInstance(add, remove));
          request.setAskList(List.of(asks));
        });
  }
}
