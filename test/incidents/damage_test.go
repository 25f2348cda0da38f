package incidents

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// onEachStore gives a story the settings of each kind of store.
func onEachStore(t *testing.T, story func(*testing.T, stock.Settings)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		story(t, nil)
	})
	t.Run("etcd", func(t *testing.T) {
		t.Parallel()
		story(t, onEtcd(t))
	})
}

// An AM unregisters with 8 MB of diagnostics, which is more than ZooKeeper or etcd takes in one write.
func TestHugeDiagnostics(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, settings stock.Settings) {
		huge := "the cause\n" + strings.Repeat("\tat a.Frame(é)\n", 8<<20/16)
		s := startOutageSite(t, settings)
		cut, whole, bystander := s.startAM(), s.startAM(), s.startAM()
		cut.finish(yarn.FinalFailed, huge)

		s.stop()
		s.start(stock.Settings{"yarn.app.attempt.diagnostics.limit.kc": "16384"})
		whole.register()
		whole.finish(yarn.FinalFailed, huge)

		s.stop()
		s.start(nil)
		if kept := s.report(cut.id).Diagnostics; len(kept) > 65<<10 || !strings.HasPrefix(kept, huge[:1000]) {
			t.Errorf("by default, %d bytes are kept, from %.100q", len(kept), kept)
		}
		if kept := s.report(whole.id).Diagnostics; kept != huge {
			t.Errorf("under a higher limit, %d of %d bytes are kept", len(kept), len(huge))
		}
		if answer := s.why(cut.id).Answer; !strings.Contains(answer, "the cause") || len(answer) > 1000 {
			t.Errorf("why answers with %d bytes: %.200s", len(answer), answer)
		}
		s.join(s.deafNode("127.0.0.1"), 4096)
		bystander.register()
		bystander.obtain()
	})
}

func recordOf(kind string, id yarn.ApplicationID) string {
	return fmt.Sprintf("%s/%019d-%010d", kind, id.ClusterTimestamp, id.Sequence)
}

// damage spoils records. On the disk it turns a bit of each. In etcd it stores what cannot be decoded, under a good checksum.
func (s *outageSite) damage(keys ...string) {
	var sealed [][]byte
	inEtcd := s.settings["bobbin.store.etcd.endpoints"] != ""
	s.withStore(func(state store.Store) {
		for _, key := range keys {
			value, err := state.Get(key)
			must(s.t, err)
			if sealed = append(sealed, store.Seal(key, value)); inEtcd {
				must(s.t, store.Commit(state, store.Put(key, []byte{0xff})))
			}
		}
	})
	if inEtcd {
		return
	}
	file, err := os.ReadFile(s.stateFile())
	must(s.t, err)
	for _, sound := range sealed {
		spoilt := bytes.Clone(sound)
		spoilt[len(spoilt)-1] ^= 1
		file = bytes.ReplaceAll(file, sound, spoilt)
	}
	must(s.t, os.WriteFile(s.stateFile(), file, 0o600))
}

// One record of each kind is damaged, each of another application.
func TestDamagedRecords(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, settings stock.Settings) {
		s := startOutageSite(t, settings)
		ended := func(words string) yarn.ApplicationID {
			am := s.startAM()
			am.finish(yarn.FinalFailed, words)
			return am.id
		}
		done, diagnostics, attempt, sound := ended("one"), ended("two"), ended("three"), ended("four")
		node := s.deafNode("127.0.0.2")
		s.join(node, 2048)
		live, holder := s.startAM(), s.startAM()
		orphan, held := live.obtain(), holder.obtain()
		s.heartbeat(node, orphan, held)
		// The node is full, so these wait.
		launch, waiting := s.submitScript("exit 7"), s.submitScript("exit 8")
		must(t, s.rm.Stop()) // which saves the holdings

		damaged := []string{recordOf("live", live.id), recordOf("launch", launch), recordOf("done", done), recordOf("attempt", attempt) + "/0000000001", "holdings/" + node.String()}
		s.damage(damaged...)
		if settings == nil { // text has nothing to decode
			s.damage(recordOf("diagnostics", diagnostics))
		}
		s.start(nil)
		s.join(node, 2048, running(orphan), running(held))
		if stopped := s.heartbeat(node, orphan, held).GetContainersToCleanup(); len(stopped) != 1 || stopped[0].Yarn() != orphan.GetId().Yarn() {
			t.Errorf("the node is to stop %v, where only %v has lost its application", stopped, orphan.GetId())
		}
		s.startNode()

		if report := s.report(live.id); report.State != yarn.ApplicationFailed {
			t.Errorf("the application that was lost is %s", report.State)
		}
		check.Contains(t, s.why(live.id).Answer, damaged[0], "is damaged")
		check.Contains(t, s.awaitEnd(launch).Diagnostics, damaged[1], "is damaged")
		_, err := s.lookUp(done)
		check.Contains(t, fmt.Sprint(err), "has ended, but how is not known", damaged[2])
		check.Contains(t, s.whyNot(done), "has ended, but how is not known", damaged[2])
		e := s.why(attempt)
		check.Contains(t, fmt.Sprint(e.Answer, e.Unknown), "three", "1 of its attempts cannot be read")
		if settings == nil {
			check.Contains(t, s.report(diagnostics).Diagnostics, recordOf("diagnostics", diagnostics), "is damaged")
		}
		check.Contains(t, s.rm.Log(), damaged...)

		check.Contains(t, s.report(sound).Diagnostics, "four")
		check.Contains(t, s.awaitEnd(waiting).Diagnostics, "exitCode: 8")
		holder.register()
		if ended := holder.allocate(nil).GetCompletedContainerStatuses(); len(ended) > 0 || s.report(holder.id).Usage.Containers != 1 {
			t.Errorf("with its node's holdings damaged, an application has %+v, and is told of %v", s.report(holder.id).Usage, ended)
		}
		listed := pb.Map(invoke(t, protocol.GetApplications, s.clients, &pb.ApplicationsRequest{}).GetApplications(), idOf)
		slices.SortFunc(listed, yarn.ApplicationID.Compare)
		if want := []yarn.ApplicationID{diagnostics, attempt, sound, live.id, holder.id, launch, waiting}; !slices.Equal(listed, want) {
			t.Errorf("the listing has %v, want %v", listed, want)
		}

		// Its owner cannot be told from anyone else any more, and must still hear the cause.
		s.stop()
		s.start(stock.Settings{"yarn.acl.enable": "true", "yarn.admin.acl": "nobody", "yarn.scheduler.capacity.root.acl_administer_queue": "nobody"})
		check.Contains(t, s.report(live.id).Diagnostics, damaged[0])
		if times := strings.Count(s.rm.Log(), "starting without a stored record"); times != 2 {
			t.Errorf("two records were skipped at a start, and that is logged %d times", times)
		}
	})
}

func idOf(report *pb.ApplicationReport) yarn.ApplicationID { return report.GetApplicationId().Yarn() }

func (s *outageSite) whyNot(id yarn.ApplicationID) string {
	output, err := stock.BobbinCommand(s.t, "why", "--conf", s.conf, id.String()).CombinedOutput()
	if err == nil {
		s.t.Errorf("why succeeded, with %s", output)
	}
	return string(output)
}
