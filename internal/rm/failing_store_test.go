package rm

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// newFixtureOn keeps its state in the given store.
func newFixtureOn(t *testing.T, state store.Store) *fixture {
	f := newFixture(t)
	f.stop()
	history, err := archive.OpenHistory(t.TempDir())
	must(t, err)
	options := Options{Settings: f.settings, Queues: f.queues, Logger: slog.New(slog.NewTextHandler(&f.logs, nil))}
	ports, err := bind(f.settings, options.Logger)
	must(t, err)
	f.RM, err = restore(options, ports.addresses, state, history)
	must(t, err)
	f.owned = append(f.owned, ports, history)
	must(t, f.serve(ports))
	t.Cleanup(f.stop)
	f.connect()
	return f
}

// hangingStore commits nothing while it is locked.
type hangingStore struct {
	store.Store
	sync.Mutex
}

func (s *hangingStore) CommitBatches(batches [][]store.Change) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.Store.CommitBatches(batches)
}

func TestTheEmbeddedStoreFails(t *testing.T) {
	t.Parallel()
	stock.Together(t, map[string]func(*testing.T){
		"gone": func(t *testing.T) {
			f := newFixture(t)
			dir, away := f.settings.StateDir, t.TempDir()+"/away"
			f.outliveStore("is gone", func() { must(t, os.Rename(dir, away)) }, func() { must(t, os.Rename(away, dir)) })
			f.restart()
			f.awaitList("running unmanaged")
		},
		"slow": func(t *testing.T) {
			state, err := archive.OpenState(t.TempDir())
			must(t, err)
			t.Cleanup(func() { must(t, state.Close()) })
			hanging := &hangingStore{Store: state}
			newFixtureOn(t, hanging).outliveStore("taken over 15s", hanging.Lock, hanging.Unlock)
		},
		"full": func(t *testing.T) {
			// The limit is the whole process's.
			const inChild = "BOBBIN_TEST_FULL_STORE"
			if os.Getenv(inChild) == "" {
				child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
				child.Env = append(os.Environ(), inChild+"=1")
				if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
					t.Errorf("%v: %s", err, out)
				}
				return
			}
			var usual unix.Rlimit
			must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
			f := newFixture(t)
			f.outliveStore("file too large",
				func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max})) },
				func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual)) })
			f.restart()
			f.awaitList("running unmanaged")
		},
	})
}

// outliveStore has applications start, run and finish while the store fails.
func (f *fixture) outliveStore(cause string, fail, mend func()) {
	t := f.t
	finishing, finisher, _ := f.unmanagedAM()
	running := f.run(yarn.Submission{Name: "running", Unmanaged: true})
	am := f.dialAsAM(f.report(running).GetAmRmToken().Yarn())
	fail()
	mend = sync.OnceFunc(mend)
	defer mend()

	call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})
	finish := func() error {
		_, err := protocol.FinishAM.Call(t.Context(), f.dialAsAM(finisher), &pb.FinishAMRequest{FinalApplicationStatus: pb.FromFinalStatus(yarn.FinalSucceeded)})
		return err
	}
	_, reportErr := protocol.GetApplication.Call(t.Context(), f.clients, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(running)})
	must(t, reportErr)
	finishErr := finish()
	_, reportErr = protocol.GetApplication.Call(t.Context(), f.clients, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(finishing.Application)})
	for _, err := range []error{finishErr, reportErr} { // an end that may be forgotten is not shown
		if putOff, ok := errors.AsType[*ipc.Error](err); !ok || putOff.Class != ipc.RetriableException || !strings.Contains(err.Error(), cause) {
			t.Errorf("an application that is finishing gave %v", err)
		}
	}
	f.awaitProblem(cause)
	wantRefusal(t, f.send(f.newSubmission(yarn.Submission{Unmanaged: true})), yarn.ErrRefused, cause)
	f.wantGrant(am)
	if orders, err := f.beat(someNode, 0); err != nil || orders.GetNodeAction() != pb.NodeAction_NODE_ACTION_NORMAL {
		t.Errorf("a heartbeat gave %v, %v", orders, err)
	}

	mend()
	f.awaitHealth("it to be well", isWell)
	must(t, finish())
	if got := f.report(finishing.Application).Yarn().FinalStatus; got != yarn.FinalSucceeded {
		t.Errorf("the one that finished is %s", got)
	}
}

func TestAFailingStoreRefusesNewWorkButStillGrants(t *testing.T) {
	f := newFixture(t)
	f.join(someNode)
	_, _, am := f.unmanagedAM()
	must(t, f.state.Close())

	err := f.send(f.newSubmission(yarn.Submission{Unmanaged: true}))
	if exception := protocol.Exception(err); !strings.HasSuffix(exception.Class, "RetriableException") {
		t.Errorf("a write that cannot be saved gave %v", exception)
	}
	f.join(yarn.NodeID{Host: "127.0.0.1", Port: 2})
	wantRefusal(t, f.send(f.newSubmission(yarn.Submission{Unmanaged: true})), yarn.ErrRefused, "database not open")
	if granted := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers(); len(granted) != 1 {
		t.Errorf("granted %v", granted)
	}
	if err := f.Close(); err == nil {
		t.Error("Close hid that records were not saved")
	}
	f.RM = nil
}
