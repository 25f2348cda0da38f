package conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How asks are counted, sized, placed and refused. */
class Asks extends Topic {
  @Test
  void grantEchoesItsAsk() throws Exception {
    Master master = master();
    Container granted =
        master.obtain(
            master.request().priority(Priority.newInstance(7)).allocationRequestId(42).build());
    assertThat(granted.getPriority().getPriority()).isEqualTo(7);
    assertThat(granted.getAllocationRequestId()).isEqualTo(42);
    assertThat(granted.getExecutionType()).isEqualTo(ExecutionType.GUARANTEED);
    assertThat(granted.getNodeId()).isIn(cluster.nodes);

    ContainerTokenIdentifier token =
        ConverterUtils.<ContainerTokenIdentifier>convertFromYarn(
                granted.getContainerToken(), (Text) null)
            .decodeIdentifier();
    assertThat(token.getContainerID()).isEqualTo(granted.getId());
    assertThat(token.getResource()).isEqualTo(granted.getResource());
    assertThat(token.getNmHostAddress()).isEqualTo(granted.getNodeId().toString());
    assertThat(token.getApplicationSubmitter()).isEqualTo(Cluster.USER);
  }

  @Test
  void replyTellsHeadroomAndClusterSize() throws Exception {
    Master master = master();
    master.obtain();
    AllocateResponse reply = master.heartbeat();
    assertThat(reply.getNumClusterNodes()).isEqualTo(2);
    assertThat(reply.getAvailableResources().getMemorySize()).isStrictlyBetween(0L, 65536L);
  }

  @ParameterizedTest
  @CsvSource({"0, 128", "1, 128", "128, 128", "129, 256", "1000, 1024", "4096, 4096"})
  void memoryIsRoundedUpToAMultipleOfTheMinimum(long asked, long granted) throws Exception {
    assertThat(grantFor(Resource.newInstance(asked, 1)).getMemorySize()).isEqualTo(granted);
  }

  /** The default calculator schedules by memory alone. */
  @ParameterizedTest
  @ValueSource(ints = {0, 3})
  void everyGrantHasOneVcore(int asked) throws Exception {
    assertThat(grantFor(Resource.newInstance(128, asked)).getVirtualCores()).isEqualTo(1);
  }

  @ParameterizedTest
  @CsvSource({"4097, 1", "128, 5", "-1, 1", "128, -1"})
  void impossibleSizeRefusesTheWholeCall(long memory, int vcores) throws Exception {
    ResourceRequest impossible = RawMaster.ask(2, 1);
    impossible.setCapability(Resource.newInstance(memory, vcores));
    assertWholeCallRefused(impossible, InvalidResourceRequestException.class);
  }

  @Test
  void labelRefusesTheWholeCallWhileLabelsAreOff() throws Exception {
    ResourceRequest labelled = RawMaster.ask(2, 1);
    labelled.setNodeLabelExpression("gpu");
    assertWholeCallRefused(labelled, InvalidLabelResourceRequestException.class);
  }

