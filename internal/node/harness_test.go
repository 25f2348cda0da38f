package node

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/heap"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const daemonVariable = "BOBBIN_TEST_NODE"

func TestMain(m *testing.M) {
	if options := os.Getenv(daemonVariable); options != "" {
		runDaemon(options)
	}
	goleak.VerifyTestMain(m)
}

// runDaemon is a node that a test can kill. It lives no longer than its standard input.
func runDaemon(encoded string) {
	var options Options
	if err := json.Unmarshal([]byte(encoded), &options); err != nil {
		panic(err)
	}
	heap.Tune()
	heap.BeFrugal()
	n, err := Start(options)
	if err != nil {
		panic(err)
	}
	fmt.Println(n.ID(), n.HTTPAddress())
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = n.Close()
	os.Exit(0)
}

var (
	app     = yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 1}
	attempt = yarn.AttemptID{Application: app, Number: 1}
	size    = yarn.Resources{MemoryMiB: 1300, VCores: 7}
)

// A rig is one node, with a scripted ResourceManager and an ApplicationMaster's view of it.
type rig struct {
	*testing.T
	dir      string
	settings config.Node
	node     *Node // nil while the node is a separate process
	id       yarn.NodeID
	web      string
	sequence int64
	pid      int  // of the latest separate process
	quiet    bool // drops a separate process's log
	patience time.Duration

	server *ipc.Server
	mu     sync.Mutex
	rm     fakeRM
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	dir, err := os.MkdirTemp("/tmp", "node") //nolint:usetesting // t.TempDir is closed to other users
	must(t, err, os.Chmod(dir, os.ModeSticky|0o777))
	r := &rig{T: t, dir: dir, patience: time.Minute, rm: fakeRM{
		identifier: 1, containerKey: token.NewKey(-7), nmKey: token.NewKey(0), interval: time.Hour,
		ends: map[yarn.ContainerID][]yarn.ContainerStatus{},
	}}
	loopback := config.Address{Host: "127.0.0.1"}
	r.settings = config.Node{
		TrackerAddresses: config.Addresses{{Host: "127.0.0.1", Key: "the.key", Origin: config.Origin{File: "site.xml", Line: 3}}},
		ConnectMaxWait:   -1, ConnectRetry: 20 * time.Millisecond,
		Address: loopback, WebAddress: loopback, Host: "127.0.0.1",
		StateDir:     filepath.Join(dir, "state"),
		LocalDirs:    []string{filepath.Join(dir, "local1"), filepath.Join(dir, "local2")},
		LogDirs:      []string{filepath.Join(dir, "logs")},
		LogRetention: time.Hour, KillDelay: 50 * time.Millisecond,
		EnvWhitelist: []string{"PATH", "HADOOP_CONF_DIR"},
		LimitUsers:   true, LocalUser: "nobody",
	}
	r.serveTracker()
	t.Cleanup(func() {
		must(t, r.server.Close())
		if left := r.processes(); len(left) > 0 {
			t.Errorf("processes %v were left behind", left)
		}
		must(t, os.RemoveAll(dir))
	})
	return r
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(r.patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("still waiting for ", what)
		}
	}
}

func (r *rig) startNode() *rig { return r.startWith(Options{RunAsCaller: true}) }

func (r *rig) startWith(options Options) *rig {
	r.Helper()
	options.Settings = r.settings
	options.Logger = slog.New(slog.NewTextHandler(r.Output(), nil))
	n, err := Start(options)
	must(r, err)
	r.Cleanup(func() { _ = n.Close() })
	r.node, r.id, r.web = n, n.ID(), n.HTTPAddress()
	select {
	case <-n.Registered():
	case <-time.After(time.Minute):
		r.Fatal("the node does not register")
	}
	return r
}

// startDaemon runs the node as a process, and returns what kills it with SIGKILL.
func (r *rig) startDaemon() (kill func()) { return r.startDaemonWith(Options{RunAsCaller: true}) }

func (r *rig) startDaemonWith(options Options) (kill func()) {
	r.Helper()
	options.Settings = r.settings
	encoded, err := json.Marshal(options)
	must(r, err)
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), daemonVariable+"="+string(encoded), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	if !r.quiet {
		cmd.Stderr = r.Output()
	}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	var before int
	r.with(func(rm *fakeRM) { before = len(rm.registrations) })
	must(r, inErr, outErr, cmd.Start())
	r.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	var id string
	_, err = fmt.Fscanln(bufio.NewReader(stdout), &id, &r.web)
	must(r, err)
	r.id, err = yarn.ParseNodeID(id)
	must(r, err)
	r.awaitRM("the registration", func(rm *fakeRM) bool { return len(rm.registrations) > before })
	r.node, r.pid = nil, cmd.Process.Pid
	return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
}

// grant describes the next container, as the RM would.
func (r *rig) grant() token.Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sequence++
	return token.Container{
		ID: yarn.ContainerID{Attempt: attempt, Sequence: r.sequence}, Node: r.id.String(), User: "ann", Resources: size,
		Expires: time.Now().Add(time.Hour), Created: time.UnixMilli(1234), RMIdentifier: r.rm.identifier, Priority: 5, RequestID: 9,
	}
}

func (r *rig) keys() (container, nm token.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rm.containerKey, r.rm.nmKey
}

func (r *rig) sign(grant token.Container) yarn.Token {
	key, _ := r.keys()
	return grant.Sign(key, "")
}

