package sizes;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.BooleanSupplier;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * An AM that asks for 1300 MB, edits the grant as if that set its size, and runs a {@link Worker}
 * in it. Its last words are what it heard of the worker's end.
 *
 * <p>Its arguments are the vcores to ask for, the worker's file and the worker's command.
 */
public final class Master {
  private final AMRMClient<ContainerRequest> rm = AMRMClient.createAMRMClient();
  private final NMClient nm = NMClient.createNMClient();
  private final Queue<Container> granted = new ArrayDeque<>();
  private final Map<ContainerId, ContainerStatus> ended = new HashMap<>();

  private Master() {
    YarnConfiguration conf = new YarnConfiguration();
    rm.init(conf);
    rm.start();
    nm.init(conf);
    nm.start();
  }

  public static void main(String[] args) throws Exception {
    new Master().run(Integer.parseInt(args[0]), Path.of(args[1]), args[2]);
  }

  private void run(int vcores, Path alive, String command) throws Exception {
    rm.registerApplicationMaster("", -1, "");
    Container worker = obtain(1, Resource.newInstance(1300, vcores));
    worker.setResource(Resource.newInstance(4096, 8));
    start(worker, command);
    heartbeatUntil(() -> Files.exists(alive) || ended.containsKey(worker.getId()));

    // Once the node has caught a newer container over its limit, it has looked at the worker too.
    Container witness = obtain(2, Resource.newInstance(100, 1));
    long tooMuch = witness.getResource().getMemorySize() + 100;
    start(witness, "dd if=/dev/zero bs=" + tooMuch + "M count=1 iflag=fullblock | sleep 600");
    heartbeatUntil(() -> ended.containsKey(witness.getId()));

    Files.deleteIfExists(alive);
    heartbeatUntil(() -> ended.containsKey(worker.getId()));
    ContainerStatus end = ended.get(worker.getId());
    String heard = "exit status " + end.getExitStatus() + "\n" + end.getDiagnostics();
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, heard, "");
  }

  private Container obtain(int priority, Resource size) throws Exception {
    var request = new ContainerRequest(size, null, null, Priority.newInstance(priority));
    rm.addContainerRequest(request);
    heartbeatUntil(() -> !granted.isEmpty());
    rm.removeContainerRequest(request);
    return granted.remove();
  }

  private void start(Container container, String command) throws Exception {
    nm.startContainer(
        container,
        ContainerLaunchContext.newInstance(null, null, List.of(command), null, null, null));
  }

  private void heartbeatUntil(BooleanSupplier done) throws Exception {
    while (!done.getAsBoolean()) {
      AllocateResponse response = rm.allocate(0);
      granted.addAll(response.getAllocatedContainers());
      response.getCompletedContainersStatuses().forEach(s -> ended.put(s.getContainerId(), s));
      Thread.sleep(100);
    }
  }
}
