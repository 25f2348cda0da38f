package stock

import (
	"cmp"
	_ "embed" // for the Java source
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"
)

//go:embed java/ResourceManagers.java
var managersSource string

// ResourceTypes is the one key in which the ResourceManagers of a JVM may not differ. Hadoop keeps
// constants with an amount of each type, and schedules wrongly once they are stale.
const ResourceTypes = "yarn.resource-types"

// Managers starts ResourceManagers that have no nodes, one at a time and each in about a second.
// Bobbin's are processes of their own. Hadoop's take turns in one JVM, and serve no web pages.
type Managers struct {
	jvm   *daemon // nil for Bobbin
	types *string // those of the JVM's first ResourceManager
}

// NewManagers returns a source of ResourceManagers that lasts until the test ends.
func NewManagers(t testing.TB, impl Implementation) *Managers {
	t.Helper()
	if impl == Bobbin {
		return &Managers{}
	}
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"ResourceManagers.java": managersSource, "log4j.properties": log4jSettings})
	address := ReserveAddress(t, loopback)
	line := Compile(t, dir).With(dir).serverLine(t, "ResourceManagers", portOf(t, address))
	return &Managers{jvm: startDaemon(t, "hadoop", address, false, line)}
}

// A Manager is a running ResourceManager.
type Manager struct {
	// Clients, Masters, Nodes and Admin are the addresses of its ports.
	Clients, Masters, Nodes, Admin string

	dir string
	own Settings
}

// Start returns a ResourceManager that serves until the test ends, which must come before the next
// Start. It has Hadoop's defaults but for settings, and files beside its own.
func (m *Managers) Start(t testing.TB, settings Settings, files map[string]string) *Manager {
	t.Helper()
	rm := &Manager{
		Clients: ReserveAddress(t, loopback), Masters: ReserveAddress(t, loopback),
		Nodes: ReserveAddress(t, loopback), Admin: ReserveAddress(t, loopback),
		dir: t.TempDir(),
	}
	rm.own = Settings{
		"yarn.resourcemanager.hostname":                 loopback,
		"yarn.resourcemanager.address":                  rm.Clients,
		"yarn.resourcemanager.scheduler.address":        rm.Masters,
		"yarn.resourcemanager.resource-tracker.address": rm.Nodes,
		"yarn.resourcemanager.admin.address":            rm.Admin,
		"yarn.resourcemanager.webapp.address":           ReserveAddress(t, loopback),
		"yarn.node-attribute.fs-store.root-dir":         filepath.Join(rm.dir, "attributes"),
		"yarn.node-labels.fs-store.root-dir":            filepath.Join(rm.dir, "labels"),
		"bobbin.state.dir":                              filepath.Join(rm.dir, "state"),
	}
	rm.Rewrite(t, settings, files)
	if m.jvm == nil {
		line := append([]string{"env", noExitDelay}, Bobbin.commandLine(t, "resourcemanager", rm.confDir())...)
		startDaemon(t, "rm", rm.Clients, true, line).awaitListening(t)
		return rm
	}
	if m.types = cmp.Or(m.types, new(settings[ResourceTypes])); *m.types != settings[ResourceTypes] {
		t.Fatalf("another value of %s needs Managers of its own", ResourceTypes)
	}
	m.startInJVM(t, rm.confDir())
	return rm
}

func (m *Managers) startInJVM(t testing.TB, confDir string) {
	t.Helper()
	m.jvm.awaitListening(t)
	earlier := len(m.jvm.readLog(t))
	conn, err := net.Dial("tcp", m.jvm.address)
	must(t, err)
	t.Cleanup(func() {
		defer conn.Close() //nolint:errcheck // the other end has closed
		if t.Failed() {
			t.Logf("end of the ResourceManager's log:\n%s", tail(m.jvm.readLog(t)[earlier:]))
		}
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		must(t, conn.(*net.TCPConn).CloseWrite())
		_, err := io.Copy(io.Discard, conn) // the JVM hangs up once the ResourceManager has stopped
		must(t, err)
	})
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintln(conn, confDir)
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal("the ResourceManager did not start:", err)
	}
}

// Rewrite replaces the settings and files that Start was given, for a refresh to read.
func (rm *Manager) Rewrite(t testing.TB, settings Settings, files map[string]string) {
	t.Helper()
	writeConf(t, rm.confDir(), rm.dir, settings.With(rm.own))
	writeFiles(t, rm.confDir(), files)
}

func (rm *Manager) confDir() string { return filepath.Join(rm.dir, "conf") }
