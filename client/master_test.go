package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func testContainers(t *testing.T, c session) {
	m := c.master()
	m.Request(client.Request{Size: yarn.Resources{MemoryMiB: 100, VCores: 1}, Count: 4, Priority: 2})
	m.await(4, 0)
	reader, failing, stopped, unused := m.granted[0], m.granted[1], m.granted[2], m.granted[3]
	if reader.Size != small || reader.Priority != 2 {
		t.Errorf("got %+v", reader)
	}

	path := filepath.Join(t.TempDir(), "a script")
	must(t, os.WriteFile(path, []byte("exit 42"), 0o600))
	launch := command(t, "sh", "dir/script")
	var err error
	launch.Resources["dir/script"], err = client.LocalFile(path)
	must(t, err)
	must(t, m.Start(c.ctx, reader, launch))
	m.start(failing, "no-such-program")
	m.start(stopped, "sleep", "600")
	if err := m.Start(c.ctx, stopped, launch); err == nil || errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a second start gave %v", err)
	}
	stock.Await(t, "the container to run", func() bool {
		status, err := m.Status(c.ctx, stopped)
		must(t, err)
		return status.State == yarn.ContainerRunning
	})
	must(t, m.Stop(c.ctx, stopped))
	m.Release(unused.ID)
	m.await(4, 4)
	want := map[yarn.ContainerID]yarn.ExitStatus{reader.ID: 42, failing.ID: 127, stopped.ID: yarn.ExitKilledByAM, unused.ID: yarn.ExitAborted}
	if diff := cmp.Diff(want, m.ended); diff != "" {
		t.Error(diff)
	}

	must(t, m.Finish(c.ctx, yarn.FinalFailed, "as planned"))
	report, err := c.Wait(c.ctx, m.Attempt.Application)
	if err != nil || report.FinalStatus != yarn.FinalFailed || report.Diagnostics != "as planned" || report.AM.Port != 7 {
		t.Errorf("the report is %+v (%v)", report, err)
	}
}

// Asking while grants are on their way is what brings the stock client too many.
func testNoSurplus(t *testing.T, c session) {
	m := c.master()
	for range 8 {
		m.Request(client.Request{Size: small, Count: 2})
		update, err := m.Next(c.ctx)
		must(t, err)
		m.granted = append(m.granted, update.Granted...)
	}
	m.Cancel(m.Request(client.Request{Size: small, Count: 3}))
	m.await(16, 0)
	m.grant(small) // any surplus would come first
	m.wantHeld(17)
	must(t, m.Finish(c.ctx, yarn.FinalSucceeded, ""))
}

func testOversized(t *testing.T, c session) {
	m := c.master()
	m.Request(client.Request{Size: small, Count: 1})
	tooLarge := m.Request(client.Request{Size: m.Largest.Plus(yarn.Resources{MemoryMiB: 1}), Count: 1})
	for range 2 {
		_, err := m.Next(c.ctx)
		wantKind(t, err, yarn.ErrInvalidResourceRequest)
	}
	m.Cancel(tooLarge)
	m.await(1, 0)
	must(t, m.Finish(c.ctx, yarn.FinalSucceeded, ""))
}

// idle lets the master call for a while, and expects no news.
func (m *master) idle() {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.ctx, 300*time.Millisecond)
	defer cancel()
	update, err := m.Next(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		m.t.Fatalf("got %+v (%v), want no news", update, err)
	}
}

func testBlacklist(t *testing.T, c session) {
	m := c.master()
	host := m.grant(small).Node.Host
	m.SetBlacklisted(host, true)
	m.Request(client.Request{Size: small, Count: 1})
	m.idle()
	m.SetBlacklisted(host, false)
	m.await(2, 0)
	must(t, m.Finish(c.ctx, yarn.FinalSucceeded, ""))
}

func isGrant(reply []byte) bool { return bytes.Contains(reply, []byte(token.KindContainer)) }

