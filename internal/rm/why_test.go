package rm

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// askWhy goes through both ports, as the command does.
func (f *fixture) askWhy(user string, subject any) (explain.Explanation, error) {
	port := netip.MustParseAddrPort(f.addresses.Client).Port()
	return web.Client{ResourceManager: config.Addresses{{Host: "127.0.0.1", Port: int(port)}}, User: user}.Why(f.t.Context(), fmt.Sprint(subject))
}

func reasonOf(err error) web.Reason {
	if refusal, ok := errors.AsType[*web.Error](err); ok {
		return refusal.Reason
	}
	return web.Reason(fmt.Sprint(err))
}

// Applications are also dropped short of the limit, when etcd is crowded or the limit was once lower.
func TestWhyKnowsOfADropShortOfTheLimit(t *testing.T) {
	f := newFixture(t)
	dropped, kept := f.run(yarn.Submission{Unmanaged: true}), f.run(yarn.Submission{Unmanaged: true})
	f.end(dropped)
	f.end(kept)
	older := yarn.ApplicationID{ClusterTimestamp: 1, Sequence: 1}
	if _, err := f.askWhy("alice", older); reasonOf(err) != web.Unknown {
		t.Errorf("before any was dropped: %v", err)
	}
	for serial, id := range []yarn.ApplicationID{dropped, kept} {
		f.dropSome(0, int64(serial+1))
		if _, err := f.askWhy("alice", id); reasonOf(err) != web.NotKept {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestWhySubjects(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.MaxCompletedApplications = 1 })
	f.join(yarn.NodeID{Host: "127.0.0.2", Port: 1})
	f.join(yarn.NodeID{Host: "127.0.0.2", Port: 2})
	pruned, kept := f.run(yarn.Submission{Unmanaged: true}), f.run(yarn.Submission{Unmanaged: true})
	f.end(pruned)
	f.end(kept)
	stock.Await(t, "the pruning", func() bool { _, err := f.askWhy("alice", pruned); return err != nil })

	attempt := yarn.AttemptID{Application: kept, Number: 1}
	for subject, want := range map[any]string{
		"http://rm/proxy/" + strings.ToUpper(kept.String()): fmt.Sprint("application ", kept),

		attempt:       fmt.Sprint("attempt ", attempt),
		"Default":     "queue root.default",
		"127.0.0.2:2": "node 127.0.0.2:2",
		"127.0.0.2":   "bad-subject",
		"nonsense":    "unknown",
		pruned:        "not-kept",

		yarn.ApplicationID{ClusterTimestamp: kept.ClusterTimestamp, Sequence: 9}: "unknown",
		yarn.AttemptID{Application: kept, Number: 2}:                             "unknown",
		yarn.ContainerID{Attempt: attempt, Sequence: 7}:                          "unknown",
	} {
		e, err := f.askWhy("alice", subject)
		got := fmt.Sprint(e.Kind, " ", e.Subject)
		if err != nil {
			got = string(reasonOf(err))
		}
		if got != want || err == nil && e.Answer == "" {
			t.Errorf("%v: got %s, %q, %v; want %s", subject, got, e.Answer, err, want)
		}
	}
}

func TestWhyFollowsAWorkflow(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.Access.ACLs, s.Access.Admins.Everyone = true, false })
	f.queues.Policy.Root.Administer.Everyone = false
	f.restart()
	submit := func(user, name, tag string) yarn.ApplicationID {
		f.become(user)
		return f.run(yarn.Submission{Name: name, Tags: []string{"other", tag}, Unmanaged: true})
	}
	launcher := submit("alice", "launcher", "oozie-1")
	stranger := submit("bob", "stranger", "oozie-1")
	submit("alice", "unrelated", "oozie-2")
	f.end(submit("alice", "stored", "OOZIE-1"))
	f.restart()
	related := func(id yarn.ApplicationID) (explain.Explanation, string) {
		e, err := f.askWhy("alice", id)
		must(t, err)
		return e, strings.Join(pb.Map(e.Related, func(r explain.Relative) string { return r.Name + " " + r.State }), ", ")
	}
	if e, got := related(launcher); got != "stored KILLED" || !strings.Contains(fmt.Sprint(e.Unknown), "may not view 1") {
		t.Errorf("from the store: got %q, and the unknowns %q", got, e.Unknown)
	}
	if _, err := f.askWhy("alice", stranger); reasonOf(err) != web.Forbidden {
		t.Errorf("about another's application: got %v", err)
	}
	if e, err := f.askWhy("bob", stranger); err != nil || len(e.Related) > 0 {
		t.Errorf("a tag opened another's applications: got %+v, %v", e.Related, err)
	}

	child := submit("alice", "child", "oozie-1")
	call(t, protocol.FailAttempt, f.clients, &pb.AttemptRequest{ApplicationAttemptId: pb.FromAttemptID(yarn.AttemptID{Application: child, Number: 1})})
	own, got := related(child)
	if !strings.HasPrefix(got, "launcher ") {
		t.Errorf("the child's relatives are %q", got)
	}
	if e, got := related(launcher); got != "stored KILLED, child FAILED" || e.Answer != fmt.Sprintf("In its child %s: %s", child, own.Answer) {
		t.Errorf("after the child failed: got %q, and the answer %q", got, e.Answer)
	}
}

func TestTroubledChild(t *testing.T) {
	// Each word is an application, oldest first, and a star marks the subject.
	for workflow, want := range map[string]int{
		"*ok ok failed running":            1,
		"*ok failed failedSooner":          1,
		"*ok ok running":                   1,
		"*ok ok":                           -1,
		"*ok foreign":                      -1,
		"ok *ok failed":                    -1,
		"*launcher ok launcher failed":     -1,
		"launcher failed *launcher failed": 2,
	} {
		var app yarn.ApplicationReport
		var relatives []yarn.ApplicationReport
		for i, word := range strings.Fields(workflow) {
			word, isSubject := strings.CutPrefix(word, "*")
			r := map[string]yarn.ApplicationReport{
				"ok":           {State: yarn.ApplicationFinished},
				"running":      {State: yarn.ApplicationRunning},
				"launcher":     {State: yarn.ApplicationFinished, Type: "Oozie Launcher"},
				"failed":       {State: yarn.ApplicationFailed, Finished: time.Unix(2, 0)},
				"failedSooner": {State: yarn.ApplicationFinished, FinalStatus: yarn.FinalFailed, Finished: time.Unix(1, 0)},
				"foreign":      {State: yarn.ApplicationFailed, User: "bob"},
			}[word]
			if r.ID.Sequence = int32(i); isSubject {
				app = r
			} else {
				relatives = append(relatives, r)
			}
		}
		if got := troubledChild(app, relatives); got != want {
			t.Errorf("%s: got relative %d, want %d", workflow, got, want)
		}
	}
}
