package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/localize"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// layout knows where things go. The local and log directories are laid out as Hadoop's:
//
//	LOCAL/usercache/USER/appcache/APPLICATION/  *
//	    filecache/                              * resources
//	    CONTAINER/                              * the working directory
//	LOGS/APPLICATION/CONTAINER/                 *
//	STATE/processes/CONTAINER/                    see package process
//
// Those marked belong to the container's user. All above them belong to the node,
// so that no container can put a symbolic link where root will go.
type layout struct {
	local     []string
	logs      logs.Dirs
	processes string
}

// Applications put these directories into shell commands and comma-separated lists, often unquoted.
const unsafeInPath = "'\"`$\\;&|<>(),\n"

func newLayout(settings config.Node, log *slog.Logger) (layout, error) {
	l := layout{settings.LocalDirs, settings.LogDirs, filepath.Join(settings.StateDir, "processes")}
	if len(l.local) == 0 || len(l.logs) == 0 {
		return layout{}, errors.New("a node needs a local directory and a log directory")
	}
	for _, dir := range l.local {
		if err := makeShared(dir, log); err != nil {
			return layout{}, fmt.Errorf("a local directory (yarn.nodemanager.local-dirs): %w", err)
		}
	}
	for _, dir := range l.logs {
		if err := makeShared(dir, log); err != nil {
			return layout{}, fmt.Errorf("a log directory (yarn.nodemanager.log-dirs): %w", err)
		}
	}
	for _, dir := range []string{settings.StateDir, l.processes} {
		if err := safedir.Make(dir, 0o700); err != nil {
			return layout{}, fmt.Errorf("the state directory (bobbin.state.dir): %w", err)
		}
	}
	return l, nil
}

// makeShared makes a directory that containers will pass through.
func makeShared(dir string, log *slog.Logger) error {
	if i := strings.IndexAny(dir, unsafeInPath); i >= 0 {
		return fmt.Errorf("%q has a %q in it, which would break containers' commands; choose another", dir, dir[i])
	}
	if strings.ContainsAny(dir, " \t") {
		log.Warn("a local or log directory has a space in it, which breaks the commands of Spark and others", "directory", dir)
	}
	return safedir.Make(dir, 0o755)
}

// checkReach finds at the start what would otherwise fail every container.
func (l layout) checkReach(u users, log *slog.Logger) error {
	if !u.switches {
		return nil
	}
	stranger := &syscall.Credential{Uid: 65534, Gid: 65534}
	err := localize.CheckReach(context.Background(), cmp.Or(u.only, stranger), slices.Concat(l.local, l.logs))
	switch {
	case err == nil:
	case u.only == nil: // submitters may get in through a group
		log.Warn("containers will fail for users who cannot reach the local and log directories", "cause", err)
	default:
		return fmt.Errorf("containers cannot reach a local or log directory: %w; run chmod o+x on it, or set yarn.nodemanager.local-dirs and log-dirs", err)
	}
	return nil
}

// goodLocal returns the local directories that may take new files, which can be
// none. It does no I/O, and the caller may keep the slice but not change it.
func (l layout) goodLocal() []string { return l.local }

// spread picks one of several directories, the same one after a restart.
func spread(dirs []string, number int64) string { return dirs[uint64(number)%uint64(len(dirs))] }

func (l layout) userDirs(user string) (dirs []string) {
	for _, local := range l.local {
		dirs = append(dirs, filepath.Join(local, "usercache", user)+"/")
	}
	return dirs
}

func (l layout) appDirs(user string, id yarn.ApplicationID) (dirs []string) {
	for _, dir := range l.userDirs(user) {
		dirs = append(dirs, filepath.Join(dir, "appcache", id.String()))
	}
	return dirs
}

func (l layout) cacheDir(user string, id yarn.ApplicationID) string {
	return filepath.Join(spread(l.appDirs(user, id), int64(id.Sequence)), "filecache")
}

func (l layout) workDir(user string, id yarn.ContainerID) string {
	app := id.Attempt.Application
	return filepath.Join(spread(l.appDirs(user, app), int64(app.Sequence)+id.Sequence), id.String())
}

func (l layout) logDir(id yarn.ContainerID) string {
	return spread(l.logs.OfContainer(id), int64(id.Attempt.Application.Sequence)+id.Sequence)
}

func (l layout) processDir(id yarn.ContainerID) string {
	return filepath.Join(l.processes, id.String())
}

// create makes the application's directories and the container's log
// directories, for owner (nil for the node's own user).
func (l layout) create(user string, id yarn.ContainerID, owner *syscall.Credential) error {
	app := id.Attempt.Application.String()
	for _, dir := range l.local {
		if err := claimPath(dir, owner, "usercache", user, "appcache", app); err != nil {
			return err
		}
	}
	for _, dir := range l.logs {
		if err := claimPath(dir, owner, app, id.String()); err != nil {
			return err
		}
	}
	return nil
}

// claimPath claims each directory from the top down: the last for owner alone,
// the others for the node. That also takes over those that Hadoop left to users.
func claimPath(dir string, owner *syscall.Credential, names ...string) error {
	last := len(names) - 1
	for _, name := range names[:last] {
		dir = filepath.Join(dir, name)
		if err := claim(dir, nil, 0o755); err != nil {
			return err
		}
	}
	return claim(filepath.Join(dir, names[last]), owner, 0o700)
}

// claim makes path a real directory with this owner and mode.
func claim(path string, owner *syscall.Credential, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	uid, gid := os.Geteuid(), -1
	if owner != nil {
		uid, gid = int(owner.Uid), int(owner.Gid)
	}
	return errors.Join(dir.Chown(uid, gid), dir.Chmod(mode), dir.Close())
}

func (c *container) workDir() string { return c.node.dirs.workDir(c.app.record.User, c.id) }

func (l *launch) makeDirectories() error {
	return l.node.dirs.create(l.app.record.User, l.id, l.app.user)
}
