package node

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// unclaimed are the directories of an application that the node has no record of.
// They may hold the output of one that still runs, so the node only names the
// application when it registers, and the RM says when it is over.
type unclaimed struct{ local, logs []string }

func (n *Node) findUnclaimed() error {
	scheduled := map[string]bool{}
	err := scan(n, deletionKeys, func(_ string, deletion *records.Deletion) error {
		for _, path := range deletion.Paths {
			scheduled[string(path)] = true
		}
		return nil
	})
	search := func(dir string, add func(u *unclaimed, path string)) {
		for _, path := range subdirectories(dir) {
			id, err := yarn.ParseApplicationID(filepath.Base(path))
			if err == nil && n.applications[id] == nil && !n.aggregation.has(id) && !scheduled[path] {
				u := n.unclaimed[id]
				add(&u, path)
				n.unclaimed[id] = u
			}
		}
	}
	dirs := n.dirs.disks.Status()
	if n.settings.DeleteDelay >= 0 {
		for _, dir := range dirs.Local.In(disks.Good, disks.Full).Paths() {
			for _, user := range subdirectories(filepath.Join(dir, "usercache")) {
				if isOwnDirectory(user) {
					search(filepath.Join(user, "appcache"), func(u *unclaimed, path string) { u.local = append(u.local, path) })
				}
			}
		}
	}
	for _, dir := range dirs.Logs.In(disks.Good, disks.Full).Paths() {
		search(dir+"/", func(u *unclaimed, path string) { u.logs = append(u.logs, path) }) // the site's own may be a link
	}
	if len(n.unclaimed) > 0 {
		n.log.Info("found directories of unknown applications, to delete once the ResourceManager says that they are over", "applications", len(n.unclaimed))
	}
	return err
}

// subdirectories looks only where no container can put a symbolic link.
func subdirectories(dir string) (paths []string) {
	if !isOwnDirectory(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // a failing disk is for the health check to report
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func isOwnDirectory(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// dropUnclaimedLocked deletes them as it would a known application's. After a crash they are found again.
func (n *Node) dropUnclaimedLocked(ids []yarn.ApplicationID) {
	over := map[yarn.ApplicationID]unclaimed{}
	for _, id := range ids {
		if u, found := n.unclaimed[id]; found {
			over[id] = u
			delete(n.unclaimed, id)
		}
	}
	if len(over) == 0 {
		return
	}
	n.workers.Go(func() {
		for id, u := range over {
			if len(u.local) > 0 && n.ctx.Err() == nil {
				// Such directories name the user, and show that it still ran when the earlier node stopped.
				if user := filepath.Base(filepath.Dir(filepath.Dir(u.local[0]))); len(u.logs) > 0 && n.aggregation.adopt(id, user) {
					u.logs = nil
				}
				n.removeAfter(n.settings.DeleteDelay, id.String(), u.local...)
			}
			if len(u.logs) > 0 && n.ctx.Err() == nil {
				n.noteRetention(id, "")
				n.removeAfter(n.settings.LogRetention, id.String()+logsSuffix, u.logs...)
			}
		}
	})
}
