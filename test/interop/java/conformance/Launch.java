package conformance;

import static conformance.Await.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.junit.jupiter.api.Test;

/** What a container's process finds when it starts. */
class Launch extends Topic {
  @Test
  void nodeDescribesTheContainer() throws Exception {
    Container container = master().startPuppet();
    ContainerId id = container.getId();
    String app = id.getApplicationAttemptId().getApplicationId().toString();
    Map<String, String> env = puppets.environment(id);
    assertThat(env)
        .containsEntry("CONTAINER_ID", id.toString())
        .containsEntry("NM_HOST", container.getNodeId().getHost())
        .containsEntry("NM_PORT", Integer.toString(container.getNodeId().getPort()))
        .containsEntry("NM_HTTP_PORT", container.getNodeHttpAddress().split(":")[1])
        .containsEntry("USER", Cluster.USER)
        .containsEntry("LOGNAME", Cluster.USER)
        .containsEntry("HOME", "/home/")
        .containsEntry("JVM_PID", Long.toString(puppets.awaitStart(id)))
        .containsEntry("PWD", env.get("LOCAL_DIRS") + "/" + id)
        .containsEntry("HADOOP_TOKEN_FILE_LOCATION", env.get("PWD") + "/container_tokens")
        .containsKey("PATH")
        .doesNotContainKeys("APPLICATION_WEB_PROXY_BASE", "APP_SUBMIT_TIME_ENV");
    assertThat(env.get("LOCAL_DIRS")).endsWith("/local/usercache/alice/appcache/" + app);
    assertThat(env.get("LOCAL_USER_DIRS")).endsWith("/local/usercache/alice/");
    assertThat(env.get("LOG_DIRS")).endsWith("/logs/" + app + "/" + id);
    assertThat(Path.of(env.get("LOG_DIRS"))).isDirectory();
    assertThat(Path.of(env.get("PWD"), "tmp")).isDirectory();
  }

  @Test
  void masterLearnsOfItsApplication() throws Exception {
    long before = System.currentTimeMillis();
    App app = submit();
    Map<String, String> env = puppets.environment(app.amContainer(1));
    assertThat(env).containsEntry("APPLICATION_WEB_PROXY_BASE", "/proxy/" + app.id);
    assertThat(Long.parseLong(env.get("APP_SUBMIT_TIME_ENV")))
        .isBetween(before, app.report().getStartTime());
  }

  @Test
  void contextOverridesWhatIsInheritedButNotTheNodesOwn() throws Exception {
    Map<String, String> env =
        environmentGiven(Map.of("TZ", "Pacific/Nauru", "PATH", "/usr/bin:/bin", "NM_PORT", "1"));
    assertThat(env).containsEntry("TZ", "Pacific/Nauru").containsEntry("PATH", "/usr/bin:/bin");
    assertThat(env.get("NM_PORT")).isNotEqualTo("1");
  }

  @Test
  void variablesFollowThoseTheyMention() throws Exception {
    Map<String, String> given =
        Map.of(
            "A", "$Z-a", "Z", "${B}-z", "B", "{{Y}}-b", "Y", "y", "LENGTH", "${#A}", "HERE",
            "$PWD/x");
    Map<String, String> env = environmentGiven(given);
    assertThat(env)
        .containsEntry("A", "y-b-z-a")
        .containsEntry("LENGTH", "7")
        .containsEntry("HERE", env.get("PWD") + "/x");
  }

  @Test
  void valuesAreShellSourceInDoubleQuotes() throws Exception {
    Map<String, String> given =
        Map.of("RUN", "$(echo ran)", "KEPT", "a  'b' * \\$c", "TWO", "a\nb", "EMPTY", "");
    assertThat(environmentGiven(given))
        .containsEntry("RUN", "ran")
        .containsEntry("KEPT", "a  'b' * $c")
        .containsEntry("TWO", "a\nb")
        .containsEntry("EMPTY", "");
  }

