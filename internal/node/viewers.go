package node

import (
	"context"
	"fmt"
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// saveViewers keeps who may read an application's logs. As in Hadoop, its first container on the node decides.
func saveViewers(app *application, launch *pb.LaunchContext) store.Change {
	return put(viewersKeys+app.id.String(), &records.Viewers{User: app.record.User, Acl: []byte(launch.ACL(pb.AccessType_ACCESS_TYPE_VIEW_APP))})
}

// logGuard returns what says why a user may not read an application's logs, if yarn.acl.enable is on.
func (n *Node) logGuard() func(ctx context.Context, name string, id yarn.ApplicationID) error {
	return func(ctx context.Context, name string, id yarn.ApplicationID) error {
		if n.mayView(ctx, ipc.Caller{User: name}, id) {
			return nil
		}
		advice := "Add ?user.name= with the name of its owner, of an administrator or of someone in its view ACL"
		if n.settings.Security.Kerberos() {
			advice = "That is for its owner, the cluster's administrators and those in its view ACL"
		}
		return fmt.Errorf("User [%.100s] is not authorized to view the logs for application %s. %s", name, id, advice) //nolint:staticcheck // Hadoop's words
	}
}

func (n *Node) mayView(ctx context.Context, caller ipc.Caller, id yarn.ApplicationID) bool {
	return !n.settings.Access.ACLs || n.policy.Subject(ctx, caller).MayOpen(n.viewersOf(id))
}

// listedFor says which applications belong in the lists that a request gets.
func (n *Node) listedFor(r *http.Request) func(yarn.ApplicationID) bool {
	if !n.settings.Access.OnlyViewable {
		return func(yarn.ApplicationID) bool { return true }
	}
	who := n.policy.Subject(r.Context(), httpd.Caller(r))
	return func(id yarn.ApplicationID) bool { return who.MayOpen(n.viewersOf(id)) }
}

// viewersOf knows only the owner of an application that began before ACLs were turned on, and nobody once that has finished.
func (n *Node) viewersOf(id yarn.ApplicationID) (owner string, view acl.List) {
	var saved records.Viewers
	if n.get(viewersKeys+id.String(), &saved) == nil {
		return saved.User, acl.Parse(string(saved.Acl))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if app := n.applications[id]; app != nil {
		owner = app.record.User
	}
	return owner, acl.List{}
}