func TestLostRepliesLoseAndAddNothing(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	m := connect(t, cluster.ConfDir).master()
	var grants atomic.Int32
	cluster.Scheduler.LoseReplies(func(reply []byte) bool { return isGrant(reply) && grants.Add(1) <= 3 })
	m.Request(client.Request{Size: small, Count: 2})
	m.await(2, 0)
	if grants.Load() != 4 {
		t.Errorf("the grant was sent %d times, want 4", grants.Load())
	}
	m.start(m.granted[0], "true") // the NM token was in the lost reply too
	m.await(2, 1)
	m.wantHeld(1)
}

func TestAGrantThatCrossesACancelGoesBack(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	m := connect(t, cluster.ConfDir).master()
	id := m.Request(client.Request{Size: small, Count: 2})
	cluster.Scheduler.LoseReplies(func(reply []byte) bool {
		if isGrant(reply) {
			m.Cancel(id)
		}
		return false
	})
	m.Request(client.Request{Size: small, Count: 1})
	m.await(1, 0)
	m.grant(small)
	m.wantHeld(2)
}

func TestMasterCarriesOnAfterARestart(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	m := connect(t, cluster.ConfDir).master()
	large := yarn.Resources{MemoryMiB: 2048, VCores: 1}
	m.Request(client.Request{Size: large, Count: 3})
	m.await(2, 0) // the node is full
	for _, container := range m.granted {
		m.start(container, "sleep", "600")
	}

	cluster.StopRM()
	must(t, m.Stop(m.ctx, m.granted[0]))
	m.idle()
	cluster.StartRM()
	m.await(3, 1)
	m.start(m.granted[2], "true")
	m.Release(m.granted[1].ID)
	m.await(3, 3)
	m.grant(small)
	m.wantHeld(1)

	cluster.StopRM()
	cluster.StartRM()
	must(t, m.Finish(m.ctx, yarn.FinalSucceeded, ""))
	if report, err := m.Wait(m.ctx, m.Attempt.Application); report.FinalStatus != yarn.FinalSucceeded || report.AM.Host != "am.example" {
		t.Errorf("the report is %+v (%v)", report, err)
	}
}

func TestMasterKeepsUpWithKeyRolls(t *testing.T) {
	t.Parallel()
	const expiry = 3 * time.Second
	cluster := testcluster.Start(t, map[string]string{
		"yarn.am.liveness-monitor.expiry-interval-ms":                        fmt.Sprint(expiry.Milliseconds()),
		"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": "10",
	})
	m := connect(t, cluster.ConfDir).master()
	// The new token is sent for as long as the connection is one made with the old, and the old key lasts.
	var lastSent atomic.Int64
	cluster.Scheduler.LoseReplies(func(reply []byte) bool {
		if bytes.Contains(reply, []byte(token.KindAMRM)) {
			lastSent.Store(time.Now().UnixNano())
		}
		return false
	})
	stock.Await(t, "the old key to go", func() bool {
		m.idle()
		return lastSent.Load() > 0 && time.Since(time.Unix(0, lastSent.Load())) > expiry/2
	})
	var cut atomic.Bool
	cluster.Scheduler.LoseReplies(func([]byte) bool { return !cut.Swap(true) })
	m.grant(small)
}

func TestAKilledAttemptEndsTheWait(t *testing.T) {
	t.Parallel()
	m := connect(t, testcluster.Start(t, nil).ConfDir).master()
	must(t, m.Kill(m.ctx, m.Attempt.Application, ""))
	if _, err := m.Next(m.ctx); !errors.Is(err, yarn.ErrAttemptNotFound) && !errors.Is(err, yarn.ErrInvalidToken) {
		t.Errorf("got %v", err)
	}
}

func TestNewMasterNeedsAMastersContainer(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "container_tokens")
	must(t, os.WriteFile(empty, token.Credentials{}.Marshal(), 0o600))
	for path, want := range map[string]string{"": "not a container", empty: "not an ApplicationMaster's"} {
		t.Setenv("HADOOP_TOKEN_FILE_LOCATION", path)
		if _, err := client.NewMaster(client.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
