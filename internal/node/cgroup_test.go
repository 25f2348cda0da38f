package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/cgroup"
	"github.com/bobbin-cluster/bobbin/test/vm"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const cgroupMount = "/sys/fs/cgroup"

var killedAtLimit = verdict{yarn.ExitPhysicalMemory, yarn.EndedByKernel, "physical-memory"}

type cgroupCase struct {
	name string
	test func(*rig)
}

func TestCgroupsEnforceLimits(t *testing.T) {
	inVM(t, []cgroupCase{
		{"three kinds of kill", testKindsOfKill}, // first, while the kernel has killed nothing
		{"runaway", func(r *rig) { r.startWith(Options{}).checkRunaway(killedAtLimit, yarn.EnforcedByCgroup) }},
		{"resize", func(r *rig) { r.startNode().checkResize() }},
		{"limits", testCgroupLimits},
	})
}

func TestCgroupsAreFoundAndRemoved(t *testing.T) {
	inVM(t, []cgroupCase{{"restart", testCgroupsAcrossARestart}, {"unfit root", testUnfitCgroups}, {"delegation", testDelegation}})
}

func inVM(t *testing.T, cases []cgroupCase) {
	if !vm.Run(t) {
		return
	}
	setCgroup(t, cgroupMount, "cgroup.subtree_control", "+memory +cpu +pids")
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := limitedRig(t)
			r.settings.Limits.Cgroup = filepath.Join(cgroupMount, filepath.Base(r.dir))
			c.test(r)
		})
	}
}

func setCgroup(t testing.TB, dir, file, value string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, file), []byte(value), 0))
}

func cgroupsOf(root, name string) []string {
	groups, _ := filepath.Glob(filepath.Join(root, "containers-*", name))
	return groups
}

func (r *rig) cgroupFile(id yarn.ContainerID, file string) string {
	r.Helper()
	groups := cgroupsOf(r.settings.Limits.Cgroup, id.String())
	if len(groups) != 1 {
		r.Fatalf("%s has the cgroups %q", id, groups)
	}
	text, err := os.ReadFile(filepath.Join(groups[0], file))
	must(r, err)
	return strings.TrimSpace(string(text))
}

// testKindsOfKill has the limit of a cgroup above stand for the machine's memory.
// To the container's cgroup and to the kernel's count they are the same.
func testKindsOfKill(r *rig) {
	outside := verdict{137, yarn.EndedBySignal, ""}
	sampled := limitedRig(r.T).startNode()
	sampled.mustBeEnded(sampled.launch(bash("kill -9 $$")), outside, "external signal SIGKILL")

	r.startNode()
	setCgroup(r, r.settings.Limits.Cgroup, "memory.max", "64M")
	r.mustBeEnded(r.launch(bash(runaway+"; exit 0")), verdict{137, yarn.EndedByKernel, "machine-memory"}, "ran out of memory")
	r.mustBeEnded(r.launchSized(16, runaway+"; exit 0").ID, killedAtLimit)
	r.mustBeEnded(r.launch(bash("kill -9 $$")), outside, "external signal SIGKILL")

	setCgroup(r, cgroupMount+"/small", "memory.max", "32M")
	sampled.mustBeEnded(sampled.launch(bash("echo $$ >"+cgroupMount+"/small/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=100M count=1")),
		verdict{137, yarn.EndedByUnknown, "signal-or-machine-memory"}, "cannot tell")
}

func testCgroupLimits(r *rig) {
	r.settings.Resources.VCores = 14
	r.settings.Limits.StrictCPU, r.settings.Limits.CPUPercent, r.settings.Limits.MaxTasks = true, 50, 20
	r.startNode()
	grant := r.launchSized(100, "cat /proc/$$/cgroup /proc/$PPID/cgroup; exec sleep 300")
	r.await("the container to run", func() bool { return strings.Count(r.log(grant.ID, "stdout"), "\n") == 2 })
	if got := r.log(grant.ID, "stdout"); !strings.HasSuffix(got, "/"+grant.ID.String()+"\n0::/\n") {
		r.Errorf("the command and its parent are in:\n%s", got)
	}
	check := func(want map[string]string) {
		r.Helper()
		for file, want := range want {
			if got := r.cgroupFile(grant.ID, file); got != want {
				r.Errorf("%s is %s, not %s", file, got, want)
			}
		}
	}
	share := func(fraction float64) string { return fmt.Sprint(float64(runtime.NumCPU())*fraction*100000, " 100000") }
	check(map[string]string{
		"memory.max": "104857600", "memory.swap.max": "0", "memory.oom.group": "1", "pids.max": "20",
		"cpu.weight": "70", "cpu.max": share(0.25), "../cpu.max": share(0.5),
	})
	r.resizeTo(&grant, yarn.Resources{MemoryMiB: 200, VCores: 14})
	check(map[string]string{"memory.max": "209715200", "cpu.weight": "140", "cpu.max": share(0.5)})
	r.resizeTo(&grant, yarn.Resources{MemoryMiB: 50, VCores: 14})
	r.await("the decrease", func() bool { return r.cgroupFile(grant.ID, "memory.max") == "52428800" })

	r.mustBeEnded(r.launch(bash(`sh -c 'for i in $(seq 40); do sleep 300 & done' || exit 3`)), verdict{3, yarn.EndedByProgram, ""}, "max-tasks")
	must(r, r.node.Close())
	if left := cgroupsOf(r.settings.Limits.Cgroup, ""); len(left) > 0 {
		r.Errorf("%q are left", left)
	}
}

