package stock

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// An Implementation is a maker of YARN daemons.
type Implementation string

// The implementations read the same settings files.
const (
	HadoopYARN Implementation = "hadoop"
	Bobbin     Implementation = "bobbin"
)

var hadoopMainClass = map[string]string{
	"resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
	"nodemanager":     "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
}

func (impl Implementation) commandLine(t testing.TB, role, confDir string) []string {
	t.Helper()
	if impl == Bobbin {
		return []string{Binary(t), role, "--conf", confDir}
	}
	return Hadoop(t).With(confDir).serverLine(t,
		"--add-opens=java.base/java.lang=ALL-UNNAMED", // for Guice, under Hadoop's web pages
		hadoopMainClass[role])
}

// siteSettings suit a small, quick cluster on a machine that is busy with other things.
var siteSettings = Settings{
	"yarn.scheduler.minimum-allocation-mb":     "128",
	"yarn.scheduler.maximum-allocation-mb":     "4096",
	"yarn.scheduler.maximum-allocation-vcores": "4",
	"yarn.nodemanager.resource.memory-mb":      "32768",
	"yarn.nodemanager.resource.cpu-vcores":     "64",

	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
	"yarn.resourcemanager.connect.retry-interval.ms":          "250",

	"yarn.nodemanager.container-monitor.interval-ms": "1000",
	"yarn.nodemanager.vmem-check-enabled":            "false",
	// Otherwise Hadoop leaves memory to cgroups, even where it has none, and checks nothing.
	"yarn.nodemanager.resource.memory.enforced": "false",

	"yarn.nodemanager.disk-health-checker.enable":                                   "false",
	"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",

	"yarn.scheduler.capacity.root.queues":                 "default",
	"yarn.scheduler.capacity.root.default.capacity":       "100",
	"yarn.scheduler.capacity.maximum-am-resource-percent": "1",
}

// DefaultSizes leave the sizes of containers as Hadoop ships them: steps of 1024 MB, and at most 4 vcores.
var DefaultSizes = Settings{
	"yarn.scheduler.minimum-allocation-mb":     "",
	"yarn.scheduler.maximum-allocation-mb":     "",
	"yarn.scheduler.maximum-allocation-vcores": "",
}

// FineSizes count vcores as well as memory, and grant any multiple of 100 MB with up to 8 vcores.
var FineSizes = Settings{
	"yarn.scheduler.minimum-allocation-mb":        "100",
	"yarn.scheduler.maximum-allocation-mb":        "32000",
	"yarn.scheduler.maximum-allocation-vcores":    "8",
	"yarn.scheduler.capacity.resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
}

