package stock

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Production is a cluster to be measured. [StartCluster] trades speed for a quick start and shortens
// the timers. This has its maker's defaults, and only what is given here besides.
type Production struct {
	Maker    Implementation
	Nodes    int
	Settings Settings
	// JVM has the options of Hadoop's daemons, which log only warnings.
	JVM []string
	// Classes are those of Hadoop's daemons, from [Compile], and [Hadoop] if empty.
	Classes Classpath
	// Binary is Bobbin's, and [Binary] if empty.
	Binary string
}

// shippedQueues are those of the capacity-scheduler.xml that comes with Hadoop.
var shippedQueues = Settings{
	"yarn.scheduler.capacity.root.queues":           "default",
	"yarn.scheduler.capacity.root.default.capacity": "100",
}

// Start is as [StartCluster].
func (p Production) Start(t testing.TB) *Cluster {
	t.Helper()
	site := onLoopback(t, shippedQueues.With(p.Settings))
	c := newCluster(t, site)
	c.commandLine = p.commandLine
	c.addManager(t, p.Maker, site)
	for range p.Nodes {
		c.addNode(t, p.Maker, site)
	}
	return c
}

func (p Production) commandLine(impl Implementation, t testing.TB, role, confDir string) []string {
	t.Helper()
	if impl == Bobbin && p.Binary != "" {
		return []string{p.Binary, role, "--conf", confDir}
	} else if impl == Bobbin {
		return impl.commandLine(t, role, confDir)
	}
	writeFiles(t, confDir, map[string]string{
		"log4j.properties": strings.Replace(log4jSettings, "=INFO", "=WARN", 1),
		"hosts":            hostsFile(t),
	})
	if p.Classes == nil {
		p.Classes = Hadoop(t)
	}
	return slices.Concat([]string{"java"}, p.JVM, []string{
		"--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-Djava.net.preferIPv4Stack=true", // as Hadoop's scripts have it
		"-Djava.io.tmpdir=" + t.TempDir(),
		"-Djdk.net.hosts.file=" + filepath.Join(confDir, "hosts"),
		"-cp", p.Classes.With(confDir).String(),
		hadoopMainClass[role],
	})
}
