package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.QueueInfo;
import org.apache.hadoop.yarn.api.records.Resource;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** The fair scheduler's queues, from conformance_clusters_test.go. Cases take turns. */
@Order(2)
@Execution(ExecutionMode.SAME_THREAD)
class FairTenants extends Topic {
  FairTenants() {
    super(Cluster.FAIR);
  }

  @Test
  void queueCommands() throws Exception {
    submitTo("etl").master(1).obtain(Resource.newInstance(1024, 1));
    await(
        "etl alone to have a fair share",
        () ->
            client.getQueueInfo("etl").getCurrentCapacity() == 0.25f
                && client.getQueueInfo("root.default").getCapacity() == 0);
    // Hadoop's own record class mixes up the minimum and the maximum, so those lines are left out.
    assertThat(yarn("queue -status etl"))
        .contains(
            "Scheduler Name : FairScheduler",
            "Queue Name : root.etl",
            "Weight : 3.00",
            "State : RUNNING",
            "ReservedResource : <memory : 0, vCores:0>",
            "SteadyFairShare : <memory : 4096, vCores:0>",
            "Queue Preemption : enabled");
    assertThat(yarn("queue -list all").stream().filter(line -> line.contains("| root.")))
        .containsExactlyInAnyOrder(
            "| root.default | null | RUNNING | .00% | .00% | -100.00% | 1.00 | -1 |",
            "| root.etl | null | RUNNING | 50.00% | 25.00% | -100.00% | 3.00 | -1 |",
            "| root.locked | null | RUNNING | .00% | .00% | -100.00% | 1.00 | -1 |",
            "| root.shut | null | RUNNING | .00% | .00% | -100.00% | 1.00 | -1 |");
    assertThat(client.getQueueInfo("etl").getMaxResourceMemory()).isEqualTo(4096);
    QueueInfo other = client.getQueueInfo("root.default");
    assertThat(other.getSteadyFairShareMemory()).isEqualTo(2048);
  }

  @Test
  void listsCountEvenWithAclsOff() throws Exception {
    assertThat(failureIn("locked")).contains("User alice does not have permission to submit");
  }

  @Test
  void queueWithNothing() throws Exception {
    assertThat(failureIn("shut")).contains("because it has zero amount of resource");
  }

  @Test
  void move() throws Exception {
    App app = submitTo("root.default");
    app.master(1);
    client.moveApplicationAcrossQueues(app.id, "etl");
    assertThat(app.report().getQueue()).isEqualTo("root.etl");
    assertThatThrownBy(() -> client.moveApplicationAcrossQueues(app.id, "nowhere"))
        .hasMessageContaining("Target queue nowhere not found or is not a leaf queue.");
    assertThatThrownBy(() -> client.updateApplicationPriority(app.id, Priority.newInstance(3)))
        .hasMessageContaining("Update application priority is not supported in Fair Scheduler");
  }
}
