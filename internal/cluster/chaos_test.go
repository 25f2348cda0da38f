package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// chaos drives a world with random users, ApplicationMasters, nodes, stalls and crashes.
type chaos struct {
	*world
	t    *testing.T
	seed uint64
	rand *rand.Rand
	log  strings.Builder

	submitted   []yarn.ApplicationID
	startable   []Grant
	masters     []yarn.AttemptID
	responseIDs map[yarn.AttemptID]int32
	issued      map[yarn.ContainerID]bool
}

// newChaos has no world yet. Each test draws from a stream of its own.
func newChaos(t *testing.T, seed, stream uint64) *chaos {
	return &chaos{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, stream)), responseIDs: map[yarn.AttemptID]int32{}, issued: map[yarn.ContainerID]bool{}}
}

var hosts = []string{"a", "b", "c"}

func pick[T any](x *chaos, from []T) (picked T) {
	if len(from) > 0 {
		picked = from[x.rand.IntN(len(from))]
	}
	return picked
}

func (x *chaos) fatalf(format string, args ...any) {
	x.t.Helper()
	x.t.Fatalf("seed %d: %s", x.seed, fmt.Sprintf(format, args...))
}

func (x *chaos) watch(effects Effects) {
	for _, ended := range effects.EndedContainers {
		fmt.Fprintln(&x.log, ended.ID, ended.ExitStatus)
	}
	for _, launch := range effects.Launches {
		if x.stored[launch.ID.Attempt.Application].Attempt.AMContainer != launch.ID {
			x.fatalf("%s is launched before it is saved", launch.ID)
		}
		x.issue(launch.Grant)
		x.masters = append(x.masters, launch.ID.Attempt)
	}
	err := x.cluster.check()
	if err == nil && len(effects.Applications) > 0 { // at every step, this would double the time
		err = x.cluster.checkDetails()
	}
	if err != nil {
		x.fatalf("%v", err)
	}
}

func (x *chaos) issue(grant Grant) {
	if x.issued[grant.ID] {
		x.fatalf("%s is issued twice", grant.ID)
	}
	x.issued[grant.ID], x.startable = true, append(x.startable, grant)
	fmt.Fprintln(&x.log, grant.ID, grant.Node)
}

func (x *chaos) submit() {
	s := yarn.Submission{ID: x.cluster.NewApplicationID(), KeepContainers: x.rand.IntN(2) == 0, Unmanaged: x.rand.IntN(5) == 0, MaxAttempts: x.rand.Int32N(4)}
	x.step(func(c *Cluster) {
		if err := c.Submit(Submission{Submission: s, User: alice}); err != nil {
			x.fatalf("%v", err)
		}
	})
	if x.submitted = append(x.submitted, s.ID); s.Unmanaged {
		x.masters = append(x.masters, yarn.AttemptID{Application: s.ID, Number: 1})
	}
}

func (x *chaos) start() {
	if len(x.startable) == 0 {
		return
	}
	grant := x.startable[0]
	x.startable = x.startable[1:]
	// A node refuses the tokens of an earlier ResourceManager.
	if grant.ID.Epoch == x.era.Epoch {
		x.machine(grant.Node.Host).start(grant)
		x.step(func(c *Cluster) { c.AMLaunched(grant.ID, nil) })
	}
}

func (x *chaos) exit() {
	m := x.machine(pick(x, hosts))
	m.exit(pick(x, m.list()).ID, pick(x, []yarn.ExitStatus{0, 1, yarn.ExitPreempted}))
}

func (x *chaos) beat() { x.report(x.machine(pick(x, hosts)), x.rand.IntN(8) == 0) }

func (x *chaos) report(m *machine, loseReply bool) {
	orders, err := x.heartbeat(m, loseReply)
	if err != nil {
		err = x.register(m)
	}
	if err != nil {
		x.fatalf("%v", err)
	}
	for _, id := range orders.Finish {
		if app, stored := x.stored[id]; stored && !app.Over {
			x.fatalf("the files of %s are deleted before its end is saved", id)
		}
	}
	fmt.Fprintln(&x.log, orders)
}

func (x *chaos) callRM() {
	x.masters = slices.DeleteFunc(x.masters, func(id yarn.AttemptID) bool { return !x.cluster.AttemptLive(id) })
	id := pick(x, x.masters)
	request := AllocateRequest{ResponseID: x.responseIDs[id]}
	switch x.rand.IntN(8) {
	case 0:
		x.step(func(c *Cluster) { _ = c.FinishAM(id, yarn.FinalSucceeded, "", "") })
		return
	case 1:
		request.Releases = []yarn.ContainerID{{Attempt: id, Epoch: x.era.Epoch, Sequence: 1 + x.rand.Int64N(5)}}
	case 2, 3:
		grant := x.granted[yarn.ContainerID{Attempt: id, Epoch: x.era.Epoch, Sequence: 1 + x.rand.Int64N(3)}]
		request.Resizes = []ResizeRequest{{grant.ID, grant.Version, yarn.Resources{MemoryMiB: x.rand.Int64N(4000)}, x.rand.IntN(2) == 0}}
	default:
		size := yarn.Resources{MemoryMiB: x.rand.Int64N(3000)}
		request.Asks = []yarn.ResourceRequest{{Size: size, Location: yarn.AnyLocation, Count: x.rand.Int32N(3)}}
	}
	reply, err := x.allocate(id, request)
	if x.responseIDs[id] = reply.ResponseID; err != nil {
		x.step(func(c *Cluster) { _, _ = c.RegisterAM(id, yarn.Endpoint{}) })
	}
	for _, grant := range reply.Granted {
		x.issue(grant)
	}
	for _, resized := range reply.Resized {
		if x.rand.IntN(2) == 0 {
			x.machine(resized.Node.Host).update(resized.Grant)
		}
	}
}

func (x *chaos) mishap() {
	m := x.machine(pick(x, hosts))
	switch x.rand.IntN(8) {
	case 0:
		x.crash()
	case 1:
		m.sick = !m.sick
	case 2:
		x.step(func(c *Cluster) { c.UnregisterNode(m.id) })
	case 3:
		x.step(func(c *Cluster) { c.Kill(pick(x, x.submitted), "") })
	case 4:
		x.stalled = true
	default:
		x.stalled, m.sick = false, false
	}
}

// windDown kills everything, and then wants nothing left anywhere.
func (x *chaos) windDown() {
	x.stalled = false
	for range 2 {
		for _, id := range x.submitted {
			x.step(func(c *Cluster) { c.Kill(id, "") })
		}
		x.wait(x.config.AMExpiry)
	}
	for range 4 {
		for _, host := range hosts {
			x.report(x.machine(host), false)
		}
	}
	if c := x.cluster; len(c.apps) > 0 || c.timers.Len() != 2*len(hosts) {
		x.fatalf("%d applications and %d timers are left", len(c.apps), c.timers.Len())
	}
	for _, app := range x.stored {
		if !app.Over {
			x.fatalf("%s is still live in the store", app.Report.ID)
		}
	}
	for _, m := range x.machines {
		if n := x.cluster.nodes[m.id]; len(m.containers)+len(m.files)+len(n.unsettled) > 0 || n.Used() != (yarn.Resources{}) {
			x.fatalf("%s keeps %v, the files of %v, %d unsettled endings and %s", m.id, m.list(), slices.Collect(maps.Keys(m.files)), len(n.unsettled), n.Used())
		}
	}
}
