// Package cgroup keeps containers in cgroup v2 groups. It needs Linux 5.7 or later.
//
//	ROOT/                 delegated to the node, or named in its settings
//	    containers-HASH/  one node's [Tree]
//	        CONTAINER/    a [Group]
//
// It writes nothing above ROOT, and never moves a process: a container's command
// is born in its group. Groups outlive the node, and the next finds them by name.
// The middle level lets nodes share a ROOT. It also keeps the controllers in use,
// so that systemd cannot switch them off when it starts the unit again.
package cgroup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const mountPoint = "/sys/fs/cgroup"

// Delegated returns the cgroup of the systemd unit that this process was started
// for, if systemd has handed it over. Otherwise the error says why not.
func Delegated() (root string, err error) {
	if !isCgroup2(mountPoint) {
		return "", errors.New(mountPoint + " is not cgroup v2")
	}
	// Whatever else runs in a unit, such as a desktop's shells, does not own it.
	if os.Getenv("SYSTEMD_EXEC_PID") != strconv.Itoa(os.Getpid()) {
		return "", errors.New("systemd did not start this process as a service")
	}
	groups, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, own, _ := strings.Cut("\n"+string(groups), "\n0::")
	own, _, _ = strings.Cut(own, "\n")
	own = filepath.Join(mountPoint, own)
	switch unit := filepath.Dir(own); {
	case isDelegated(own):
		// No process may join a group whose children have controllers, so systemd could not restart us.
		return "", errors.New("the service has Delegate= but not DelegateSubgroup=, which needs systemd 254")
	case isDelegated(unit) && !strings.HasPrefix(filepath.Base(unit), "user@"):
		return unit, nil
	default:
		return "", errors.New("the service lacks Delegate=yes and DelegateSubgroup=")
	}
}

func isDelegated(dir string) bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(mark string) bool {
		var value [1]byte
		_, err := unix.Getxattr(dir, mark, value[:])
		return err == nil && value[0] == '1'
	})
}

func isCgroup2(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

// A Tree holds the groups of one node's containers.
type Tree struct {
	top Group
	// Controllers are memory, and those of cpu and pids that the root has.
	Controllers []string
}

// Open makes or finds under root the tree of the node that owner names. Its
// groups together may use that many cores, or all if it is zero.
func Open(root, owner string, cores float64) (_ *Tree, err error) {
	if !isCgroup2(root) && !isCgroup2(filepath.Dir(root)) {
		return nil, fmt.Errorf("%s is not in a cgroup v2 file system", root)
	}
	if err := Group(root).Make(); err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(owner))
	t := &Tree{top: Group(root).child(fmt.Sprintf("containers-%x", hash[:6]))}
	t.Controllers = slices.DeleteFunc(strings.Fields(Group(root).read("cgroup.controllers")), func(name string) bool {
		return name != "memory" && name != "cpu" && name != "pids"
	})
	if !slices.Contains(t.Controllers, "memory") {
		return nil, fmt.Errorf("%s lacks the memory controller: add it to cgroup.subtree_control in the directory above", root)
	}
	enable := "+" + strings.Join(t.Controllers, " +")
	if err := Group(root).write("cgroup.subtree_control", enable); errors.Is(err, syscall.EBUSY) {
		return nil, fmt.Errorf("%s has processes of its own, so it cannot hold cgroups with limits", root)
	} else if err != nil {
		return nil, err
	}
	if err := t.top.Make(); err != nil {
		return nil, err
	}
	if err := errors.Join(t.top.write("cgroup.subtree_control", enable), t.top.capCPU(cores), t.probe()); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// probe finds out now, and not at every launch, whether a process can be born in
// a group. The child gets as far as exec, which fails in a way that nothing earlier does.
func (t *Tree) probe() error {
	g := t.Group("probe")
	if err := g.Make(); err != nil {
		return err
	}
	defer g.Remove() //nolint:errcheck // it would be a leftover
	dir, err := os.Open(string(g))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // only read
	_, err = syscall.ForkExec(os.DevNull+"/probe", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}})
	if errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return fmt.Errorf("cannot start a process in %s, which takes Linux 5.7 and the right to write to cgroup.procs of the nearest cgroup above both it and the node: %w", t, err)
}

func (t *Tree) String() string { return string(t.top) }

// Group names a group, which may not exist.
func (t *Tree) Group(name string) Group { return t.top.child(name) }

// Groups lists those that exist.
func (t *Tree) Groups() []Group { return t.top.children() }

// Close removes the tree if it is empty.
func (t *Tree) Close() { _ = os.Remove(string(t.top)) }
