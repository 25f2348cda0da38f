import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.security.token.delegation.DelegationTokenIdentifier;
import org.apache.hadoop.hdfs.server.namenode.NameNodeAdapter;
import org.apache.hadoop.hdfs.tools.CryptoAdmin;
import org.apache.hadoop.hdfs.tools.ECAdmin;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.SaslRpcServer.AuthMethod;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs Hadoop's NameNodes and DataNodes in one JVM, and its commands too, so that none waits for a JVM to start.
 * A client sends one line of words between tabs: a user, or nothing for the superuser, and a command.
 * It is answered with what the command prints, and then one byte that is its status.
 */
public final class Hdfs {
  private static final PrintStream LOG = System.err;
  /** Where a thread's printing goes. The servers' threads print at any time, and that is no part of a reply. */
  private static final ThreadLocal<OutputStream> DESTINATION = ThreadLocal.withInitial(() -> LOG);

  private final Configuration settings = new HdfsConfiguration();
  private final MiniDFSCluster cluster;

  private Hdfs(File dir, int dataNodes) throws Exception {
    var servers = new HdfsConfiguration();
    // A DataNode takes any free ports on loopback, but for those that the settings name there.
    for (String key : new String[] {"dfs.datanode.address", "dfs.datanode.http.address", "dfs.datanode.ipc.address"}) {
      if (!servers.get(key).startsWith("127.")) {
        servers.set(key, "127.0.0.1:0");
      }
    }
    var builder = new MiniDFSCluster.Builder(servers, dir).numDataNodes(dataNodes).checkDataNodeAddrConfig(true);
    String service = settings.get("dfs.nameservices");
    if (service == null) {
      cluster = builder.nameNodePort(port("dfs.namenode.rpc-address")).nameNodeHttpPort(port("dfs.namenode.http-address")).build();
      return;
    }
    var pair = new MiniDFSNNTopology.NSConf(service);
    for (String id : settings.getTrimmedStrings("dfs.ha.namenodes." + service)) {
      String suffix = "." + service + "." + id;
      pair.addNN(new MiniDFSNNTopology.NNConf(id)
          .setIpcPort(port("dfs.namenode.rpc-address" + suffix)).setHttpPort(port("dfs.namenode.http-address" + suffix)));
    }
    cluster = builder.nnTopology(new MiniDFSNNTopology().addNameservice(pair)).build();
    cluster.transitionToActive(1); // so that a caller who starts with the first has to fail over
  }

  public static void main(String[] args) throws Exception {
    var hdfs = new Hdfs(new File(args[1]), Integer.parseInt(args[2]));
    System.setOut(new PrintStream(new ToDestination(), true, StandardCharsets.UTF_8));
    System.setErr(System.out);
    try (var server = new ServerSocket(Integer.parseInt(args[0]), 0, InetAddress.getLoopbackAddress())) {
      while (true) {
        try (var client = server.accept()) {
          hdfs.serve(client);
        } catch (Exception e) {
          e.printStackTrace();
        }
      }
    }
  }

  private int port(String key) {
    return settings.getSocketAddr(key, null, 0).getPort();
  }

  private void serve(Socket client) throws Exception {
    String line = new BufferedReader(new InputStreamReader(client.getInputStream(), StandardCharsets.UTF_8)).readLine();
    if (line == null) {
      return;
    }
    String[] words = line.split("\t", -1);
    var user = user(words[0]);
    var reply = client.getOutputStream();
    DESTINATION.set(reply);
    try {
      reply.write(user.doAs((PrivilegedExceptionAction<Integer>) () -> run(words[1], Arrays.copyOfRange(words, 2, words.length))));
    } catch (Exception e) {
      e.printStackTrace();
      reply.write(1);
    } finally {
      DESTINATION.remove();
    }
  }

  private static UserGroupInformation user(String name) throws IOException {
    var self = UserGroupInformation.getLoginUser();
    if (name.isEmpty()) {
      return self;
    }
    return UserGroupInformation.isSecurityEnabled() ? UserGroupInformation.createProxyUser(name, self) : UserGroupInformation.createRemoteUser(name);
  }

  private int run(String command, String[] args) throws Exception {
    switch (command) {
      case "dfs":
        return runTool(new FsShell(), args);
      case "ec":
        return runTool(new ECAdmin(settings), args);
      case "failover":
        int active = active();
        cluster.transitionToStandby(active);
        cluster.transitionToActive(1 - active);
        return 0;
      case "observe":
        cluster.transitionToObserver(1 - active());
        return 0;
      case "encrypt":
        var keys = cluster.getNamesystem(active()).getProvider();
        keys.createKey("key", new KeyProvider.Options(settings));
        keys.flush();
        return runTool(new CryptoAdmin(settings), new String[] {"-createZone", "-keyName", "key", "-path", args[0]});
      case "damage":
        var block = cluster.getNameNodeRpc(active()).getBlockLocations(args[0], 0, 1).get(0).getBlock();
        for (File replica : cluster.getAllBlockFiles(block)) {
          Files.write(replica.toPath(), new byte[0]);
        }
        return 0;
      case "stop-datanode":
        cluster.stopDataNode(Integer.parseInt(args[0]));
        return 0;
      case "token":
        printToken(args[0], args[1]);
        return 0;
      case "token-expiry":
        printTokenExpiry(args);
        return 0;
      default:
        throw new IllegalArgumentException("no command " + command);
    }
  }

  private void printToken(String owner, String renewer) throws Exception {
    var token = UserGroupInformation.createRemoteUser(owner, AuthMethod.KERBEROS)
        .doAs((PrivilegedExceptionAction<Token<?>>) () -> cluster.getNameNodeRpc(active()).getDelegationToken(new Text(renewer)));
    String name = settings.get("dfs.nameservices");
    String service = name == null ? settings.get("dfs.namenode.rpc-address") : "ha-hdfs:" + name;
    var hex = HexFormat.of();
    System.out.println(String.join(" ", hex.formatHex(token.getIdentifier()), hex.formatHex(token.getPassword()), token.getKind().toString(), service));
  }

  /** Takes an identifier, and perhaps a time to set first. */
  private void printTokenExpiry(String[] args) throws IOException {
    var id = new DelegationTokenIdentifier();
    id.readFields(new DataInputStream(new ByteArrayInputStream(HexFormat.of().parseHex(args[0]))));
    var names = cluster.getNamesystem(active());
    var tokens = NameNodeAdapter.getDtSecretManager(names);
    if (args.length > 1) {
      names.writeLock(); // or whoever asked for a token meanwhile would be told that there are none
      try {
        tokens.stopThreads(); // it takes such a change only as if from its edit log
        tokens.updatePersistedTokenRenewal(id, Long.parseLong(args[1]));
        tokens.startThreads();
      } finally {
        names.writeUnlock();
      }
    }
    try {
      System.out.println(tokens.getTokenExpiryTime(id));
    } catch (IOException unknown) {
      System.out.println(0);
    }
  }

  private int active() {
    return cluster.getNameNode(0).isActiveState() ? 0 : 1;
  }

  private int runTool(Tool tool, String[] args) throws Exception {
    return ToolRunner.run(new Configuration(settings), tool, args);
  }

  private static final class ToDestination extends OutputStream {
    @Override
    public void write(int b) throws IOException {
      DESTINATION.get().write(b);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      DESTINATION.get().write(bytes, offset, length);
    }
  }
}
