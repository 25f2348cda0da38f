package node

import (
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An application is what its containers on this node share.
type application struct {
	id         yarn.ApplicationID
	record     *records.Application // guarded by Node.mu, but for its User, which never changes
	containers sync.WaitGroup       // those that may still touch its directories

	setup sync.Mutex
	user  *syscall.Credential // nil for the node's own, and until a container has needed it
}

func (a *application) save() store.Change { return put(applicationKeys+a.id.String(), a.record) }

// applicationUsers returns the user of each unfinished application.
func (n *Node) applicationUsers() map[yarn.ApplicationID]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	users := map[yarn.ApplicationID]string{}
	for id, app := range n.applications {
		users[id] = app.record.User
	}
	return users
}

// setUp finds the application's user, if no container has yet.
func (n *Node) setUp(app *application) error {
	app.setup.Lock()
	defer app.setup.Unlock()
	if app.user != nil {
		return nil
	}
	user, err := n.users.runAs(n.ctx, app.record.User)
	if user != nil {
		app.user = user
	}
	return err
}

// finishApplicationLocked ends an application's containers and then deletes its
// files, but for logs that are to be uploaded. Its record goes last, so a crash
// on the way only repeats the work.
func (n *Node) finishApplicationLocked(id yarn.ApplicationID) {
	n.finished[id] = time.Now().Add(rememberFor).UnixMilli()
	app := n.applications[id]
	if app == nil {
		return
	}
	delete(n.applications, id)
	app.record.Finished, app.record.AttemptKeys = true, nil
	n.auxiliary.forgetLocked(app)
	n.journal.Append(app.save())
	uploading := n.aggregation.has(id)
	if !uploading {
		n.noteRetention(id, app.record.User)
	}
	for _, c := range n.live {
		if c.app == app {
			n.stopLocked(c, stoppedWithApplication)
		}
	}
	n.workers.Go(func() {
		app.containers.Wait()
		if n.ctx.Err() != nil {
			return // a container may have been left running
		}
		n.removeAfter(n.settings.DeleteDelay, id.String(), n.dirs.appDirs(app.record.User, id)...)
		var changes []store.Change
		if !uploading {
			n.retainLogs(id)
			changes = n.resources.keyring.drop(id)
		}
		n.journal.Append(append(changes, store.Delete(applicationKeys+id.String()))...)
		n.log.Info("application finished", "application", id)
		n.aggregation.finish(id)
	})
}
