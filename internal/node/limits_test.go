package node

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	mebibyte = 1 << 20
	// runaway allocates far past any limit here, though not for ever should the node miss it.
	runaway = "dd if=/dev/zero bs=1400M count=1 iflag=fullblock | sleep 300"
)

// sparksPattern is what Spark looks for in the diagnostics, with the kind of memory.
const sparksPattern = `[0-9.]+ [KMG]B of [0-9.]+ [KMG]B %s memory used`

// holding is a command that fills a buffer and keeps it.
func holding(mib int) string {
	return fmt.Sprintf("dd if=/dev/zero bs=%dM count=1 iflag=fullblock | sleep 300", mib)
}

func limitedRig(t *testing.T) *rig {
	r := newRig(t)
	r.settings.Limits = config.Limits{CheckPhysical: true, VirtualRatio: 2.1}
	return r
}

func (r *rig) launchSized(mib int64, source string) token.Container {
	r.Helper()
	grant := r.grant()
	grant.Resources.MemoryMiB = mib
	must(r, r.tryStart(r.am(), r.sign(grant), bash(source)).err())
	return grant
}

func (r *rig) resizeTo(grant *token.Container, size yarn.Resources) {
	r.Helper()
	grant.Resources = size
	grant.Version++
	must(r, r.tryResize(r.am(), r.sign(*grant)).err())
}

// awaitBuffer waits for a sample of a container that is holding 64 MiB.
func (r *rig) awaitBuffer(id yarn.ContainerID) {
	r.Helper()
	r.await("the container's memory to be seen", func() bool { return r.evidenceOf(id).PeakMemoryBytes >= 64*mebibyte })
}

// A verdict is what the RM should hear of an ending.
type verdict struct {
	Status yarn.ExitStatus
	By     yarn.Ender
	Reason string
}

func (r *rig) mustBeEnded(id yarn.ContainerID, want verdict, phrases ...string) *yarn.Evidence {
	r.Helper()
	var end *pb.ContainerStatus
	r.awaitRM("the end of "+id.String(), func(rm *fakeRM) bool {
		for _, heartbeat := range rm.heartbeats {
			for _, status := range heartbeat.NodeStatus.ContainersStatuses {
				if status.GetContainerId().Yarn() == id && status.GetState() == pb.ContainerState_CONTAINER_STATE_COMPLETE {
					end = status
				}
			}
		}
		return end != nil
	})
	diagnostics, e := end.GetDiagnostics(), end.Evidence.Yarn()
	if diff := cmp.Diff(want, verdict{yarn.ExitStatus(end.GetExitStatus()), e.EndedBy, e.Reason}); diff != "" {
		r.Fatalf("(-want +got):\n%s%s", diff, diagnostics)
	}
	for _, phrase := range phrases {
		if !regexp.MustCompile(phrase).MatchString(diagnostics) {
			r.Errorf("no %q in:\n%s", phrase, diagnostics)
		}
	}
	if size := proto.Size(end.Evidence); size > 4096 {
		r.Errorf("%d bytes of evidence", size)
	}
	return e
}

var (
	overPhysical = verdict{yarn.ExitPhysicalMemory, yarn.EndedByBobbin, "physical-memory"}
	succeeded    = verdict{0, yarn.EndedByProgram, ""}
)

// checkRunaway holds in both modes.
func (r *rig) checkRunaway(want verdict, enforcement yarn.Enforcement) {
	neighbour := r.idle("")
	// It leaves its session and its parent, and the shell would exit 0.
	id := r.launchSized(64, `trap "exit 0" TERM; (setsid bash -c '{ until [ -e `+r.dir+`/$CONTAINER_ID ]; do sleep 0.1; done; cat /dev/zero; } |
		dd bs=1400M count=1 iflag=fullblock | sleep 300' &); sleep 300 & wait`).ID
	r.await("a sample with its empty buffer", func() bool { return r.evidenceOf(id).PeakVirtualBytes > 1<<30 })
	r.release(id)
	e := r.mustBeEnded(id, want, fmt.Sprintf(sparksPattern, "physical"), " of 64 MB physical",
		`^Container \[pid=\d+,containerID=`+id.String()+`\] is running \d+B beyond the 'PHYSICAL' memory limit\. Current usage: `,
		"Dump of the process-tree for "+id.String()+" :\n\t\\|- PID PPID ", `\t\|- \d+ \d+ \d+ \d+ \(dd\) \d+ \d+ \d+ \d+ dd bs.1400M`)
	isHog := func(p yarn.ProcessShare) bool { return strings.HasPrefix(p.Command, "dd ") }
	if e.Enforcement != enforcement || e.LimitBytes != 64*mebibyte || e.PeakMemoryBytes < e.LimitBytes ||
		!slices.ContainsFunc(e.Processes, isHog) || len(e.History) == 0 || e.CPU == 0 || e.Launched.IsZero() {
		r.Errorf("the evidence is %+v", e)
	}
	r.Logf("caught at %d MiB", e.PeakMemoryBytes/mebibyte)
	r.release(neighbour)
	r.mustBeEnded(neighbour, succeeded)
}