const log4jSettings = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
`

const (
	loopback = "127.0.0.1"

	rmClientKey    = "yarn.resourcemanager.address"
	rmSchedulerKey = "yarn.resourcemanager.scheduler.address"
	rmTrackerKey   = "yarn.resourcemanager.resource-tracker.address"
	rmWebKey       = "yarn.resourcemanager.webapp.address"
)

var rmAddressKeys = []string{rmClientKey, rmSchedulerKey, rmTrackerKey, rmWebKey, "yarn.resourcemanager.admin.address"}

// A Cluster is a ResourceManager and its nodes, each a process of its own.
type Cluster struct {
	// Dir holds a directory for each daemon: rm, node1 and so on.
	Dir string
	// ConfDir holds the settings that a client needs.
	ConfDir string
	// These are the addresses of the ResourceManager's ports, if there is only one.
	WebAddress, Clients, Masters, Nodes string

	daemons []*daemon
	nodes   []*daemon // the last of the daemons
	// commandLine starts a daemon from a directory of settings.
	commandLine func(impl Implementation, t testing.TB, role, confDir string) []string
}

// StartCluster starts a cluster that lasts until the test ends, with settings added to its
// files. Node N has the address 127.0.0.N, so that requests can tell hosts apart.
// It does not wait, so that several clusters can start at once: see [Cluster.AwaitListening].
func StartCluster(t testing.TB, impl Implementation, nodes int, settings Settings) *Cluster {
	t.Helper()
	return StartMixedCluster(t, impl, impl, nodes, settings)
}

// StartMixedCluster is [StartCluster] with a ResourceManager of one maker and nodes of another.
func StartMixedCluster(t testing.TB, ofRM, ofNodes Implementation, nodes int, settings Settings) *Cluster {
	t.Helper()
	site := onLoopback(t, siteSettings.With(settings))
	c := newCluster(t, site)
	c.addManager(t, ofRM, site)
	for range nodes {
		c.addNode(t, ofNodes, site)
	}
	return c
}

// onLoopback adds the addresses of one ResourceManager.
func onLoopback(t testing.TB, settings Settings) Settings {
	t.Helper()
	site := Settings{"yarn.resourcemanager.hostname": loopback}
	for _, key := range rmAddressKeys {
		site[key] = ReserveAddress(t, loopback)
	}
	return settings.With(site)
}

func (c *Cluster) addManager(t testing.TB, impl Implementation, site Settings) {
	t.Helper()
	conf := c.configureManager(t, site)
	c.daemons = append(c.daemons, startDaemon(t, "rm", site[rmClientKey], impl == Bobbin, c.commandLine(impl, t, "resourcemanager", conf)))
}

func (c *Cluster) configureManager(t testing.TB, site Settings) (confDir string) {
	t.Helper()
	return c.configure(t, "rm", site.With(Settings{
		// By default all of a user's Hadoop RMs share one, and trip over each other as they start.
		"yarn.node-attribute.fs-store.root-dir": filepath.Join(c.Dir, "rm", "attributes"),
	}))
}

func newCluster(t testing.TB, ofClients Settings) *Cluster {
	t.Helper()
	root := OpenDir(t)
	c := &Cluster{Dir: root, ConfDir: filepath.Join(root, "conf"), WebAddress: ofClients[rmWebKey], commandLine: Implementation.commandLine}
	c.Clients, c.Masters, c.Nodes = ofClients[rmClientKey], ofClients[rmSchedulerKey], ofClients[rmTrackerKey]
	writeConf(t, c.ConfDir, root, ofClients)
	return c
}

// configure writes a daemon's settings, and returns their directory.
func (c *Cluster) configure(t testing.TB, name string, settings Settings) string {
	t.Helper()
	dir := filepath.Join(c.Dir, name)
	conf := filepath.Join(dir, "conf")
	writeConf(t, conf, dir, settings.With(Settings{"bobbin.state.dir": filepath.Join(dir, "state")}))
	return conf
}

func (c *Cluster) addNode(t testing.TB, impl Implementation, site Settings) {
	t.Helper()
	n := len(c.nodes) + 1
	conf, address := c.configureNode(t, n, site)
	node := startDaemon(t, fmt.Sprint("node", n), address, impl == Bobbin, c.commandLine(impl, t, "nodemanager", conf))
	c.daemons, c.nodes = append(c.daemons, node), append(c.nodes, node)
}

func (c *Cluster) configureNode(t testing.TB, n int, site Settings) (confDir, address string) {
	t.Helper()
	name, host := fmt.Sprint("node", n), fmt.Sprint("127.0.0.", n)
	address = ReserveAddress(t, host)
	return c.configure(t, name, site.With(Settings{
		"yarn.nodemanager.hostname":          host,
		"yarn.nodemanager.address":           address,
		"yarn.nodemanager.localizer.address": ReserveAddress(t, host),
		"yarn.nodemanager.webapp.address":    ReserveAddress(t, host),
		"mapreduce.shuffle.port":             portOf(t, ReserveAddress(t, host)),
		"yarn.nodemanager.local-dirs":        filepath.Join(c.Dir, name, "local"),
		"yarn.nodemanager.log-dirs":          filepath.Join(c.Dir, name, "logs"),
	})), address
}

// AwaitListening returns once every daemon accepts connections. Nodes may still be registering.
func (c *Cluster) AwaitListening(t testing.TB) {
	t.Helper()
	for _, d := range c.daemons {
		d.awaitListening(t)
	}
}

// AllowDecommissioning lets the nodes end before the test does, if they exit with status 0.
func (c *Cluster) AllowDecommissioning() {
	for _, d := range c.nodes {
		d.mayRetire = true
	}
}

// CrashNode kills Bobbin's node N with SIGKILL, leaving its containers, and starts it again.
// It returns once the new process has registered.
func (c *Cluster) CrashNode(t testing.TB, n int) {
	t.Helper()
	c.nodes[n-1].crash(t, "registered with the ResourceManager")
}

// KillNode is [Cluster.CrashNode], but returns once there is a new process.
func (c *Cluster) KillNode(t testing.TB, n int) {
	t.Helper()
	c.nodes[n-1].crash(t, "")
}

// PauseNode sends node N SIGSTOP. Its containers run on.
func (c *Cluster) PauseNode(t testing.TB, n int) (resume func()) {
	t.Helper()
	pid := c.nodes[n-1].pid(t)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	resume = sync.OnceFunc(func() { must(t, syscall.Kill(pid, syscall.SIGCONT)) })
	t.Cleanup(resume)
	return resume
}

// CrashResourceManager kills the ResourceManager of [StartCluster] with SIGKILL, and starts it again.
// It returns once the new process listens.
func (c *Cluster) CrashResourceManager(t testing.TB) {
	t.Helper()
	c.daemons[0].crash(t, "")
	c.daemons[0].awaitListening(t)
}

// ResourceManagerPID is the process of the ResourceManager of [StartCluster].
func (c *Cluster) ResourceManagerPID(t testing.TB) int {
	t.Helper()
	return c.daemons[0].pid(t)
}

// NodePID is the process of node N.
func (c *Cluster) NodePID(t testing.TB, n int) int {
	t.Helper()
	return c.nodes[n-1].pid(t)
}

// NodeLog is all that node N has logged.
func (c *Cluster) NodeLog(t testing.TB, n int) string {
	t.Helper()
	return c.nodes[n-1].readLog(t)
}

// LogLines returns the lines of the daemons' logs that contain text.
func (c *Cluster) LogLines(t testing.TB, text string) string {
	t.Helper()
	var found strings.Builder
	for _, d := range c.daemons {
		for line := range strings.Lines(d.readLog(t)) {
			if strings.Contains(line, text) {
				found.WriteString(d.name + ": " + line)
			}
		}
	}
	return tail(found.String())
}
