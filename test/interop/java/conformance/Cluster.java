package conformance;

import static conformance.Await.awaitValue;

import java.lang.reflect.UndeclaredThrowableException;
import java.net.InetSocketAddress;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.ContainerManagementProtocol;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.NMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** A client's view of a cluster that conformance_test.go started. Cases share it. */
final class Cluster {
  static final String USER = "alice";

  /** Two nodes, each on a host of its own. */
  static final Cluster USUAL = new Cluster("conformance.usual", 2);

  /** One node, with timers so short that a case can wait them out, and Hadoop's default sizes. */
  static final Cluster HURRIED = new Cluster("conformance.hurried", 1);

  /** One node that checks virtual memory and logs. Vcores count, and memory goes by 100 MB. */
  static final Cluster STRICT = new Cluster("conformance.strict", 1);

  /** Two nodes for {@link Administration} alone, which labels, resizes and decommissions them. */
  static final Cluster MANAGED = new Cluster("conformance.managed", 2);

  /** One node each, under the queues of {@link Tenants} and of {@link FairTenants}. */
  static final Cluster TENANTS = new Cluster("conformance.tenants", 1);

  static final Cluster FAIR = new Cluster("conformance.fair", 1);

  final Configuration conf = new YarnConfiguration();
  final YarnClient client = YarnClient.createYarnClient();

  /** The calls beneath {@link #client}, for what it hides or cannot send. */
  final ApplicationClientProtocol protocol;

  final List<NodeId> nodes;

  private Cluster(String confDirProperty, int size) {
    String dir = System.getProperty(confDirProperty);
    conf.addResource(new org.apache.hadoop.fs.Path(dir, "yarn-site.xml"));
    conf.setInt(YarnConfiguration.YARN_CLIENT_APPLICATION_CLIENT_PROTOCOL_POLL_INTERVAL_MS, 50);
    // A refusal that the client would retry for a quarter of an hour should fail its case instead.
    conf.setInt(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, 1000);
    conf.setInt(YarnConfiguration.CLIENT_NM_CONNECT_MAX_WAIT_MS, 1000);
    conf.setInt(YarnConfiguration.CLIENT_NM_CONNECT_RETRY_INTERVAL_MS, 250);
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(USER));
    client.init(conf);
    client.start();
    try {
      protocol = ClientRMProxy.createRMProxy(conf, ApplicationClientProtocol.class);
      List<NodeReport> running =
          awaitValue(
              "nodes", () -> client.getNodeReports(NodeState.RUNNING), n -> n.size() == size);
      nodes = running.stream().map(NodeReport::getNodeId).sorted().toList();
    } catch (Exception e) {
      throw new IllegalStateException("cannot use the cluster configured in " + dir, e);
    }
  }

  /** Connects to one of the ResourceManager's ports as a user who has no credentials. */
  <T> T connect(String user, Class<T> port) throws Exception {
    return as(
        UserGroupInformation.createRemoteUser(user), () -> ClientRMProxy.createRMProxy(conf, port));
  }

  /** Connects to the scheduler as whoever holds these credentials. */
  ApplicationMasterProtocol scheduler(UserGroupInformation user) throws Exception {
    return as(user, () -> ClientRMProxy.createRMProxy(conf, ApplicationMasterProtocol.class));
  }

  /** Opens a new connection to a node with any NM token, which NMClient would not do. */
  ContainerManagementProtocol node(NodeId node, Token nmToken) {
    InetSocketAddress address = NetUtils.createSocketAddr(node.toString());
    UserGroupInformation user = UserGroupInformation.createRemoteUser(USER);
    user.addToken(ConverterUtils.convertFromYarn(nmToken, address));
    return NMProxy.createNMProxy(
        conf, ContainerManagementProtocol.class, user, YarnRPC.create(conf), address);
  }

  /** Makes an identity that holds an AMRM token. Each has connections of its own. */
  UserGroupInformation holderOf(Token amrmToken) {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(USER);
    user.addToken(ConverterUtils.convertFromYarn(amrmToken, (Text) null));
    return user;
  }

  static <T> T as(UserGroupInformation user, PrivilegedExceptionAction<T> action) throws Exception {
    try {
      return user.doAs(action);
    } catch (UndeclaredThrowableException e) {
      throw (Exception) e.getCause(); // doAs wraps YarnException
    }
  }
}
