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
	site := p.site(t)
	c := newCluster(t, site)
	c.commandLine = p.commandLine
	c.addManager(t, p.Maker, site)
	for range p.Nodes {
		c.addNode(t, p.Maker, site)
	}
	return c
}

// Prepare writes the settings and starts nothing, for whoever times the start itself. It returns a
// cluster that has only its directories and addresses, and the command lines of the ResourceManager and then of the nodes.
func (p Production) Prepare(t testing.TB) (c *Cluster, daemons [][]string) {
	t.Helper()
	site := p.site(t)
	c = newCluster(t, site)
	daemons = append(daemons, p.commandLine(p.Maker, t, "resourcemanager", c.configureManager(t, site)))
	for n := range p.Nodes {
		conf, _ := c.configureNode(t, n+1, site)
		daemons = append(daemons, p.commandLine(p.Maker, t, "nodemanager", conf))
	}
	return c, daemons
}

// Application is the command line of the maker's `yarn application`, for a client with these settings.
func (p Production) Application(t testing.TB, confDir string, args ...string) []string {
	t.Helper()
	if p.Maker == Bobbin {
		return append(p.commandLine(Bobbin, t, "application", confDir), args...)
	}
	return slices.Concat(p.java(t, confDir), []string{"org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application"}, args)
}

func (p Production) site(t testing.TB) Settings {
	t.Helper()
	return onLoopback(t, shippedQueues.With(p.Settings))
}

func (p Production) commandLine(impl Implementation, t testing.TB, role, confDir string) []string {
	t.Helper()
	if impl == Bobbin && p.Binary != "" {
		return []string{p.Binary, role, "--conf", confDir}
	} else if impl == Bobbin {
		return impl.commandLine(t, role, confDir)
	}
	return append(p.java(t, confDir), hadoopMainClass[role])
}

// java lacks only a main class. The settings come last, as an archive of shared classes allows no directory before its jars.
func (p Production) java(t testing.TB, confDir string) []string {
	t.Helper()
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
		"-cp", slices.Concat(p.Classes, Classpath{confDir}).String(),
	})
}
