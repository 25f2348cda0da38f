package conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationResponse;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the RM accepts, fills in and refuses when an application is submitted. */
class Submissions extends Topic {
  @Test
  void newApplicationsGetRisingIdsAndTheLimits() throws Exception {
    GetNewApplicationResponse first = client.createApplication().getNewApplicationResponse();
    GetNewApplicationResponse second = client.createApplication().getNewApplicationResponse();
    assertThat(second.getApplicationId().getId()).isGreaterThan(first.getApplicationId().getId());
    assertThat(second.getApplicationId().getClusterTimestamp())
        .isEqualTo(first.getApplicationId().getClusterTimestamp());
    assertThat(first.getMaximumResourceCapability()).isEqualTo(Resource.newInstance(4096, 4));
  }

  @Test
  void omittedFieldsGetDefaults() throws Exception {
    ApplicationReport report = submitUnmanaged().report();
    assertThat(report.getName()).isEqualTo("N/A");
    assertThat(report.getApplicationType()).isEqualTo("YARN");
    assertThat(report.getQueue()).isEqualTo("root.default");
    assertThat(report.getUser()).isEqualTo(Cluster.USER);
    assertThat(report.getPriority()).isEqualTo(Priority.newInstance(0));
  }

  @Test
  void givenFieldsAreReported() throws Exception {
    App app =
        submit(
            context -> {
              context.setApplicationName("naïve <b>name</b>");
              context.setApplicationType("a type of more than twenty characters");
              context.setApplicationTags(Set.of("nightly", "team:etl"));
              context.setQueue("root.default");
            });
    ApplicationReport report = app.report();
    assertThat(report.getName()).isEqualTo("naïve <b>name</b>");
    assertThat(report.getApplicationType()).isEqualTo("a type of more than ");
    assertThat(report.getApplicationTags()).containsExactlyInAnyOrder("nightly", "team:etl");
    assertThat(report.getQueue()).isEqualTo("root.default");
  }

  @Test
  void repeatedSubmissionIsIgnored() throws Exception {
    App app = submit(context -> context.setApplicationName("first"));
    app.awaitLaunch(1);
    app.submission.setApplicationName("second");
    client.submitApplication(app.submission);
    assertThat(app.report().getName()).isEqualTo("first");

    app.kill();
    cluster.protocol.submitApplication(SubmitApplicationRequest.newInstance(app.submission));
    assertThat(app.report().getYarnApplicationState()).isEqualTo(YarnApplicationState.KILLED);
    assertThat(app.attempts()).hasSize(1);
  }

  @Test
  void masterSizeIsRoundedUp() throws Exception {
    App app = submit(context -> context.setResource(Resource.newInstance(200, 1)));
    assertThat(client.getContainerReport(app.amContainer(1)).getAllocatedResource())
        .isEqualTo(Resource.newInstance(256, 1));
  }

  /** MapReduce sends the request, and Spark the plain size. */
  @Test
  void masterRequestWinsOverThePlainSize() throws Exception {
    ResourceRequest request = RawMaster.ask(0, 1);
    request.setCapability(Resource.newInstance(512, 1));
    App app = submit(context -> context.setAMContainerResourceRequests(List.of(request)));
    assertThat(client.getContainerReport(app.amContainer(1)).getAllocatedResource().getMemorySize())
        .isEqualTo(512);
  }

  @ParameterizedTest
  @CsvSource({"4097, 1", "128, 5", "-1, 1", "128, -1"})
  void masterOfAnImpossibleSizeIsRefused(long memory, int vcores) throws Exception {
    assertRefused(
        InvalidResourceRequestException.class,
        context -> context.setResource(Resource.newInstance(memory, vcores)));
  }

  @Test
  void masterWithoutASizeIsRefused() throws Exception {
    assertRefused(InvalidResourceRequestException.class, context -> context.setResource(null));
  }

  @Test
  void labelIsRefusedWhileLabelsAreOff() throws Exception {
    assertRefused(
        InvalidLabelResourceRequestException.class,
        context -> context.setNodeLabelExpression("gpu"));
  }

  @Test
  void tooManyTagsAreRefused() throws Exception {
    Set<String> tags = IntStream.range(0, 11).mapToObj(i -> "tag" + i).collect(Collectors.toSet());
    assertRefused(YarnException.class, context -> context.setApplicationTags(tags));
  }

  /** The call itself succeeds. YarnClient learns of the failure from the report. */
  @ParameterizedTest
  @ValueSource(strings = {"nowhere", "root"})
  void queueThatIsNotALeafFailsTheApplication(String queue) throws Exception {
    ApplicationSubmissionContext context = submission();
    context.setQueue(queue);
    assertThatThrownBy(() -> client.submitApplication(context))
        .isInstanceOf(YarnException.class)
        .hasMessageContaining("queue")
        .hasMessageContaining(queue);
    ApplicationReport report = client.getApplicationReport(context.getApplicationId());
    assertThat(report.getYarnApplicationState()).isEqualTo(YarnApplicationState.FAILED);
    assertThat(report.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.FAILED);
  }

  private void assertRefused(Class<?> exception, Consumer<ApplicationSubmissionContext> spoil)
      throws Exception {
    ApplicationSubmissionContext context = submission();
    spoil.accept(context);
    assertThatThrownBy(() -> client.submitApplication(context)).isExactlyInstanceOf(exception);
    assertThatThrownBy(() -> client.getApplicationReport(context.getApplicationId()))
        .isInstanceOf(ApplicationNotFoundException.class);
  }
}
