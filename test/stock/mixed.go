package stock

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
)

// Makers say whose daemons a cluster has.
type Makers struct{ ResourceManager, Nodes Implementation }

// Mixed are the two ways in which a site can be halfway over.
var Mixed = []Makers{{Bobbin, HadoopYARN}, {HadoopYARN, Bobbin}}

func (m Makers) String() string { return fmt.Sprintf("%s over %s", m.ResourceManager, m.Nodes) }

// Start is [StartMixedCluster].
func (m Makers) Start(t testing.TB, nodes int, settings Settings) *Cluster {
	t.Helper()
	return StartMixedCluster(t, m.ResourceManager, m.Nodes, nodes, settings)
}

// Recovering has Hadoop's ResourceManager keep running work through a restart, as Bobbin's always does.
func Recovering(t testing.TB) Settings {
	return Settings{
		"yarn.resourcemanager.recovery.enabled":                            "true",
		"yarn.resourcemanager.fs.state-store.uri":                          "file://" + t.TempDir(),
		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "1000",
	}
}

// StopNode sends node N SIGTERM, unless it has left by itself, and waits for its end.
func (c *Cluster) StopNode(t testing.TB, n int) {
	t.Helper()
	c.nodes[n-1].retire(t)
}

// ReplaceNode stops node N, and starts this maker's on the same settings, ports and directories.
func (c *Cluster) ReplaceNode(t testing.TB, n int, impl Implementation) {
	t.Helper()
	c.nodes[n-1] = c.replace(t, len(c.daemons)-len(c.nodes)+n-1, impl, "nodemanager")
}

// ReplaceResourceManager does the same with the ResourceManager of [StartCluster].
func (c *Cluster) ReplaceResourceManager(t testing.TB, impl Implementation) {
	t.Helper()
	c.replace(t, 0, impl, "resourcemanager")
}

func (c *Cluster) replace(t testing.TB, i int, impl Implementation, role string) *daemon {
	t.Helper()
	old := c.daemons[i]
	old.retire(t)
	c.daemons[i] = startDaemon(t, old.name, old.address, impl == Bobbin, c.commandLine(impl, t, role, filepath.Join(c.Dir, old.name, "conf")))
	c.daemons[i].awaitListening(t)
	return c.daemons[i]
}

func (d *daemon) retire(t testing.TB) {
	t.Helper()
	_ = d.keeper.Signal(syscall.SIGTERM) // fails only if it has ended
	Await(t, d.name+" to stop", d.hasExited)
	d.mayRetire = true
	if d.args[0] == "java" { // which ends with the signal's number
		d.err = nil
	}
}
