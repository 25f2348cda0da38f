package incidents

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/proposals"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An endingSite is a cluster on which applications are run to their end and then explained.
type endingSite struct {
	*stock.Cluster
	client *client.Client
}

func startEndingSite(t *testing.T, settings stock.Settings) endingSite {
	t.Helper()
	cluster := stock.StartCluster(t, stock.Bobbin, 1, settings)
	stock.ShowLogsOnFailure(t, cluster.Dir)
	cluster.AwaitListening(t)
	return endingSite{cluster, drive.Connect(t, cluster.ConfDir)}
}

// patiently bounds a wait, so that a fault fails one test and does not hang them all.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// submit starts a script as an ApplicationMaster.
func (s endingSite) submit(t *testing.T, script string, edit func(*yarn.Submission)) yarn.ApplicationID {
	t.Helper()
	launch, err := client.Command([]string{"/bin/bash", "-c", script}, nil)
	must(t, err)
	submission := yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 128, VCores: 1}, AMLaunch: launch, MaxAttempts: 1}
	if edit != nil {
		edit(&submission)
	}
	return drive.Submit(t, s.client, submission)
}

// hold makes the test an ApplicationMaster that has been granted some containers.
func (s endingSite) hold(t *testing.T, count int, mib int64) (master *client.Master, held []yarn.Container) {
	t.Helper()
	id := s.submit(t, "", func(s *yarn.Submission) { s.Unmanaged, s.AMLaunch = true, yarn.LaunchContext{} })
	master = drive.Register(t, s.client, id, yarn.Endpoint{})
	master.Request(client.Request{Size: yarn.Resources{MemoryMiB: mib, VCores: 1}, Count: int32(count)})
	for ctx := patiently(t); len(held) < count; {
		update, err := master.Next(ctx)
		must(t, err)
		held = append(held, update.Granted...)
	}
	return master, held
}

func nextEnding(t *testing.T, master *client.Master) yarn.ContainerID {
	t.Helper()
	for ctx := patiently(t); ; {
		update, err := master.Next(ctx)
		must(t, err)
		if len(update.Ended) > 0 {
			return update.Ended[0].ID
		}
	}
}

// wantCause checks the first finding's code, and that the explanation holds the phrases.
func wantCause(t *testing.T, e explain.Explanation, code explain.Code, phrases ...string) {
	t.Helper()
	must(t, proposals.Check(e.Findings))
	text, err := json.Marshal(e)
	must(t, err)
	if len(e.Findings) == 0 || e.Findings[0].Code != code {
		t.Fatalf("want %s first in %s", code, text)
	}
	check.Contains(t, string(text), phrases...)
}
