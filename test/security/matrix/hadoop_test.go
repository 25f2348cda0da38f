//go:build interop

package matrix

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// A policed is a ResourceManager, of either maker, whose hadoop-policy.xml the test rewrites.
type policed struct {
	*stock.Cluster
	t *testing.T
}

func startPoliced(t *testing.T, maker stock.Implementation) policed {
	return policed{stock.StartCluster(t, maker, 0, stock.Settings{
		"hadoop.security.authorization":              "true",
		"hadoop.user.group.static.mapping.overrides": "ann=eng;bob=interns",

		"hadoop.proxyuser.oozie.groups": "eng", "hadoop.proxyuser.oozie.users": "carl, dora", "hadoop.proxyuser.oozie.hosts": "192.0.2.1, 127.0.0.9/24",
		"hadoop.proxyuser.hue.users": "*", "hadoop.proxyuser.hue.hosts": "localhost",
		"hadoop.proxyuser.far.users": "*", "hadoop.proxyuser.far.hosts": "192.0.2.0/24",
		"hadoop.proxyuser.nowhere.users": "*",
		"hadoop.proxyuser.starry.users":  "*,carl", "hadoop.proxyuser.starry.hosts": "*",
		"hadoop.proxyuser.livy.users": "*", "hadoop.proxyuser.livy.hosts": "*", "yarn.resourcemanager.proxyuser.livy.users": "ann",
	}), t}
}

func (p policed) dial(key, called, caller string) *ipc.Client {
	user, onBehalfOf, _ := strings.Cut(caller, " for ")
	client := ipc.NewClient(ipc.ClientConfig{Address: drive.Setting(p.t, p.ConfDir, key), Protocol: called, User: user, OnBehalfOf: onBehalfOf})
	p.t.Cleanup(func() { _ = client.Close() })
	return client
}

// enforce keeps the admin port open, whatever the defaults.
func (p policed) enforce(policy string) {
	const admins = "security.resourcemanager-administration.protocol"
	var text strings.Builder
	for pair := range strings.SplitSeq(policy+";"+admins+".acl=*;"+admins+".hosts=*;"+admins+".acl.blocked= ;"+admins+".hosts.blocked= ", ";") {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&text, "<property><name>%s</name><value>%s</value></property>", name, value)
	}
	must(p.t, os.WriteFile(filepath.Join(p.Dir, "rm", "conf", "hadoop-policy.xml"), []byte("<configuration>"+text.String()+"</configuration>"), 0o644))
	client := p.dial("yarn.resourcemanager.admin.address", protocol.Admin, admin)
	var err error
	stock.Await(p.t, "the ResourceManager to be active", func() bool {
		_, err = protocol.RefreshServiceACLs.Call(p.t.Context(), client, &pb.AdminRequest{})
		return err == nil || outcomeOf(err) != sentOn
	})
	must(p.t, err)
}

// verdict is the refusal's first word, which tells a user's from a host's and a proxy's.
func (p policed) verdict(caller string) string {
	_, err := protocol.GetMetrics.Call(p.t.Context(), p.dial("yarn.resourcemanager.address", protocol.Client, caller), &pb.Empty{})
	if refusal, ok := errors.AsType[*ipc.Error](err); ok && refusal.Class == ipc.AuthorizationException {
		return strings.Fields(refusal.Message)[0]
	}
	must(p.t, err)
	return "admitted"
}

func TestHadoopAdmitsTheSameCallers(t *testing.T) {
	theirs, ours := startPoliced(t, stock.HadoopYARN), startPoliced(t, stock.Bobbin)
	theirs.AwaitListening(t)
	ours.AwaitListening(t)
	const client, fallback = "security.applicationclient.protocol", "security.service.authorization.default"
	seen := map[string]int{}
	for _, policy := range []string{
		client + ".acl=*", client + ".acl=carl eng", client + ".acl= eng", client + ".acl= ", client + ".acl=", client + ".acl=ann, bob", client + ".acl=~hue",
		client + ".acl.blocked= interns", client + ".acl.blocked=~hue,ann", client + ".acl.blocked=*",
		fallback + ".acl=ann", fallback + ".acl=ann;" + client + ".acl=bob", fallback + ".acl.blocked=bob", fallback + ".acl.blocked=bob;" + client + ".acl.blocked= ",
		client + ".hosts=localhost", client + ".hosts=192.0.2.0/24", client + ".hosts= ", client + ".hosts.blocked=127.0.0.0/8", client + ".hosts.blocked=*",
		fallback + ".hosts=192.0.2.1", fallback + ".hosts.blocked=127.0.0.1", fallback + ".hosts=192.0.2.1;" + client + ".hosts=*",
	} {
		theirs.enforce(policy)
		ours.enforce(policy)
		for _, caller := range []string{
			"ann", "bob", "carl", "oozie for ann", "oozie for bob", "oozie for dora", "hue for bob", "far for ann",
			"nowhere for ann", "starry for ann", "starry for carl", "livy for ann", "livy for bob", "bob for ann",
		} {
			want, got := theirs.verdict(caller), ours.verdict(caller)
			if seen[want]++; got != want {
				t.Errorf("%s under %q: Hadoop says %s, and Bobbin %s", caller, policy, want, got)
			}
		}
	}
	if t.Log(seen); len(seen) != 5 {
		t.Errorf("want callers admitted, and each of the four refusals")
	}
}

// Hadoop refuses the connection, and Bobbin the call. The stock client must not take that for a reason to retry.
func TestTheStockCommandStopsAtARefusal(t *testing.T) {
	ours := startPoliced(t, stock.Bobbin)
	ours.AwaitListening(t)
	ours.enforce("security.applicationclient.protocol.acl=ann")
	said, err := stock.Hadoop(t).With(ours.ConfDir).Java(t, "org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application", "-list").CombinedOutput()
	if err == nil || !strings.Contains(string(said), "AuthorizationException: User "+config.UserName()+" is not authorized for protocol") {
		t.Errorf("it ended with %v, and said %s", err, said)
	}
}
