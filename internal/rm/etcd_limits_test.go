package rm

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	core "github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/store/etcd"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// leadOnEtcd is a fixture whose ResourceManager has a term, as a Replica's has, and is within the test's reach.
func leadOnEtcd(t *testing.T, cluster *stock.Etcd) *fixture {
	client := etcd.New(etcd.Config{Endpoints: cluster.Endpoints, Prefix: "/bobbin/", Lease: time.Minute, QuotaBytes: 2 << 30}, archive.StateFormat, slog.New(slog.DiscardHandler))
	t.Cleanup(client.Close)
	var term *etcd.Term
	stock.Await(t, "the election", func() bool {
		term, _ = client.Lead(t.Context(), "test")
		return term != nil
	})
	t.Cleanup(func() { must(t, term.Close()) })
	return newFixtureOn(t, term)
}

func padded(name string, size int) yarn.Submission {
	return yarn.Submission{Name: name, AMSize: gibibyte, AMLaunch: yarn.LaunchContext{Commands: []string{"java"}, ServiceData: map[string][]byte{"pad": bytes.Repeat([]byte("0123456"), size/7)}}}
}

func TestEtcdLimits(t *testing.T) {
	t.Parallel()
	stock.Together(t, map[string]func(*testing.T){
		"the largest launch context": largestLaunchContext,
		"thousands end in a step":    thousandsEndInAStep,
		"crowded":                    crowdedEtcd,
		"full":                       fullEtcd,
		"a newer format":             newerFormat,
		"orphaned history":           orphanedHistory,
	})
}

func largestLaunchContext(t *testing.T) {
	f := leadOnEtcd(t, stock.StartEtcd(t, stock.EtcdOptions{}))
	submission, pad := padded("large", protocol.MaxLaunchBytes-100), f.newLaunchPad()
	request := f.newSubmission(submission)
	stock.Await(t, "the submission to be saved", func() bool { return f.send(request) == nil })
	f.join(pad.id)
	stock.Await(t, "the launch", func() bool { return len(pad.starts) > 0 })
	if got := (<-pad.starts).GetContainerLaunchContext().GetServiceData()["pad"]; !bytes.Equal(got, submission.AMLaunch.ServiceData["pad"]) {
		t.Errorf("the node was given %d other bytes", len(got))
	}
}

func thousandsEndInAStep(t *testing.T) {
	const count = 2000
	f := leadOnEtcd(t, stock.StartEtcd(t, stock.EtcdOptions{}))
	for range count {
		id, err := f.newApplication(t.Context(), ipc.Caller{}, nil)
		must(t, err)
		stock.Await(t, "a submission", func() bool {
			_, err := f.admit(t.Context(), ipc.Caller{User: "alice"}, "", pb.FromSubmission(yarn.Submission{ID: id.GetApplicationId().Yarn(), Name: "a", Unmanaged: true}))
			return err == nil
		})
	}
	f.KillAll("enough")
	f.outlast(f.journal.Last())
	stock.Await(t, "a count", func() bool {
		var live, done int
		err := errors.Join(archive.Each(f.archive.Live(), f.skipRecord, func(core.Application) { live++ }), archive.Each(f.archive.AllDone(), f.skipRecord, func(core.Application) { done++ }))
		if err == nil && (live != 0 || done != count) {
			t.Errorf("the store has %d that are live and %d that are over", live, done)
		}
		return err == nil
	})
}

func crowdedEtcd(t *testing.T) {
	f := newReplica(t, stock.StartEtcd(t, stock.EtcdOptions{Flags: []string{"--quota-backend-bytes", "8000000"}}), "rm1", etcdKey+"quota-mb=2")
	f.awaitHealth("it to lead", isActive)
	f.run(padded("live", 1))
	var names []string
	for i := range 14 {
		names = append(names, fmt.Sprint("over", i))
		id := pb.FromApplicationID(f.run(yarn.Submission{Name: names[i], Unmanaged: true}))
		call(t, protocol.KillApplication, f.clients, &pb.KillRequest{ApplicationId: id, Diagnostics: new(strings.Repeat("x", 60_000))})
	}
	stock.Await(t, "the oldest to go", func() bool {
		got, err := f.tryList()
		kept, isLive := strings.CutPrefix(got, "live ")
		if err == nil && (!isLive || !strings.HasSuffix(strings.Join(names, " "), kept)) {
			t.Fatalf("it lists %q", got)
		}
		return err == nil && !strings.Contains(got, "over0")
	})
	if !strings.Contains(f.logs.String(), "close to its quota") {
		t.Error("the log does not say why")
	}
}

