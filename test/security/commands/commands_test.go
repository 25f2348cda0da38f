package commands

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestCommandsAtEachProtection(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"authentication", "integrity", "privacy"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			k := stock.StartKDC(t, "")
			settings := secured(t, k).With(stock.Settings{"hadoop.rpc.protection": level})
			if level == "privacy" {
				settings = settings.With(overHTTPS(t))
			}
			s := startSite(t, k, stock.Bobbin, settings)
			id := playCommands(t, s)

			alice := s.user(t, "alice")
			alice.succeeds("why "+id, id)
			alice.fails("run -- sh -c exit 3", "why it failed")
			bob := s.user(t, "bob")
			bob.fails("why "+id, "bob")
			if top := alice.succeeds("top --json", `"started"`); strings.Contains(top, `"started": null`) {
				t.Errorf("top did not reach the web port:\n%s", top)
			}
			if url := alice.latest().AM.TrackingURL; strings.HasPrefix(url, "https:") != (level == "privacy") {
				t.Errorf("the job's page is at %s", url)
			}
			playUnmanagedMaster(t, alice.client(""), bob.client(""))
		})
	}
}

// playCommands is what works with either maker's ResourceManager. It returns an application of alice's that has ended.
func playCommands(t *testing.T, s site) (id string) {
	t.Helper()
	alice, bob, admin := s.user(t, "alice"), s.user(t, "bob"), s.user(t, "admin")
	alice.succeeds("run -n 2 -- sh -c echo hello from $BOBBIN_INDEX; grep -c YARN_AM_RM_TOKEN $HADOOP_TOKEN_FILE_LOCATION; true",
		"[0] hello from 0\n", "[1] hello from 1\n", "[0] 0\n")
	id = alice.latest().ID.String()
	alice.succeeds("application -status "+id, "User : alice", "Final-State : SUCCEEDED")
	alice.succeeds("applicationattempt -list "+id, "Total number of application attempts :1")
	alice.succeeds("node -list", "Total Nodes:1")
	alice.succeeds("queue -status default", "State : RUNNING")
	alice.succeeds("cluster --list-node-labels", "Node Labels:")
	alice.succeeds("top", "NodeManager(s): 1 total")
	alice.succeeds("logs "+id, "hello from 1")
	admin.succeeds("logs "+id, "hello from 1")
	bob.fails("logs "+id, "bob")

	admin.succeeds("rmadmin -refreshQueues")
	alice.fails("rmadmin -refreshQueues", "alice")
	admin.with("HADOOP_USER_NAME=bob").succeeds("rmadmin -getGroups", "admin :")

	lasting := strings.TrimSpace(alice.succeeds("run --detach -- sleep 600"))
	stock.Await(t, "its container", func() bool {
		stdout, _, _ := alice.try("container -list " + lasting)
		return strings.Contains(stdout, "Total number of containers :2")
	})
	bob.fails("application -kill "+lasting, "bob")
	alice.succeeds("application -kill " + lasting)
	return id
}

// playUnmanagedMaster lets a viewer read its container's log.
func playUnmanagedMaster(t *testing.T, owner, bob *client.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	launch, err := client.Command([]string{"echo", "unmanaged"}, nil)
	must(t, err)
	launch.ViewACL = "bob"
	am := drive.Register(t, owner, drive.Submit(t, owner, yarn.Submission{Unmanaged: true}), yarn.Endpoint{})
	am.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 1})
	var container yarn.Container
	for update := (client.Update{}); len(update.Ended) == 0; {
		update, err = am.Next(ctx)
		must(t, err)
		for _, container = range update.Granted {
			must(t, am.Start(ctx, container, launch))
		}
	}
	log, err := bob.OpenLog(ctx, container.NodeHTTPAddress, container.ID, "stdout", 0)
	must(t, err)
	if text, err := io.ReadAll(log); string(text) != "unmanaged\n" {
		t.Errorf("the log has %q: %v", text, err)
	}
	must(t, errors.Join(log.Close(), am.Finish(ctx, yarn.FinalSucceeded, "")))
}

func TestRunUnderTheUsersOwnAccount(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can run containers as another user")
	}
	k, shared := stock.StartKDC(t, ""), stock.OpenDir(t)
	staging := filepath.Join(shared, "staging")
	s := startSite(t, k, stock.Bobbin, secured(t, k).With(stock.Settings{"bobbin.security.shared-container-user": "", "bobbin.run.staging-dir": staging}))

	nobody := s.user(t, "nobody")
	tickets, err := os.ReadFile(nobody.cache)
	must(t, err)
	nobody.cache, nobody.prepare = filepath.Join(shared, "tickets"), stock.AsContainerUser
	must(t, os.WriteFile(nobody.cache, tickets, 0o644))
	nobody.succeeds("run -- sh -c id -un; find "+staging+" -type f -printf '%f %m\\n'", "[0] nobody\n", "[0] plan.json 700\n")
	nobody.succeeds("doctor", "This user may not read", "0 errors")

	s.user(t, "alice").fails("run -D bobbin.run.staging-dir="+filepath.Join(shared, "alice")+" -- true", "alice")
}
