package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// layout knows where things go. The local and log directories are laid out as Hadoop's:
//
//	LOCAL/usercache/USER/appcache/APPLICATION/  *
//	    CONTAINER/                              * the working directory
//	LOGS/APPLICATION/CONTAINER/                 *
//	LOCAL/.../filecache/                          see package localize
//	STATE/processes/CONTAINER/                    see package process
//	STATE/health/                                 the health scripts that are running
//
// Those marked belong to the container's user. All above them belong to the node,
// so that no container can put a symbolic link where root will go.
type layout struct {
	local     []string  // all that are configured, hung ones too
	logs      logs.Dirs // those that can be read
	processes string
	disks     *disks.Set
}

// inspectDisk is replaced by tests, which must not fill a real disk.
var inspectDisk disks.Inspector = disks.Inspect

// firstCheckWait is how long a slow disk delays the start of a node that has enough others.
const firstCheckWait = 5 * time.Second

// Applications put these directories into shell commands and comma-separated lists, often unquoted.
const unsafeInPath = "'\"`$\\;&|<>(),\n"

// newLayout makes the directories and checks them. It fails only if none of a kind can be used.
func newLayout(settings config.Node, log *slog.Logger) (layout, error) {
	const local, logged = "a local directory (yarn.nodemanager.local-dirs)", "a log directory (yarn.nodemanager.log-dirs)"
	if len(settings.LocalDirs) == 0 || len(settings.LogDirs) == 0 {
		return layout{}, errors.New("a node needs a local directory and a log directory")
	}
	if err := cmp.Or(checkNames(local, settings.LocalDirs, log), checkNames(logged, settings.LogDirs, log)); err != nil {
		return layout{}, err
	}
	set := firstCheck(settings)
	if dirs := set.Status(); !dirs.Healthy() {
		if err := cmp.Or(allFailed(local, dirs.Local), allFailed(logged, dirs.Logs)); err != nil {
			return layout{}, err
		}
	}
	l := layout{local: settings.LocalDirs, processes: filepath.Join(settings.StateDir, "processes"), disks: set}
	l.logs = func() []string { return set.Status().Logs.In(disks.Good, disks.Full).Paths() }
	for _, dir := range []string{settings.StateDir, l.processes} {
		if err := safedir.MakePrivate(dir); err != nil {
			return layout{}, fmt.Errorf("the state directory (bobbin.state.dir): %w", err)
		}
	}
	return l, nil
}

func checkNames(kind string, dirs []string, log *slog.Logger) error {
	for _, dir := range dirs {
		if i := strings.IndexAny(dir, unsafeInPath); i >= 0 {
			return fmt.Errorf("%s: %q has a %q in it, which would break containers' commands; choose another", kind, dir, dir[i])
		}
		if strings.ContainsAny(dir, " \t") {
			log.Warn("a local or log directory has a space in it, which breaks the commands of Spark and others", "directory", dir)
		}
	}
	return nil
}

func firstCheck(settings config.Node) *disks.Set {
	rules, inspect, patience := settings.Health, inspectDisk, cmp.Or(settings.Health.DiskPatience, time.Minute)
	wait := min(firstCheckWait, patience)
	if rules.DiskInterval == 0 { // this check is the only one, so it must not be hasty
		inspect = func(dir string, _ bool) (disks.Space, error) { return disks.Space{}, safedir.Make(dir, 0o755) }
		wait = patience
	}
	set := disks.NewSet(settings.LocalDirs, settings.LogDirs, rules, inspect, patience)
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	set.Check(ctx)
	// To register as unhealthy would cost the running containers, so slow disks get all their time.
	for ; wait < patience; wait += shortestLook {
		if dirs := set.Status(); dirs.Healthy() || len(dirs.All().In(disks.Hung)) == 0 {
			break
		}
		time.Sleep(shortestLook)
	}
	return set
}

// allFailed passes over a disk that is out of space or inodes, which a running node may clear.
func allFailed(kind string, dirs disks.Dirs) error {
	var errs []error
	for _, d := range dirs {
		if d.State != disks.Failed || errors.Is(d.Err, syscall.ENOSPC) {
			return nil
		}
		errs = append(errs, fmt.Errorf("%s: %s: %w", kind, d.Path, d.Err))
	}
	return errors.Join(errs...)
}

// checkReach finds at the start what would otherwise fail every container.
func (l layout) checkReach(u users, workers *localize.Workers, log *slog.Logger) error {
	if !u.switches {
		return nil
	}
	stranger := &syscall.Credential{Uid: 65534, Gid: 65534}
	err := workers.CheckReach(context.Background(), cmp.Or(u.only, stranger), l.disks.Status().All().In(disks.Good, disks.Full).Paths())
	switch {
	case err == nil:
	case u.only == nil: // submitters may get in through a group
		log.Warn("containers will fail for users who cannot reach the local and log directories", "cause", err)
	default:
		return fmt.Errorf("containers cannot reach a local or log directory: %w; run chmod o+x on it, or set yarn.nodemanager.local-dirs and log-dirs", err)
	}
	return nil
}

// goodLocal returns the local directories that may take new files, which can be none. It does no I/O.
func (l layout) goodLocal() []string { return l.disks.Status().Local.In(disks.Good).Paths() }

// appDirs returns the application's directory on each disk that can be read.
func (l layout) appDirs(user string, id yarn.ApplicationID) []string {
	return placement{local: l.disks.Status().Local.In(disks.Good, disks.Full).Paths()}.appDirs(user, id)
}

func (l layout) processDir(id yarn.ContainerID) string {
	return filepath.Join(l.processes, id.String())
}

// claimPath claims each directory from the top down: the last for owner alone,
// the others for the node. That also takes over those that Hadoop left to users.
func claimPath(dir string, owner *syscall.Credential, names ...string) error {
	last := len(names) - 1
	for _, name := range names[:last] {
		dir = filepath.Join(dir, name)
		if err := safedir.Claim(dir, nil, 0o755); err != nil {
			return err
		}
	}
	return safedir.Claim(filepath.Join(dir, names[last]), owner, 0o700)
}
