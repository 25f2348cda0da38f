package conformance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;
import org.apache.hadoop.yarn.client.cli.NodeCLI;
import org.apache.hadoop.yarn.client.cli.QueueCLI;
import org.apache.hadoop.yarn.client.cli.YarnCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestReporter;

/**
 * What every topic of the suite builds on. Cases run at the same time on shared clusters, so each
 * looks only at applications of its own, which are killed when it ends.
 *
 * <p>No case may ask which implementation it has. Assert exception classes and the phrases that
 * clients match, and leave other wording free.
 */
abstract class Topic {
  static final Resource SMALL = Resource.newInstance(128, 1);

  private static boolean warm;

  final Cluster cluster;
  final YarnClient client;
  Puppets puppets;

  private final List<App> apps = new ArrayList<>();
  private TestReporter reporter;

  Topic() {
    this(Cluster.USUAL);
  }

  Topic(Cluster cluster) {
    this.cluster = cluster;
    this.client = cluster.client;
  }

  @BeforeEach
  void begin(TestReporter reporter) throws Exception {
    this.reporter = reporter;
    puppets = new Puppets();
    if (cluster == Cluster.HURRIED) {
      warmUp();
    }
  }

  /** On a busy machine, a JVM's first launch or first call can take longer than a short timer. */
  private void warmUp() throws Exception {
    synchronized (Topic.class) {
      for (int tries = 1; !warm; tries++) {
        try {
          submit().master(1).startPuppet();
          warm = true;
        } catch (IOException | YarnException | AssertionError expired) {
          if (tries == 3) {
            throw expired;
          }
        }
      }
    }
  }

  @AfterEach
  void end() throws Exception {
    for (App app : apps) {
      app.discard();
    }
  }

  /** Describes a new application whose AM is a puppet, with one attempt. */
  ApplicationSubmissionContext submission() throws Exception {
    ApplicationSubmissionContext context =
        client.createApplication().getApplicationSubmissionContext();
    // When the case fails, the Go side prints what the daemons logged about this id.
    reporter.publishEntry("application", context.getApplicationId().toString());
    context.setResource(SMALL);
    context.setAMContainerSpec(puppets.launch());
    context.setMaxAppAttempts(1);
    return context;
  }

  App submit() throws Exception {
    return submit(context -> {});
  }

  App submit(Consumer<ApplicationSubmissionContext> adjust) throws Exception {
    ApplicationSubmissionContext context = submission();
    adjust.accept(context);
    App app = new App(cluster, puppets, context);
    try {
      client.submitApplication(context);
    } catch (YarnException e) {
      // YarnClient also throws for one that was accepted, and failed before its first look.
      ApplicationId id = context.getApplicationId();
      if (!e.getMessage().startsWith("Failed to submit " + id)
          || client.getApplicationAttempts(id).isEmpty()) {
        throw e;
      }
    }
    apps.add(app);
    return app;
  }

  App submitUnmanaged() throws Exception {
    return submit(context -> context.setUnmanagedAM(true));
  }

  /** Submits an unmanaged application. */
  App submitTo(String queue) throws Exception {
    return submitTo(queue, context -> {});
  }

  App submitTo(String queue, Consumer<ApplicationSubmissionContext> adjust) throws Exception {
    return submit(
        context -> {
          context.setQueue(queue);
          context.setUnmanagedAM(true);
          adjust.accept(context);
        });
  }

  /** The registered AM of a new application, for cases that do not care how it was launched. */
  Master master() throws Exception {
    return submitUnmanaged().master(1);
  }

  RawMaster rawMaster() throws Exception {
    RawMaster master = submitUnmanaged().rawMaster(1);
    master.register();
    return master;
  }

  /**
   * Returns once a newer application has been served on every node. Older asks have then had their
   * turn, so a case can assert that they got nothing without guessing how long to wait.
   */
  void letEveryNodeBeOffered() throws Exception {
    Master witness = master();
    for (NodeId node : cluster.nodes) {
      witness.obtainOn(node);
    }
  }

  /** The diagnostics of an application that is accepted, and that its queue then turns away. */
  String failureIn(String queue) throws Exception {
    ApplicationSubmissionContext context = submission();
    context.setQueue(queue);
    cluster.protocol.submitApplication(SubmitApplicationRequest.newInstance(context));
    App app = new App(cluster, puppets, context);
    return app.awaitState(YarnApplicationState.FAILED).getDiagnostics();
  }

  List<String> yarn(String command) throws Exception {
    return yarn(command, 0);
  }

  /** Runs a command as bin/yarn would, and returns its lines with their spacing evened out. */
  List<String> yarn(String command, int wantStatus) throws Exception {
    String[] args = command.split(" ");
    YarnCLI tool =
        switch (args[0]) {
          case "node" -> new NodeCLI();
          case "queue" -> new QueueCLI();
          default -> new ApplicationCLI();
        };
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    PrintStream out = new PrintStream(printed, true, UTF_8);
    tool.setSysOutPrintStream(out);
    tool.setSysErrPrintStream(out);
    tool.setConf(new YarnConfiguration(cluster.conf));
    int status =
        tool.run(tool instanceof ApplicationCLI ? args : Arrays.copyOfRange(args, 1, args.length));
    tool.stop();
    String text = printed.toString(UTF_8);
    assertThat(status).as(text).isEqualTo(wantStatus);
    return text.lines().map(line -> line.strip().replaceAll("\\s+", " ")).toList();
  }
}
