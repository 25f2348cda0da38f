package conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.security.sasl.SaslException;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.SecretManager.InvalidToken;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.ContainerManagementProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.ContainerUpdateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainerStatusesRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainerRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersResponse;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersRequest;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.SerializedException;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos.ContainerTokenIdentifierProto;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.junit.jupiter.api.Test;

/** Tokens that are forged, reused or shown to the wrong party. {@link Timers} has the expired. */
class Tokens extends Topic {
  @Test
  void schedulerRefusesACallerWithoutAToken() throws Exception {
    ApplicationMasterProtocol scheduler =
        cluster.scheduler(UserGroupInformation.createRemoteUser("bob"));
    assertThatThrownBy(() -> scheduler.allocate(RawMaster.request(0)))
        .isInstanceOf(AccessControlException.class);
  }

  @Test
  void amrmTokenWithAWrongPassword() throws Exception {
    App app = submitUnmanaged();
    RawMaster forger = new RawMaster(app, cluster, withWrongPassword(app.amrmToken(1)));
    assertThatThrownBy(forger::register).isInstanceOf(SaslException.class);
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.ACCEPTED);
  }

  @Test
  void amrmTokenRewrittenForAnotherApplication() throws Exception {
    Token own = submitUnmanaged().amrmToken(1);
    App other = submitUnmanaged();
    RawMaster forger =
        new RawMaster(
            other, cluster, withIdentifier(own, bytes(other.amrmToken(1).getIdentifier())));
    assertThatThrownBy(forger::register).isInstanceOf(SaslException.class);
  }

  @Test
  void amrmTokenUnderAnUnknownKey() throws Exception {
    App app = submitUnmanaged();
    Token real = app.amrmToken(1);
    int keyId = client.getAMRMToken(app.id).decodeIdentifier().getKeyId();
    byte[] identifier = new AMRMTokenIdentifier(app.attemptId(1), keyId + 1000).getBytes();
    RawMaster forger = new RawMaster(app, cluster, withIdentifier(real, identifier));
    assertThatThrownBy(forger::register).isInstanceOf(InvalidToken.class);
  }

  @Test
  void amrmTokenOfAFinishedAttempt() throws Exception {
    App app = submit(context -> context.setMaxAppAttempts(2));
    Token old = app.amrmToken(1);
    app.exitAm(1, 1);
    app.awaitLaunch(2);
    assertThatThrownBy(new RawMaster(app, cluster, old)::register).isInstanceOf(InvalidToken.class);
  }

  @Test
  void amrmTokenIsShownOnlyToTheSubmitter() throws Exception {
    App app = submitUnmanaged();
    assertThat(app.amrmToken(1)).isNotNull();
    ApplicationClientProtocol asBob = cluster.connect("bob", ApplicationClientProtocol.class);
    ApplicationReport report =
        asBob
            .getApplicationReport(GetApplicationReportRequest.newInstance(app.id))
            .getApplicationReport();
    assertThat(report.getAMRMToken()).isNull();
  }

  @Test
  void nmTokenWithAWrongPassword() throws Exception {
    Master master = master();
    Container container = master.obtain();
    Token forged = withWrongPassword(master.nmToken(container.getNodeId()));
    assertThatThrownBy(() -> start(container.getNodeId(), forged, container.getContainerToken()))
        .isInstanceOf(SaslException.class);
    master.startPuppet(container);
  }

  @Test
  void nmTokenOfAnotherNode() throws Exception {
    Master master = master();
    Container here = master.obtainOn(cluster.nodes.get(0));
    Container there = master.obtainOn(cluster.nodes.get(1));
    Token wrong = master.nmToken(there.getNodeId());
    assertThatThrownBy(() -> start(here.getNodeId(), wrong, here.getContainerToken()))
        .isInstanceOf(InvalidToken.class);
  }

  @Test
  void nmTokenOfAnotherApplication() throws Exception {
    NodeId node = cluster.nodes.get(0);
    Master owner = master();
    Container container = owner.obtainOn(node);
    Master stranger = master();
    stranger.obtainOn(node);
    Token wrong = stranger.nmToken(node);
    ContainerId id = container.getId();
    assertRefused(start(node, wrong, container.getContainerToken()).getFailedRequests(), id);

    owner.startPuppet(container);
    ContainerManagementProtocol calls = cluster.node(node, wrong);
    assertRefused(
        calls.stopContainers(StopContainersRequest.newInstance(List.of(id))).getFailedRequests(),
        id);
    assertRefused(
        calls
            .getContainerStatuses(GetContainerStatusesRequest.newInstance(List.of(id)))
            .getFailedRequests(),
        id);
    puppets.exit(id, 4);
    assertThat(owner.awaitEnd(container).getExitStatus()).isEqualTo(4);
  }

  @Test
  void containerTokenWithAWrongPassword() throws Exception {
    Master master = master();
    Container container = master.obtain();
    assertCallFails(master, container, withWrongPassword(container.getContainerToken()));
  }

  @Test
  void containerTokenRewrittenForMoreMemory() throws Exception {
    Master master = master();
    Container container = master.obtain();
    Token real = container.getContainerToken();
    var identifier =
        ContainerTokenIdentifierProto.parseFrom(bytes(real.getIdentifier())).toBuilder();
    identifier.getResourceBuilder().setMemory(4096);
    assertCallFails(master, container, withIdentifier(real, identifier.build().toByteArray()));
  }

  @Test
  void containerTokenOfAnotherNode() throws Exception {
    Master master = master();
    Container here = master.obtainOn(cluster.nodes.get(0));
    assertCallFails(master, here, master.obtainOn(cluster.nodes.get(1)).getContainerToken());
  }

  @Test
  void containerTokenIsGoodOnce() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    NodeId node = container.getNodeId();
    Token token = container.getContainerToken();
    assertRefused(start(node, master.nmToken(node), token).getFailedRequests(), container.getId());

    puppets.exit(container.getId(), 0);
    assertThat(master.awaitEnd(container).getExitStatus()).isZero();
    master.run(Puppets.shell("true")); // by now the node may have forgotten the first container
    assertRefused(start(node, master.nmToken(node), token).getFailedRequests(), container.getId());
  }

  @Test
  void updateTokenRewrittenForMoreMemory() throws Exception {
    Master master = master();
    Container container = master.startPuppet();
    Token real = container.getContainerToken();
    var identifier =
        ContainerTokenIdentifierProto.parseFrom(bytes(real.getIdentifier())).toBuilder();
    identifier.setVersion(1).getResourceBuilder().setMemory(4096);
    Token forged = withIdentifier(real, identifier.build().toByteArray());
    assertUpdateIsRefused(master, container, forged);
    assertThat(master.statusOnNode(container).getCapability()).isEqualTo(SMALL);
  }

  @Test
  void updateTokenShownByAnotherApplication() throws Exception {
    Master owner = master();
    Container grown = owner.resize(owner.startPuppet(), Resource.newInstance(256, 1));
    Master stranger = master();
    stranger.obtainOn(grown.getNodeId());
    assertUpdateIsRefused(stranger, grown, grown.getContainerToken());
    assertThat(owner.statusOnNode(grown).getCapability()).isEqualTo(SMALL);
    owner.nm.updateContainerResource(grown);
  }

  @Test
  void oneRefusalDoesNotSpoilABatch() throws Exception {
    Master master = master();
    Container used = master.startPuppet();
    NodeId node = used.getNodeId();
    Container fresh = master.obtainOn(node);
    StartContainersResponse response =
        start(node, master.nmToken(node), used.getContainerToken(), fresh.getContainerToken());
    assertRefused(response.getFailedRequests(), used.getId());
    assertThat(response.getSuccessfullyStartedContainers()).containsExactly(fresh.getId());
    puppets.awaitStart(fresh.getId());
  }

  private StartContainersResponse start(NodeId node, Token nmToken, Token... containerTokens)
      throws Exception {
    List<StartContainerRequest> requests =
        Stream.of(containerTokens)
            .map(t -> StartContainerRequest.newInstance(puppets.launch(), t))
            .toList();
    return cluster
        .node(node, nmToken)
        .startContainers(StartContainersRequest.newInstance(requests));
  }

  /** A token that does not verify names no container to blame, so the whole call fails. */
  private void assertCallFails(Master master, Container container, Token bad) throws Exception {
    NodeId node = container.getNodeId();
    assertThatThrownBy(() -> start(node, master.nmToken(node), bad))
        .isInstanceOf(InvalidToken.class);
    master.startPuppet(container);
  }

  /** The class is left free: Hadoop trips over its own refusal, with a NullPointerException. */
  static void assertUpdateIsRefused(Master master, Container container, Token token) {
    ContainerManagementProtocol node = master.nodeOf(container);
    ContainerUpdateRequest request = ContainerUpdateRequest.newInstance(List.of(token));
    assertThatThrownBy(
        () -> {
          for (var failure : node.updateContainer(request).getFailedRequests().values()) {
            throw failure.deSerialize();
          }
        });
  }

  private static void assertRefused(
      Map<ContainerId, SerializedException> failures, ContainerId id) {
    assertThat(failures).containsOnlyKeys(id);
    assertThat(failures.get(id).deSerialize()).isExactlyInstanceOf(YarnException.class);
  }

  private static Token withWrongPassword(Token token) {
    byte[] password = bytes(token.getPassword());
    password[0] ^= 1;
    return Token.newInstance(
        bytes(token.getIdentifier()), token.getKind(), password, token.getService());
  }

  private static Token withIdentifier(Token token, byte[] identifier) {
    return Token.newInstance(
        identifier, token.getKind(), bytes(token.getPassword()), token.getService());
  }

  private static byte[] bytes(ByteBuffer buffer) {
    byte[] copy = new byte[buffer.remaining()];
    buffer.duplicate().get(copy);
    return copy;
  }
}
