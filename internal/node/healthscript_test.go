package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// addScript adds a health script that runs source.
func (r *rig) addScript(source string, timeout time.Duration, args ...string) {
	name := fmt.Sprint("script", len(r.settings.Health.Scripts))
	path := filepath.Join(r.dir, name)
	must(r, os.WriteFile(path, []byte(source), 0o755))
	r.settings.Health.Scripts = append(r.settings.Health.Scripts, config.HealthScript{Name: name, Path: path, Args: args, Interval: time.Hour, Timeout: timeout})
}

func TestHealthScriptVerdicts(t *testing.T) {
	t.Setenv("SITE", "it's here")
	const sh = "#!/bin/sh\n"
	for name, c := range map[string]struct{ source, want string }{
		"silent":          {sh, ""},
		"error":           {sh + `echo fine; echo "ERROR [$1] [$2] $SITE"; echo more`, "ERROR [a b] [$(c)'] it's here\nmore"},
		"not at a start":  {sh + "echo no ERROR; echo ' ERROR'; echo error; echo ERROR >&2", ""},
		"in a long line":  {sh + "printf %4096sERROR ''", ""},
		"failing script":  {sh + "echo ERROR; exit 1", ""},
		"after much else": {sh + "yes | head -c 3000000; printf 'ERROR \\377'", "ERROR ?"},
		"endless report":  {sh + "printf ERROR; yes | tr -d '\\n' | head -c 100000", "ERROR" + strings.Repeat("y", maxScriptReport-5)},
		"no interpreter":  {"#!/no/such/shell\n", "ERROR: the health script script0 cannot be executed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.settings.Health.ScriptsBeforeStart = true
			r.addScript(c.source, time.Minute, "a b", "$(c)'")
			health := r.startNode().registeredHealth()
			if got := strings.ReplaceAll(health.GetHealthReport(), r.dir+"/", ""); got != c.want || health.GetIsNodeHealthy() != (c.want == "") {
				t.Errorf("got %v, want %q", health, c.want)
			}
		})
	}
}

func TestEachHealthScriptHasItsSay(t *testing.T) {
	r := newRig(t)
	for i, name := range []string{"gpu", "net"} {
		must(t, os.WriteFile(filepath.Join(r.dir, name), []byte("ERROR "+name), 0o644))
		r.addScript("#!/bin/sh\ncat $1; exit 0", time.Minute, filepath.Join(r.dir, name))
		r.settings.Health.Scripts[i].Interval = 20 * time.Millisecond
	}
	r.settings.Health.Scripts = append(r.settings.Health.Scripts, config.HealthScript{Name: "absent", Path: filepath.Join(r.dir, "absent")})
	r.settings.Health.ScriptsBeforeStart = true
	r.startNode().awaitHealth(false, "ERROR gpu ; ERROR net")
	must(t, os.Remove(filepath.Join(r.dir, "gpu")))
	r.await("one script to relent", func() bool { return r.node.health.status().GetHealthReport() == "ERROR net" })
	r.mustEnd(r.launch(bash("true")), 0)
	r.awaitHealth(false)
	must(t, os.Remove(filepath.Join(r.dir, "net")))
	r.awaitHealth(true)
}

func TestHealthScriptThatTimesOutLeavesNothing(t *testing.T) {
	r := newRig(t)
	pids := filepath.Join(r.dir, "pids")
	r.addScript("#!/bin/bash\ntrap '' TERM; (setsid sleep 100 & echo $! >>$1); sleep 100", 300*time.Millisecond, pids)
	r.settings.Health.Scripts[0].Interval = time.Millisecond // a run may time out before it has got far
	r.startNode().awaitHealth(false, "Node health script timed out")
	r.await("a detached process to be ended", func() bool {
		text, _ := os.ReadFile(pids)
		pid, _, written := strings.Cut(string(text), "\n")
		_, err := os.Stat("/proc/" + pid)
		return written && err != nil
	})
}
