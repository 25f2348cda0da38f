package rm

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestTheServicePolicyIsRefreshedOrKept(t *testing.T) {
	const key, refused = "security.applicationclient.protocol.acl", "User alice is not authorized for protocol ApplicationClientProtocolPB"
	m := newManaged(t, map[string]string{"core-site.xml": properties("hadoop.security.authorization=true"), "hadoop-policy.xml": properties(key + "=alice")})
	metrics := func() error {
		_, err := protocol.GetMetrics.Call(t.Context(), m.clients, &pb.Empty{})
		return err
	}
	app := "/apps/" + m.run(yarn.Submission{Unmanaged: true}).String()

	m.write("hadoop-policy.xml", properties(key+"=bob"))
	wantError(t, metrics(), "")
	wantError(t, m.askToRefresh(protocol.RefreshServiceACLs), "")
	wantError(t, metrics(), refused) // on the connection that was open
	for path, body := range map[string]string{
		"/state": `{"state": "KILLED"}`, "/queue": `{"queue": "other"}`, "/priority": `{"priority": 3}`,
		"/timeout": `{"timeout": {"type": "LIFETIME", "expiryTime": "2999-01-01T00:00:00.000+0000"}}`,
	} {
		if said := m.rest(http.StatusForbidden, http.MethodPut, app+path+"?user.name=alice", body); !strings.Contains(said, refused) {
			t.Errorf("%s said %s", path, said)
		}
	}
	id, _ := view{m.RM}.NewApplication()
	if said := m.rest(http.StatusBadRequest, http.MethodPost, "/apps?user.name=alice", fmt.Sprintf(`{"application-id": %q}`, id)); !strings.Contains(said, refused) {
		t.Errorf("a submission said %s", said)
	}
	if audit, err := os.ReadFile(m.auditLog.settings.Path); !strings.Contains(string(audit), `"action":"getClusterMetrics","outcome":"refused","user":"alice"`) {
		t.Errorf("the audit log has %s (%v)", audit, err)
	}

	m.write("hadoop-policy.xml", "<configuration><property>")
	wantError(t, m.askToRefresh(protocol.RefreshServiceACLs), "Nothing was changed")
	must(t, os.Remove(filepath.Join(m.dir, "hadoop-policy.xml")))
	wantError(t, m.askToRefresh(protocol.RefreshServiceACLs), "hadoop-policy.xml is gone")
	wantError(t, metrics(), refused)

	m.write("hadoop-policy.xml", "<configuration/>")
	wantError(t, m.askToRefresh(protocol.RefreshServiceACLs), "")
	wantError(t, metrics(), "")

	m.write("core-site.xml", "<configuration/>")
	m.start()
	wantError(t, m.askToRefresh(protocol.RefreshServiceACLs), "(hadoop.security.authorization) not enabled")
}

func TestProxyUsersAreRefreshedOrKept(t *testing.T) {
	m := newManaged(t, nil)
	forBob := func() error {
		return m.authorize(t.Context(), ipc.Caller{User: "bob", RealUser: "oozie"}, protocol.Client, protocol.GetMetrics.Name)
	}
	wantError(t, forBob(), "")
	for _, step := range []struct{ users, hosts, refresh, call string }{
		{"ann", "*", "", "not allowed to impersonate bob"},
		{"bob", "10.0.0.0/99", "Nothing was changed", "not allowed to impersonate bob"},
		{"bob", "*", "", ""},
	} {
		m.write("core-site.xml", properties("hadoop.proxyuser.oozie.users="+step.users, "hadoop.proxyuser.oozie.hosts="+step.hosts))
		wantError(t, m.askToRefresh(protocol.RefreshProxyUsers), step.refresh)
		wantError(t, forBob(), step.call)
	}
}

func TestEveryListHasOnlyWhatIsViewable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(s *config.ResourceManager) {
		s.Access.ACLs, s.Access.Admins, s.Access.OnlyViewable = true, acl.Parse("ops"), true
	})
	f.queues.Policy.Root.Administer = acl.Parse("quinn")
	f.restart()
	submit := func(name, viewers string, ends bool) {
		s := f.newSubmission(yarn.Submission{Name: name, Unmanaged: true})
		s.AmContainerSpec = &pb.LaunchContext{ApplicationAcls: []*pb.ApplicationACL{{AccessType: pb.AccessType_ACCESS_TYPE_VIEW_APP.Enum(), Acl: &viewers}}}
		if must(t, f.send(s)); ends {
			f.end(s.GetApplicationId().Yarn())
		}
	}
	check := func(all, shared string) {
		t.Helper()
		for user, want := range map[string]string{"alice": all, "ops": all, "quinn": all, "vic": shared, "mallory": ""} {
			var overRPC, outlined []string
			client := f.dialAs(user)
			for _, app := range call(t, protocol.GetApplications, client, &pb.ApplicationsRequest{}).GetApplications() {
				overRPC = append(overRPC, app.GetName())
			}
			must(t, view{f.RM}.OutlinesFor(t.Context(), ipc.Caller{User: user}, source.Query{}, source.Each[yarn.ApplicationReport](func(r yarn.ApplicationReport) bool {
				outlined = append(outlined, r.Name)
				return true
			})))
			for _, names := range [][]string{overRPC, outlined} {
				if slices.Sort(names); strings.Join(names, "") != want {
					t.Errorf("%s gets %q over RPC and %q on pages, want %q", user, overRPC, outlined, want)
				}
			}
		}
	}
	submit("a", "", false)
	submit("b", "vic", false)
	submit("c", "", true)
	submit("d", "vic", true)
	check("abcd", "bd")
	submit("e", "vic", true) // which the catalog follows, now that it is built
	check("abcde", "bde")
}