func TestRunawayContainerEndsAndItsNeighbourLives(t *testing.T) {
	limitedRig(t).startNode().checkRunaway(overPhysical, yarn.EnforcedBySampling)
}

func TestBreachGetsNoTimeToGrowOn(t *testing.T) {
	r := limitedRig(t)
	r.settings.KillDelay = time.Hour
	r.startNode()
	// It grows by steps, so that it is still growing when it is caught.
	id := r.launchSized(32, `trap "" TERM; for i in $(seq 40); do `+holding(16)+` & sleep 0.2; done; wait`).ID
	r.mustBeEnded(id, overPhysical, "Exit code is 137")
}

func TestUncheckedContainerIsOnlyMeasured(t *testing.T) {
	r := newRig(t).startNode()
	id := r.launchSized(16, holding(64)).ID
	r.awaitBuffer(id)
	must(t, r.tryStop(r.am(), id).err())
	if e := r.mustBeEnded(id, verdict{yarn.ExitKilledByAM, yarn.EndedByBobbin, "application-master"}); e.Enforcement != yarn.NotEnforced {
		t.Errorf("enforced by %s", e.Enforcement)
	}
}

func TestAddressSpaceCountsOnlyWhereTheSiteSaysSo(t *testing.T) {
	const reserve = `trap "exit 0" TERM; sleep 300 | dd bs=1024M & wait`
	r := limitedRig(t).startNode()
	id := r.launchSized(128, reserve).ID
	r.await("the reservation to be seen", func() bool { return r.evidenceOf(id).PeakVirtualBytes > 1<<30 })
	must(t, r.tryStop(r.am(), id).err())
	r.mustBeEnded(id, verdict{yarn.ExitKilledByAM, yarn.EndedByBobbin, "application-master"})

	r = limitedRig(t)
	r.settings.Limits.CheckVirtual = true
	r.startNode()
	r.mustBeEnded(r.launchSized(128, reserve).ID, verdict{yarn.ExitVirtualMemory, yarn.EndedByBobbin, "virtual-memory"},
		fmt.Sprintf(sparksPattern, "virtual"), "beyond the 'VIRTUAL' memory limit", " of 268.8 MB virtual", "real memory was fine",
		"-Xmx", `yarn.nodemanager.vmem-pmem-ratio \(now 2.1\)`, "yarn.nodemanager.vmem-check-enabled", "dd bs.1024M")
}

// checkResize holds in both modes.
func (r *rig) checkResize() {
	grant := r.launchSized(32, `echo up; `+r.untilReleased()+`; `+holding(64))
	r.awaitUp(grant.ID)
	r.resizeTo(&grant, yarn.Resources{MemoryMiB: 1300, VCores: 7})
	r.release(grant.ID)
	r.awaitBuffer(grant.ID)
	if e := r.evidenceOf(grant.ID); e.EndedBy != "" || e.LimitBytes != 1300*mebibyte {
		r.Fatalf("after the increase: %+v", e)
	}
	r.resizeTo(&grant, yarn.Resources{MemoryMiB: 48, VCores: 1})
	r.mustBeEnded(grant.ID, overPhysical, " of 48 MB physical", `\(dd\)`)

	resume := r.holdLaunches()
	grant = r.launchSized(16, holding(64))
	r.resizeTo(&grant, size)
	resume()
	r.awaitBuffer(grant.ID)
	must(r, r.tryStop(r.am(), grant.ID).err())
	r.mustEnd(grant.ID, yarn.ExitKilledByAM)
}

func TestLimitFollowsAResize(t *testing.T) { limitedRig(t).startNode().checkResize() }

func TestEvidenceAndLimitSurviveTheNode(t *testing.T) {
	r := limitedRig(t)
	kill := r.startDaemon()
	wait := r.untilReleased() + `; `
	ends, grows := r.launchSized(128, holding(64)+" & "+wait).ID, r.launchSized(64, "echo up; "+wait+runaway).ID
	r.awaitBuffer(ends)
	launched, seen := r.evidenceOf(ends).Launched, time.Now()
	r.await("a later sample, by which that one is saved", func() bool {
		history := r.evidenceOf(ends).History
		return history[len(history)-1].Time.After(seen) && r.log(grows, "stdout") != ""
	})
	kill()
	r.release(ends)
	r.startNode()
	e := r.mustBeEnded(ends, succeeded)
	if e.PeakMemoryBytes < 56*mebibyte || !e.Launched.Equal(launched) || !strings.HasPrefix(e.Processes[0].Command, "dd ") {
		t.Errorf("the evidence is %+v", e)
	}
	r.release(grows)
	r.mustBeEnded(grows, overPhysical)
}