  @Test
  void countFallsWithEachGrant() throws Exception {
    RawMaster master = rawMaster();
    master.allocate(RawMaster.ask(1, 5));
    assertGrantedInAll(master, 5);
    assertThat(master.granted).extracting(Container::getId).doesNotHaveDuplicates();
    assertThat(master.nmTokens)
        .as("one NM token for each node")
        .extracting(NMToken::getNodeId)
        .containsExactlyInAnyOrderElementsOf(
            master.granted.stream().map(Container::getNodeId).distinct().toList());

    master.allocate(RawMaster.ask(1, 2));
    assertGrantedInAll(master, 7);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2, 4})
  void newCountReplacesTheOld(int count) throws Exception {
    RawMaster master = rawMaster();
    master.blacklist(hosts(), List.of(), RawMaster.ask(1, 3));
    master.allocate(RawMaster.ask(1, count));
    master.blacklist(List.of(), hosts());
    assertGrantedInAll(master, count);
  }

  @Test
  void allocationIdsAreCountedApart() throws Exception {
    RawMaster master = rawMaster();
    ResourceRequest first = RawMaster.ask(1, 1);
    ResourceRequest second = RawMaster.ask(1, 2);
    first.setAllocationRequestId(10);
    second.setAllocationRequestId(20);
    master.allocate(first, second);
    assertGrantedInAll(master, 3);
    assertThat(master.granted)
        .extracting(Container::getAllocationRequestId)
        .containsExactlyInAnyOrder(10L, 20L, 20L);
  }

  @Test
  void hostRowAloneIsNotDemand() throws Exception {
    RawMaster master = rawMaster();
    ResourceRequest onHost = RawMaster.ask(1, 1);
    onHost.setResourceName(hosts().get(0));
    master.allocate(onHost);
    assertGrantedInAll(master, 0);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void blacklistedHostIsAvoided(int index) throws Exception {
    Master master = master();
    master.rm.updateBlacklist(List.of(hosts().get(index)), null);
    for (int i = 0; i < 4; i++) {
      master.rm.addContainerRequest(master.request().build());
    }
    assertThat(master.awaitGrants(4))
        .extracting(Container::getNodeId)
        .containsOnly(cluster.nodes.get(1 - index));
  }

  @Test
  void blacklistedRackIsAvoidedUntilItIsTakenOff() throws Exception {
    RawMaster master = rawMaster();
    master.blacklist(List.of("/default-rack"), List.of(), RawMaster.ask(1, 1));
    assertGrantedInAll(master, 0);
    master.blacklist(List.of(), List.of("/default-rack"));
    assertGrantedInAll(master, 1);
  }

  @Test
  void everythingCannotBeBlacklisted() throws Exception {
    RawMaster master = rawMaster();
    assertThatThrownBy(() -> master.blacklist(List.of(ResourceRequest.ANY), List.of()))
        .isInstanceOf(InvalidResourceBlacklistRequestException.class);
  }

  @Test
  void strictLocalityIsObeyed() throws Exception {
    Master master = master();
    for (int index : new int[] {1, 1, 0, 0}) {
      NodeId node = cluster.nodes.get(index);
      assertThat(master.obtainOn(node).getNodeId()).isEqualTo(node);
    }
  }

  @Test
  void strictAskForAnAbsentHostWaits() throws Exception {
    Master master = master();
    master.rm.addContainerRequest(onAbsentHost(master).relaxLocality(false).build());
    master.heartbeat();
    letEveryNodeBeOffered();
    master.heartbeat();
    assertThat(master.unclaimed).isEmpty();
  }

  @Test
  void preferenceForAnAbsentHostGivesWay() throws Exception {
    Master master = master();
    assertThat(master.obtain(onAbsentHost(master).build()).getNodeId()).isIn(cluster.nodes);
  }

  private static ContainerRequest.ContainerRequestBuilder onAbsentHost(Master master) {
    return master.request().nodes(new String[] {"127.0.0.99"});
  }

  private List<String> hosts() {
    return cluster.nodes.stream().map(NodeId::getHost).toList();
  }

  private Resource grantFor(Resource size) throws Exception {
    RawMaster master = rawMaster();
    ResourceRequest ask = RawMaster.ask(1, 1);
    ask.setCapability(size);
    master.allocate(ask);
    master.awaitGranted(1);
    return master.granted.get(0).getResource();
  }

  private void assertWholeCallRefused(ResourceRequest bad, Class<?> exception) throws Exception {
    RawMaster master = rawMaster();
    assertThatThrownBy(() -> master.allocate(RawMaster.ask(1, 1), bad))
        .isExactlyInstanceOf(exception);
    assertGrantedInAll(master, 0);
    assertThat(master.responseId).as("a refused call uses up no id").isEqualTo(1);
  }

  private void assertGrantedInAll(RawMaster master, int total) throws Exception {
    master.awaitGranted(total);
    letEveryNodeBeOffered();
    master.allocate();
    assertThat(master.granted).hasSize(total);
  }
}
