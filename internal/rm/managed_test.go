package rm

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
)

// managed is a fixture that starts from files, which the test edits. In them, DIR stands for their directory.
type managed struct {
	*fixture
	dir   string
	admin *ipc.Client
}

func newManaged(t *testing.T, files map[string]string) *managed {
	t.Helper()
	m := &managed{fixture: &fixture{t: t}, dir: t.TempDir()}
	for name, content := range files {
		m.write(name, content)
	}
	m.start()
	t.Cleanup(m.stop)
	return m
}

func properties(pairs ...string) string {
	var text strings.Builder
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&text, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + text.String() + "</configuration>"
}

func (m *managed) write(name, content string) {
	m.t.Helper()
	must(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(strings.ReplaceAll(content, "DIR", m.dir)), 0o700))
}

func (m *managed) load() (*config.Settings, error) {
	overrides := []string{"bobbin.state.dir=" + m.dir, "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=600000"}
	for _, port := range []string{"", "scheduler.", "resource-tracker.", "admin."} {
		overrides = append(overrides, "yarn.resourcemanager."+port+"address=127.0.0.1:0")
	}
	return config.Load(config.Options{Dir: m.dir, Overrides: overrides})
}

// start stops the ResourceManager first, if it runs.
func (m *managed) start() {
	m.t.Helper()
	m.stop()
	loaded, err := m.load()
	must(m.t, err)
	m.settings, err = loaded.ResourceManager()
	must(m.t, err)
	m.queues, err = queues.Load(loaded)
	must(m.t, err)
	m.RM, err = Start(Options{Settings: m.settings, Queues: m.queues, Logger: slog.New(slog.NewTextHandler(&m.logs, nil)), Reload: m.load})
	must(m.t, err)
	m.connect()
	m.admin = m.dialAsAdmin("alice")
}

func (m *managed) dialAsAdmin(user string) *ipc.Client {
	return m.dial(ipc.ClientConfig{Address: m.addresses.Admin, Protocol: protocol.Admin, User: user})
}

func (m *managed) askToRefresh(method protocol.Method[*pb.AdminRequest, *pb.Empty]) error {
	_, err := method.Call(m.t.Context(), m.admin, &pb.AdminRequest{})
	return err
}

func (m *managed) wantLogged(words string) {
	m.t.Helper()
	if !strings.Contains(m.logs.String(), words) {
		m.t.Errorf("the log lacks %q:\n%s", words, m.logs.String())
	}
}
