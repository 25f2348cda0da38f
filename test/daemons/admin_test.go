package daemons

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
)

// excludeLoopback adds an exclude list to the settings in dir, and has the ResourceManager that they name read it.
func excludeLoopback(t *testing.T, dir string) {
	t.Helper()
	site, list := filepath.Join(dir, "yarn-site.xml"), filepath.Join(t.TempDir(), "exclude")
	text, err := os.ReadFile(site)
	must(t, err)
	must(t, os.WriteFile(list, []byte("127.0.0.1\n"), 0o644))
	const end = "</configuration>"
	edited := strings.Replace(string(text), end, `<property name="yarn.resourcemanager.nodes.exclude-path" value="`+list+`"/>`+end, 1)
	must(t, os.WriteFile(site, []byte(edited), 0o644))

	admin := ipc.NewClient(ipc.ClientConfig{Address: drive.Setting(t, dir, "yarn.resourcemanager.admin.address"), Protocol: protocol.Admin, User: "alice"})
	defer func() { must(t, admin.Close()) }()
	_, err = protocol.RefreshNodes.Call(t.Context(), admin, &pb.RefreshNodesRequest{DecommissionType: pb.Decommission_DECOMMISSION_GRACEFUL.Enum()})
	must(t, err)
}

// A supervisor starts again only what has failed.
func TestADecommissionedNodeExitsZeroAndCannotReturn(t *testing.T) {
	site := writeSite(t)
	rm, node := start(t, "resourcemanager", "--conf", site), start(t, "nodemanager", "--conf", site)
	rm.await("node registered")
	node.await("registered with the ResourceManager")
	excludeLoopback(t, site)
	node.wantEnd(0, "is ready to be decommissioned")
	start(t, "nodemanager", "--conf", site).wantEnd(1, "Disallowed NodeManager.*exclude-path")
}

func TestDevRefreshesFromTheSettingsThatItHandsOut(t *testing.T) {
	var anyPorts []string
	for _, port := range []string{"", "scheduler.", "resource-tracker.", "admin."} {
		anyPorts = append(anyPorts, "-D", "yarn.resourcemanager."+port+"address=127.0.0.1:0")
	}
	dev := start(t, append([]string{"dev"}, anyPorts...)...)
	excludeLoopback(t, dev.await(`export HADOOP_CONF_DIR=(.*)\n`)[0])
	dev.await("node decommissioned")
}
