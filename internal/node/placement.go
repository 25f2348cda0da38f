package node

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A placement is some of the node's local and log directories.
type placement struct{ local, logs []string }

// placement never changes, so it needs no lock.
func (c *container) placement() placement {
	if saved := c.record.Placement; len(saved.GetLocalDirs()) > 0 && len(saved.GetLogDirs()) > 0 {
		return placement{texts(saved.LocalDirs), texts(saved.LogDirs)}
	}
	return placement{c.node.settings.LocalDirs, c.node.settings.LogDirs}
}

func texts(paths [][]byte) []string {
	return pb.Map(paths, func(path []byte) string { return string(path) })
}

// spread picks one of several directories, the same one after a restart.
func spread(dirs []string, number int64) string { return dirs[uint64(number)%uint64(len(dirs))] }

// turn is the number by which a container is spread.
func (c *container) turn() int64 { return int64(c.app.id.Sequence) + c.id.Sequence }

func (c *container) workDir() string {
	return filepath.Join(spread(c.placement().appDirs(c.app.record.User, c.app.id), c.turn()), c.id.String())
}

func (p placement) userDirs(user string) (dirs []string) {
	for _, local := range p.local {
		dirs = append(dirs, filepath.Join(local, "usercache", user)+"/")
	}
	return dirs
}

func (p placement) appDirs(user string, id yarn.ApplicationID) (dirs []string) {
	for _, dir := range p.userDirs(user) {
		dirs = append(dirs, filepath.Join(dir, "appcache", id.String()))
	}
	return dirs
}

func (p placement) appLogDirs(id yarn.ApplicationID) []string {
	return logs.In(p.logs...).OfApplication(id)
}

// makeDirectories makes the application's directories and the container's log directories.
func (l *launch) makeDirectories() error {
	n, placed, app := l.node, l.placement(), l.app.id.String()
	if saved := l.record.Placement; saved != nil && len(saved.LocalDirs) == 0 {
		return l.failForDisks("Most of the disks failed. " + n.dirs.disks.Status().Report())
	}
	var err error
	for _, dir := range placed.local {
		if err == nil {
			err = claimPath(dir, l.app.user, "usercache", l.app.record.User, "appcache", app)
		}
	}
	for _, dir := range placed.logs {
		if err == nil {
			err = claimPath(dir, l.app.user, app, l.id.String())
		}
	}
	if err != nil {
		nudge(n.health.recheck)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && slices.Contains([]syscall.Errno{syscall.EIO, syscall.EROFS, syscall.ENOSPC}, errno) {
		return l.failForDisks("A disk has failed since its last check: " + err.Error())
	}
	return err
}

// failForDisks ends a launch with the status that is not held against an application.
func (l *launch) failForDisks(cause string) error {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.node.stopLocked(l.container, stopReason{yarn.ExitDisksFailed, noUsableDisk, "Node " + l.node.id.String() + " could not start the container. " + cause})
	return errors.New(cause)
}