func testCgroupsAcrossARestart(r *rig) {
	root := r.settings.Limits.Cgroup
	sharer := limitedRig(r.T)
	sharer.settings.Limits.Cgroup, sharer.sequence = root, 100
	bystander := sharer.startNode().idle("")

	kill := r.startDaemon()
	wait := `echo up; until [ -e ` + r.dir + `/$CONTAINER_ID ]; do sleep 0.5; done; `
	meanwhile, afterwards, unconfigured := r.launchSized(16, wait+runaway).ID, r.launchSized(16, wait+runaway).ID, r.launchSized(16, wait+runaway).ID
	r.await("the containers to run", func() bool {
		return r.log(meanwhile, "stdout")+r.log(afterwards, "stdout")+r.log(unconfigured, "stdout") == "up\nup\nup\n"
	})
	kill()
	r.release(meanwhile)
	r.await("the kernel to kill", func() bool { return r.cgroupFile(meanwhile, "cgroup.procs") == "" })
	unknown := filepath.Join(filepath.Dir(cgroupsOf(root, meanwhile.String())[0]), "unknown")
	stranger := exec.Command("sleep", "300")
	must(r, stranger.Start())
	setCgroup(r, unknown+"/inner", "cgroup.procs", fmt.Sprint(stranger.Process.Pid))

	kill = r.startDaemon()
	r.mustBeEnded(meanwhile, killedAtLimit, " of 16 MB physical")
	r.release(afterwards)
	r.mustBeEnded(afterwards, killedAtLimit)
	if _ = stranger.Wait(); stranger.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		r.Errorf("the process in an unknown cgroup: %v", stranger.ProcessState)
	}
	r.await("the removal of cgroups", func() bool { return len(cgroupsOf(root, "container_*")) == 2 && !cgroup.Group(unknown).Exists() })

	kill()
	r.settings.Limits.Cgroup = ""
	r.startNode().release(unconfigured)
	r.mustBeEnded(unconfigured, killedAtLimit)
	sharer.release(bystander)
	sharer.mustBeEnded(bystander, succeeded)
	r.await("the removal of the rest", func() bool { return len(cgroupsOf(root, "container_*")) == 0 })
}

func testUnfitCgroups(r *rig) {
	root := r.settings.Limits.Cgroup
	occupant := exec.CommandContext(r.Context(), "sleep", "300")
	must(r, occupant.Start())
	r.Cleanup(func() { _ = occupant.Wait() })
	setCgroup(r, root, "cgroup.procs", fmt.Sprint(occupant.Process.Pid))
	for path, want := range map[string]string{r.dir + "/cgroup": "not in a cgroup v2", root: "processes of its own", root + "/below": "lacks the memory controller"} {
		r.settings.Limits.Cgroup = path
		if _, err := Start(Options{Settings: r.settings}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bobbin.nodemanager.cgroup") {
			r.Errorf("%s: %v", path, err)
		}
	}
}

// testDelegation does to this process what systemd does to a service's.
func testDelegation(r *rig) {
	self := fmt.Sprint(os.Getpid())
	defer setCgroup(r, cgroupMount, "cgroup.procs", self)
	for _, c := range []struct {
		unit, subgroup, mainPID string
		delegated, temporary    bool
		want                    yarn.Enforcement
	}{
		{"plain.service", "node", self, false, false, yarn.EnforcedBySampling},
		{"no-subgroup.service", "", self, true, false, yarn.EnforcedBySampling},
		{"terminal.service", "shell", "1", true, false, yarn.EnforcedBySampling},
		{"user@1000.service", "init.scope", self, true, false, yarn.EnforcedBySampling},
		{"dev.service", "node", self, true, true, yarn.EnforcedBySampling},
		{"bobbin.service", "node", self, true, false, yarn.EnforcedByCgroup},
	} {
		r, unit := limitedRig(r.T), filepath.Join(cgroupMount, c.unit)
		r.settings.Limits.Cgroup, r.settings.Supervised = config.CgroupAuto, c.want == yarn.EnforcedByCgroup
		setCgroup(r, filepath.Join(unit, c.subgroup), "cgroup.procs", self)
		if c.delegated {
			must(r, syscall.Setxattr(unit, "user.delegate", []byte("1"), 0))
		}
		r.Setenv("SYSTEMD_EXEC_PID", c.mainPID)
		id := r.startWith(Options{RunAsCaller: true, EndWithProcess: c.temporary}).idle("")
		if r.settings.Supervised {
			must(r, r.node.Close())
			setCgroup(r, filepath.Join(unit, c.subgroup), "cgroup.procs", self)
			r.startNode()
		}
		r.release(id)
		e := r.mustBeEnded(id, succeeded)
		controllers, err := os.ReadFile(filepath.Join(unit, "cgroup.subtree_control"))
		must(r, err, r.node.Close())
		if e.Enforcement != c.want || (len(controllers) > 0) != (c.want == yarn.EnforcedByCgroup) {
			r.Errorf("%s: enforced by %s, with the controllers %q", c.unit, e.Enforcement, controllers)
		}
	}
}