func fullEtcd(t *testing.T) {
	cluster := stock.StartEtcd(t, stock.EtcdOptions{Flags: []string{"--quota-backend-bytes", "2000000"}})
	f := newReplica(t, cluster, "rm1")
	f.awaitHealth("it to lead", isActive)
	attempt, _, am := f.unmanagedAM()
	stock.Await(t, "etcd to fill up", func() bool {
		out, _ := cluster.Ctl("put", "other", strings.Repeat("x", 120_000))
		return strings.Contains(out, "database space exceeded")
	})

	pending := f.newSubmission(yarn.Submission{Name: "pending", Unmanaged: true})
	if err := f.send(pending); err == nil || !strings.Contains(err.Error(), "etcd is full") {
		t.Errorf("the first submission gave %v", err)
	}
	f.awaitProblem("etcdctl alarm disarm")
	wantRefusal(t, f.send(f.newSubmission(yarn.Submission{Unmanaged: true})), yarn.ErrRefused, "etcd is full")
	f.wantGrant(am)
	f.report(attempt.Application)

	revision := regexp.MustCompile(`"revision":(\d+)`).FindStringSubmatch(etcdctl(t, cluster, "endpoint status -w json"))[1]
	for _, command := range []string{"compact --physical " + revision, "defrag", "alarm disarm"} {
		etcdctl(t, cluster, command)
	}
	f.awaitHealth("it to be well", isWell)
	must(t, f.send(pending))
	f.awaitList("unmanaged pending")
	f.wantOneTerm()
}

func newerFormat(t *testing.T) {
	cluster := stock.StartEtcd(t, stock.EtcdOptions{})
	etcdctl(t, cluster, "put /newer/other 1")
	if _, err := cluster.Ctl("put", "/newer/format", "resourcemanager 99"); err != nil {
		t.Fatal(err)
	}
	before := etcdctl(t, cluster, "get --prefix / -w json") // with etcd's revision
	f := newReplica(t, cluster, "rm1", etcdKey+"prefix=/newer")
	select {
	case <-f.replica.Done():
	case <-time.After(2 * time.Minute):
	}
	wantError(t, f.replica.Close(), "its format is version 99")
	if after := etcdctl(t, cluster, "get --prefix / -w json"); after != before {
		t.Errorf("etcd went from %s to %s", before, after)
	}
}

func orphanedHistory(t *testing.T) {
	cluster, dir := stock.StartEtcd(t, stock.EtcdOptions{}), t.TempDir()
	first := newReplica(t, cluster, "rm1", "bobbin.state.dir="+dir)
	first.awaitHealth("the first to lead", isActive)
	var containers []yarn.ContainerID
	for range 2 {
		attempt, _, am := first.unmanagedAM()
		containers = append(containers, first.wantGrant(am).GetId().Yarn())
		first.end(attempt.Application)
	}
	must(t, first.replica.Close())
	second := newReplica(t, cluster, "rm2", "yarn.resourcemanager.max-completed-applications=1")
	stock.Await(t, "the second to drop one", func() bool {
		got, _ := second.tryList()
		return got == "unmanaged"
	})
	must(t, second.replica.Close())

	history, err := archive.OpenHistory(first.settings.StateDir)
	must(t, err)
	_, err = (&archive.Archive{History: history}).Container(containers[0])
	must(t, errors.Join(err, history.Close()))

	kept := archive.Archive{History: newReplica(t, cluster, "rm1", "bobbin.state.dir="+dir).replica.history}
	stock.Await(t, "its history to go", func() bool {
		_, err := kept.Container(containers[0])
		return errors.Is(err, store.ErrNotFound)
	})
	if _, err := kept.Container(containers[1]); err != nil {
		t.Errorf("the other's history gave %v", err)
	}
}