func (r *rig) dial(nm token.NM, key token.Key) *ipc.Client {
	client := ipc.NewClient(ipc.ClientConfig{
		Address: r.id.Address(), Protocol: protocol.Containers, Token: func() yarn.Token { return nm.Sign(key, "") },
	})
	r.Cleanup(func() { _ = client.Close() })
	return client
}

// am returns a new connection under the current key.
func (r *rig) am() *ipc.Client { return r.amOf(attempt) }

func (r *rig) amOf(attempt yarn.AttemptID) *ipc.Client {
	_, key := r.keys()
	return r.dial(token.NM{Attempt: attempt, Node: r.id, User: "ann"}, key)
}

// A refusal is of the whole call, or of the one container in it.
type refusal struct{ call, container error }

func (f refusal) err() error { return errors.Join(f.call, f.container) }

func (r *rig) tryStart(am *ipc.Client, t yarn.Token, launch *pb.LaunchContext) refusal {
	reply, err := protocol.StartContainers.Call(r.Context(), am, &pb.StartContainersRequest{
		StartContainerRequest: []*pb.ContainerStart{{ContainerToken: pb.FromToken(t), ContainerLaunchContext: launch}},
	})
	return refusal{err, protocol.FirstFailure(reply.GetFailedRequests())}
}

func ids(list ...yarn.ContainerID) []*pb.ContainerID { return pb.Map(list, pb.FromContainerID) }

func (r *rig) tryStop(am *ipc.Client, id yarn.ContainerID) refusal {
	reply, err := protocol.StopContainers.Call(r.Context(), am, &pb.ContainerIDs{ContainerId: ids(id)})
	return refusal{err, protocol.FirstFailure(reply.GetFailedRequests())}
}

func (r *rig) trySignal(am *ipc.Client, id yarn.ContainerID, signal yarn.Signal) error {
	_, err := protocol.SignalOnNode.Call(r.Context(), am, &pb.SignalRequest{ContainerId: pb.FromContainerID(id), Command: pb.FromSignal(signal)})
	return err
}

func (r *rig) status(am *ipc.Client, id yarn.ContainerID) (yarn.ContainerStatus, refusal) {
	reply, err := protocol.GetContainerStatuses.Call(r.Context(), am, &pb.ContainerIDs{ContainerId: ids(id)})
	if len(reply.GetStatus()) == 1 {
		return reply.Status[0].Yarn(), refusal{}
	}
	return yarn.ContainerStatus{}, refusal{err, protocol.FirstFailure(reply.GetFailedRequests())}
}

// bash makes a launch context that runs source, read by bash only once.
func bash(source string) *pb.LaunchContext {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(source)
	return &pb.LaunchContext{Command: []string{"exec >><LOG_DIR>/stdout 2>><LOG_DIR>/stderr;", quoted}}
}

func (r *rig) launch(launch *pb.LaunchContext) yarn.ContainerID {
	r.Helper()
	grant := r.grant()
	must(r, r.tryStart(r.am(), r.sign(grant), launch).err())
	return grant.ID
}

// awaitUp waits for a container to print "up".
func (r *rig) awaitUp(id yarn.ContainerID) {
	r.Helper()
	r.await(id.String()+" to run", func() bool { return r.log(id, "stdout") == "up\n" })
}

// launchUp returns once source has printed "up".
func (r *rig) launchUp(source string) yarn.ContainerID {
	r.Helper()
	id := r.launch(bash(source))
	r.awaitUp(id)
	return id
}

// idle starts a container that runs until it is released, and then runs then.
func (r *rig) idle(then string) yarn.ContainerID {
	r.Helper()
	return r.launchUp("echo up; " + r.untilReleased() + "; " + then)
}

// untilReleased is a command that waits for [rig.release].
func (r *rig) untilReleased() string {
	return "until [ -e " + r.dir + "/$CONTAINER_ID ]; do sleep 0.02; done"
}

func (r *rig) release(id yarn.ContainerID) {
	must(r, os.WriteFile(filepath.Join(r.dir, id.String()), nil, 0o644))
}

// mustEnd waits for the RM to hear of a container's end.
func (r *rig) mustEnd(id yarn.ContainerID, want yarn.ExitStatus, phrases ...string) (end yarn.ContainerStatus) {
	r.Helper()
	r.awaitRM("the end of "+id.String(), func(rm *fakeRM) bool { return len(rm.ends[id]) > 0 })
	r.with(func(rm *fakeRM) { end = rm.ends[id][0] })
	missing := slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(end.Diagnostics, phrase) })
	if end.ExitStatus != want || missing || end.Size != size {
		r.Fatalf("got %+v\nwant status %d and %q", end, want, phrases)
	}
	return end
}

func (r *rig) get(path, host string) (status int, body string) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+r.web+path, nil)
	must(r, err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	must(r, err)
	text, err := io.ReadAll(response.Body)
	must(r, err, response.Body.Close())
	return response.StatusCode, string(text)
}

func (r *rig) log(id yarn.ContainerID, name string) string {
	if status, body := r.get(fmt.Sprintf("/api/v1/containers/%s/logs/%s", id, name), ""); status == http.StatusOK {
		return body
	}
	return ""
}

func (r *rig) awaitNo(pattern string) {
	r.Helper()
	r.await("the deletion of "+pattern, func() bool {
		left, _ := filepath.Glob(filepath.Join(r.dir, pattern))
		return len(left) == 0
	})
}

// processes returns those of the rig's containers.
func (r *rig) processes() (pids []int) {
	procs, err := procfs.AllProcs()
	must(r, err)
	for _, proc := range procs {
		env, _ := proc.Environ()
		if slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, tokensVariable+"="+r.dir+"/") }) {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}
