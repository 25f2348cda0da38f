package node

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestTypesAndLabelsOutliveTheNode(t *testing.T) {
	r := newRig(t)
	r.settings.Resources = yarn.Resources{MemoryMiB: 4096, VCores: 8, Custom: "disk=5000000000,yarn.io/gpu=2"}
	kill := r.startDaemon()
	grant := r.grant()
	grant.Resources.Custom, grant.Label = "yarn.io/gpu=1", "fast"
	must(t, r.tryStart(r.am(), r.sign(grant), bash("echo up; sleep 600")).err())
	r.awaitUp(grant.ID)
	kill()

	hello := r.startNode().registration()
	if hello.Resource.Yarn() != r.settings.Resources || hello.NodeLabels != nil || len(hello.ContainerStatuses) != 1 {
		t.Fatalf("registered with %v", hello)
	}
	if held := hello.ContainerStatuses[0]; held.Resource.Yarn() != grant.Resources || held.GetNodeLabelExpression() != "fast" {
		t.Errorf("the container is %v", held)
	}
	must(t, r.tryStop(r.am(), grant.ID).err())
	r.awaitRM("the end, with its size", func(rm *fakeRM) bool {
		return len(rm.ends[grant.ID]) > 0 && rm.ends[grant.ID][0].Size == grant.Resources
	})
}

func TestAnOverrideSetsAVCoresWorthAndIsRepeated(t *testing.T) {
	r := newRig(t).lively()
	r.settings.Resources.VCores, r.settings.Limits.StrictCPU = 4, true
	r.startNode()
	before := r.node.limits.cgroupOf(size).Cores
	override := yarn.Resources{MemoryMiB: 777, VCores: 8, Custom: "yarn.io/gpu=1"}
	r.order(&pb.HeartbeatResponse{Resource: pb.FromResources(override)})
	if after := r.node.limits.cgroupOf(size).Cores; after != before/2 || after == 0 {
		t.Errorf("with twice the vcores, a container's cap went from %v to %v", before, after)
	}
	r.order(resync())
	if got := r.registration().Resource.Yarn(); got != override {
		t.Errorf("registered again with %v", got)
	}
}

// labelsTold lists what the heartbeats have said of the label, with "" for none.
func (rm *fakeRM) labelsTold() (names []string) {
	for _, beat := range rm.heartbeats {
		if beat.NodeLabels != nil {
			names = append(names, labelIn(beat.NodeLabels))
		}
	}
	return names
}

func labelIn(m *pb.NodeLabels) string {
	return strings.Join(pb.Map(m.GetNodeLabels(), (*pb.NodeLabel).GetName), ",")
}

func TestALabelFromTheSettingsIsRepeated(t *testing.T) {
	r := newRig(t).lively()
	r.settings.Label = config.OwnLabel{Reported: true, Name: "gpu", Resync: time.Millisecond}
	if got := labelIn(r.startNode().registration().NodeLabels); got != "gpu" {
		t.Errorf("registered with the label %q", got)
	}
	r.awaitRM("the label again", func(rm *fakeRM) bool { return slices.Contains(rm.labelsTold(), "gpu") })
}

func TestALabelFollowsItsScript(t *testing.T) {
	r := newRig(t)
	script, step, runs := filepath.Join(r.dir, "label.sh"), filepath.Join(r.dir, "step"), filepath.Join(r.dir, "runs")
	// The script itself is never rewritten, as a file that is open for writing cannot be executed.
	must(t, os.WriteFile(script, []byte("#!/bin/sh\n. \"$1\"\n"), 0o755))
	set := func(source string) {
		must(t, os.WriteFile(step+".new", []byte(source), 0o644), os.Rename(step+".new", step))
	}
	set("echo NODE_PARTITION:early; echo noise; echo ' NODE_PARTITION:gpu\r'")
	r.settings.Label = config.OwnLabel{Reported: true, Resync: time.Hour, Script: script, Args: []string{step}, Interval: time.Millisecond, Timeout: time.Minute}
	if got := labelIn(r.startNode().registration().NodeLabels); got != "gpu" {
		t.Errorf("registered with the label %q", got)
	}

	for _, faulty := range []string{"echo NODE_PARTITION:failed; exit 1", "echo NODE_PARTITION:a,b"} {
		set("echo >>" + runs + "; " + faulty)
		r.await("a whole run", func() bool { text, _ := os.ReadFile(runs); return len(text) > 1 })
		must(t, os.Remove(runs))
	}
	set("echo NODE_PARTITION:fast")
	r.awaitRM("the new label", func(rm *fakeRM) bool { return slices.Contains(rm.labelsTold(), "fast") })
	set("true")
	r.awaitRM("no label", func(rm *fakeRM) bool { return slices.Contains(rm.labelsTold(), "") })
	r.with(func(rm *fakeRM) {
		if told := rm.labelsTold(); !slices.Equal(told, []string{"fast", ""}) {
			t.Errorf("the heartbeats told %q", told)
		}
	})
}

func TestAMissingLabelScriptStopsTheStart(t *testing.T) {
	r := newRig(t)
	r.settings.Label = config.OwnLabel{Reported: true, Script: filepath.Join(r.dir, "absent")}
	if _, err := Start(Options{Settings: r.settings, RunAsCaller: true}); err == nil || !strings.Contains(err.Error(), "provider.script.path") {
		t.Errorf("got %v", err)
	}
}