  @Test
  void placeholdersInValues() throws Exception {
    Map<String, String> env =
        environmentGiven(Map.of("LOG", "<LOG_DIR>/gc", "CP", "a<CPS>b", "UNPAIRED", "x}}y"));
    assertThat(env)
        .containsEntry("LOG", env.get("LOG_DIRS") + "/gc")
        .containsEntry("CP", "a:b")
        .containsEntry("UNPAIRED", "xy");
  }

  @Test
  void placeholdersInCommands() throws Exception {
    assertThat(argumentsGiven("a<CPS>b", "{{USER}}", "<LOG_DIR>"))
        .satisfiesExactly(
            path -> assertThat(path).isEqualTo("a:b"),
            user -> assertThat(user).isEqualTo(Cluster.USER),
            logs -> assertThat(logs).matches(".*/logs/application_\\w+/container_\\w+"));
  }

  /** The first reading is inside double quotes, where single quotes protect nothing. */
  @Test
  void commandIsReadTwice() throws Exception {
    assertThat(
            argumentsGiven(
                "two words", "'one word'", "'$USER'", "'\\$USER'", "\\\"a  b\\\"", "a\\\\\\\\b"))
        .containsExactly("two", "words", "one word", Cluster.USER, "$USER", "a  b", "a\\b");
  }

  @Test
  void credentialsArriveWithAnAmrmTokenOnlyForTheMaster() throws Exception {
    Credentials given = new Credentials();
    given.addSecretKey(new Text("shuffle"), new byte[] {1, 2, 3});
    given.addToken(
        new Text("alias"),
        new org.apache.hadoop.security.token.Token<>(
            new byte[200], new byte[] {4}, new Text("OTHER_KIND"), new Text("service")));
    DataOutputBuffer buffer = new DataOutputBuffer();
    given.writeTokenStorageToStream(buffer);
    ContainerLaunchContext launch = puppets.launch();
    launch.setTokens(ByteBuffer.wrap(buffer.getData())); // with its unused tail, as Spark sends it

    App app = submit(context -> context.setAMContainerSpec(launch));
    Credentials ofMaster = puppets.credentials(app.amContainer(1));
    Credentials ofWorker = puppets.credentials(app.master(1).startPuppet(launch).getId());
    for (Credentials found : List.of(ofMaster, ofWorker)) {
      assertThat(found.getSecretKey(new Text("shuffle"))).containsExactly(1, 2, 3);
      assertThat(found.getToken(new Text("alias"))).isEqualTo(given.getToken(new Text("alias")));
    }
    assertThat(ofMaster.numberOfTokens()).isEqualTo(2);
    assertThat(ofWorker.numberOfTokens()).isEqualTo(1);
  }

  @Test
  void directoriesGoWhenTheirOwnersEndButLogsStay() throws Exception {
    Master master = master();
    ContainerId id = master.startPuppet().getId();
    Map<String, String> env = puppets.environment(id);
    puppets.exit(id, 0);
    master.heartbeatUntil(
        "the working directory to go", () -> Files.notExists(Path.of(env.get("PWD"))));
    assertThat(Path.of(env.get("LOCAL_DIRS"))).isDirectory();

    master.unregister(FinalApplicationStatus.SUCCEEDED, "");
    await(
        "the application's directory to go", () -> Files.notExists(Path.of(env.get("LOCAL_DIRS"))));
    assertThat(Path.of(env.get("LOG_DIRS"))).isDirectory();
  }

  private Map<String, String> environmentGiven(Map<String, String> variables) throws Exception {
    ContainerLaunchContext launch = puppets.launch();
    launch.setEnvironment(variables);
    return puppets.environment(master().startPuppet(launch).getId());
  }

  private List<String> argumentsGiven(String... words) throws Exception {
    Path out = puppets.dir.resolve("arguments");
    ContainerLaunchContext launch = Puppets.shell();
    launch.setCommands(
        Stream.concat(Stream.of(">" + out, "printf '%s\\n'"), Stream.of(words)).toList());
    ContainerStatus end = master().run(launch);
    assertThat(end.getExitStatus()).as(end.getDiagnostics()).isZero();
    return Files.readAllLines(out);
  }
}
