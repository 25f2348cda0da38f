package conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.junit.jupiter.api.Test;

/** What an ask gets under Hadoop's default sizes. {@link Strict} has a site that allows more. */
class Sizes extends Topic {
  Sizes() {
    super(Cluster.HURRIED);
  }

  @Test
  void memoryIsRoundedUp() throws Exception {
    Master master = master();
    Container container = master.startPuppet(master.obtain(Resource.newInstance(1300, 1)));
    assertThat(container.getResource()).isEqualTo(Resource.newInstance(2048, 1));
    assertThat(master.statusOnNode(container).getCapability()).isEqualTo(container.getResource());
  }

  @Test
  void sevenVcoresAreRefused() throws Exception {
    Master master = master();
    assertThatThrownBy(() -> master.obtain(Resource.newInstance(1300, 7)))
        .isInstanceOf(InvalidResourceRequestException.class)
        .hasMessageContaining("vcores");
  }

  @Test
  void editingTheGrantChangesNothing() throws Exception {
    Master master = master();
    Container container = master.obtain();
    container.setResource(Resource.newInstance(1300, 7));
    master.startPuppet(container);
    Resource granted = Resource.newInstance(1024, 1);
    assertThat(master.statusOnNode(container).getCapability()).isEqualTo(granted);
    assertThat(master.sizeAtRm(container)).isEqualTo(granted);
  }
}
