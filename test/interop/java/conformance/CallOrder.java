package conformance;

import static conformance.Await.await;
import static conformance.Await.awaitValue;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.client.AMRMClientUtils;
import org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException;
import org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An AM's calls when they come early, twice or out of order. */
class CallOrder extends Topic {
  @Test
  void callsBeforeRegistrationAreRefused() throws Exception {
    RawMaster master = submitUnmanaged().rawMaster(1);
    assertThatThrownBy(master::allocate)
        .isInstanceOf(ApplicationMasterNotRegisteredException.class);
    assertThatThrownBy(master::finish).isInstanceOf(ApplicationMasterNotRegisteredException.class);
    master.register();
    assertThat(master.allocate().getResponseId()).isEqualTo(1);
  }

  @Test
  void secondRegistrationIsRefused() throws Exception {
    RawMaster master = rawMaster();
    master.allocate();
    assertThatThrownBy(master::register)
        .isInstanceOf(InvalidApplicationMasterRequestException.class)
        .hasMessageContaining("Application Master is already registered : " + master.app.id);
    assertThat(master.allocate().getResponseId()).isEqualTo(2);
  }

  @Test
  void unmanagedMasterThatKeepsContainersMayRegisterAgain() throws Exception {
    App app =
        submit(
            context -> {
              context.setUnmanagedAM(true);
              context.setKeepContainersAcrossApplicationAttempts(true);
            });
    Token token = app.amrmToken(1);
    Container worker = app.master(1).startPuppet();

    RawMaster successor = new RawMaster(app, cluster, token);
    assertThat(successor.register().getContainersFromPreviousAttempts())
        .extracting(Container::getId)
        .containsExactly(worker.getId());
    assertThat(successor.allocate().getResponseId()).isEqualTo(1);
  }

  @Test
  void repeatedCallGetsTheSameReply() throws Exception {
    RawMaster master = rawMaster();
    master.allocate(RawMaster.ask(1, 1));
    master.awaitGranted(1);

    AllocateResponse again =
        master.scheduler.allocate(RawMaster.request(master.responseId - 1, RawMaster.ask(2, 5)));
    assertThat(again.getResponseId()).isEqualTo(master.responseId);
    assertThat(again.getAllocatedContainers()).isEqualTo(master.granted);
    assertThat(again.getNMTokens()).hasSize(1).isEqualTo(master.nmTokens);

    letEveryNodeBeOffered();
    master.allocate();
    assertThat(master.granted).as("the repeat's asks are ignored").hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 4, -1, Integer.MAX_VALUE})
  void callOutOfOrderIsRefusedAndTheMasterCarriesOn(int wrongId) throws Exception {
    RawMaster master = rawMaster();
    for (int id = 1; id <= 3; id++) {
      assertThat(master.allocate().getResponseId()).isEqualTo(id);
    }
    assertThatThrownBy(() -> master.scheduler.allocate(RawMaster.request(wrongId)))
        .isInstanceOf(InvalidApplicationMasterRequestException.class)
        .extracting(e -> AMRMClientUtils.parseExpectedResponseIdFromException(e.getMessage()))
        .isEqualTo(3);
    assertThat(master.allocate().getResponseId()).isEqualTo(4);
  }

  @Test
  void finishMayBeRepeated() throws Exception {
    RawMaster master = submit().rawMaster(1);
    ContainerId am = master.app.amContainer(1);
    master.register();
    await("unregistration", () -> master.finish().getIsUnregistered());
    assertThat(master.finish().getIsUnregistered()).isTrue();
    puppets.exit(am, 0);
  }

  @ParameterizedTest
  @CsvSource({"7, 1", "Infinity, 1", "-3, 0", "NaN, 0"})
  void progressIsClamped(float sent, float shown) throws Exception {
    RawMaster master = rawMaster();
    master.allocate(request -> request.setProgress(0.5f));
    await("progress", () -> master.app.report().getProgress() == 0.5f);
    master.allocate(request -> request.setProgress(sent));
    assertThat(awaitValue("progress", () -> master.app.report().getProgress(), p -> p != 0.5f))
        .isEqualTo(shown);
  }
}
