package daemons

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// writeSite makes settings for one ResourceManager and one node, and returns their directory.
func writeSite(t *testing.T) string {
	dir := stock.OpenDir(t)
	site := stock.ReserveDaemonAddresses(t).With(stock.Settings{
		"hadoop.tmp.dir":                       filepath.Join(dir, "tmp"), // left for the first daemon to make
		"bobbin.run.staging-dir":               filepath.Join(dir, "staging"),
		"yarn.scheduler.minimum-allocation-mb": "128",
		"yarn.nodemanager.resource.memory-mb":  "1024",

		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
	})
	must(t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(site.XML()), 0o644))
	return dir
}

func TestADaemonThatCannotStartSaysWhy(t *testing.T) {
	site, broken, taken := writeSite(t), t.TempDir(), occupiedAddress(t)
	must(t, os.WriteFile(filepath.Join(broken, "yarn-site.xml"), []byte("<configuration>\n<property>\n<name>a & b</name>"), 0o644))
	for _, daemon := range []string{"resourcemanager", "nodemanager"} {
		with := func(setting string) *process { return start(t, daemon, "--conf", site, "-D", setting) }
		with("yarn.resourcemanager.address=0.0.0.0:0").wantEnd(1, `beyond loopback.*bobbin\.security\.trust-network=true`)
		with("hadoop.security.authentication=kerberos").wantEnd(1, `hadoop\.security\.authentication`)
		with("yarn."+daemon+".address="+taken).wantEnd(1, regexp.QuoteMeta(taken))
		start(t, daemon, "--conf", broken).wantEnd(1, `yarn-site\.xml:3: `)
		start(t, daemon, "--log-format", "xml").wantEnd(2, "text or json")
	}
}

func TestDaemonsRefuseWhatAnotherUserControls(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	const nobody = 65534
	giveAway := func(path string) error { return os.Lchown(path, nobody, nobody) }
	chmod := func(mode os.FileMode) func(string) error {
		return func(path string) error { return os.Chmod(path, mode) }
	}
	link := func(path string) error { return os.Symlink("elsewhere", path) }
	file := func(path string) error { return os.WriteFile(path, nil, 0o644) }
	dir := func(path string) error { return os.Mkdir(path, 0o755) }
	for _, c := range []struct {
		daemon, path string
		steps        []func(string) error
		want         string
	}{
		{"resourcemanager", "tmp", steps(dir, giveAway), `bobbin\.state\.dir.*/tmp belongs to uid 65534.*chown`},
		{"resourcemanager", "tmp", steps(link, giveAway), `/tmp belongs to uid 65534`},
		{"resourcemanager", "tmp", steps(dir, chmod(0o777)), `replace what is in \S*/tmp .*chmod`},
		{"resourcemanager", "tmp/bobbin/resourcemanager/state.db", steps(link), `state\.db is a symbolic link`},
		{"nodemanager", "tmp/bobbin/nodemanager/state.db", steps(file, giveAway), `state\.db belongs to uid 65534`},
		{"nodemanager", "tmp/nm-local-dir", steps(dir, giveAway), `local-dirs.*nm-local-dir belongs to uid 65534`},
		{"nodemanager", "tmp/logs", steps(dir, giveAway), `log-dirs.*logs belongs to uid 65534`},
		{"nodemanager", "tmp/logs", steps(dir, chmod(0o700)), `cannot enter \S*/tmp/logs: .*chmod o\+x`},
	} {
		site := writeSite(t)
		path := filepath.Join(site, c.path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		for _, step := range c.steps {
			must(t, step(path))
		}
		daemon := start(t, c.daemon, "--conf", site)
		daemon.await(c.want)
		daemon.wantEnd(1, c.want)
	}
}

func steps(each ...func(path string) error) []func(string) error { return each }

func TestDaemonsLogJSONAndStopOnSIGTERM(t *testing.T) {
	site := writeSite(t)
	node := start(t, "nodemanager", "--conf", site, "--log-format", "json")
	node.await(`cannot reach the ResourceManager.*yarn-site\.xml:\d+`)
	rm := start(t, "resourcemanager", "--conf", site, "--log-format", "json", "-D", "yarn.nodemanager.resource.memory-md=1")
	node.await("registered with the ResourceManager")

	for _, daemon := range []*process{node, rm} {
		if status := daemon.signal(syscall.SIGTERM); status != 0 {
			t.Errorf("%s ended with %d", daemon.cmd.Args[1], status)
		}
		for line := range strings.Lines(daemon.output()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %s", line)
			}
		}
	}
	rm.await(`(?s)memory-md.*yarn\.nodemanager\.resource\.memory-mb.*node left`)
}

func TestWorkOutlivesKilledDaemons(t *testing.T) {
	site := writeSite(t)
	daemons := map[string]*process{}
	restart := func(name, ready string) {
		if daemons[name] != nil {
			daemons[name].signal(syscall.SIGKILL)
		}
		daemons[name] = start(t, name, "--conf", site)
		daemons[name].await(ready)
	}
	restart("resourcemanager", "resourcemanager started")
	restart("nodemanager", "registered with")

	starts, gate := filepath.Join(site, "starts"), filepath.Join(site, "gate")
	run := start(t, "run", "--conf", site, "-n", "2", "--", "sh", "-c",
		`echo >>"$0"; echo "began $BOBBIN_INDEX"; until [ -e "$1" ]; do sleep 0.05; done; echo "ended $BOBBIN_INDEX"`, starts, gate)
	run.await("began 0")
	run.await("began 1")

	restart("resourcemanager", "ApplicationMaster registered")
	restart("nodemanager", "registered with")
	must(t, os.WriteFile(gate, nil, 0o644))
	run.wantEnd(0, `(?s)ended \d.*ended \d`)
	if text, err := os.ReadFile(starts); err != nil || len(text) != 2 {
		t.Errorf("the command started %d times, %v", len(text), err)
	}
}
