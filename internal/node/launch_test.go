package node

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (r *rig) withFile(launch *pb.LaunchContext, name, content string, mode os.FileMode) *pb.LaunchContext {
	path := filepath.Join(r.dir, filepath.Base(name))
	must(r, os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
	info, err := os.Stat(path)
	must(r, err)
	launch.LocalResources = map[string]*pb.LocalResource{name: pb.FromLocalResource(yarn.LocalResource{
		URL: url.URL{Scheme: "file", Path: path}, Modified: info.ModTime(), Type: yarn.ResourceFile, Visibility: yarn.VisibilityPrivate,
	})}
	return launch
}

func TestEnvironment(t *testing.T) {
	t.Setenv("LISTED", `it's "$plain"`)
	t.Setenv("OVERRIDDEN", "the node's")
	t.Setenv("UNLISTED", "unlisted")
	t.Setenv("HADOOP_CONF_DIR", "/from/the/environment")
	r := newRig(t)
	r.settings.ConfDir = "/from/the/flag"
	r.settings.EnvWhitelist = []string{"LISTED", "OVERRIDDEN", "HADOOP_CONF_DIR", "UNSET"}
	r.settings.AdminEnv = map[string]string{"ADMIN": "$UNLISTED,$Z,$UNSET,<CPS>", "JOINED": "site"}
	r.startNode()
	id := r.launch(&pb.LaunchContext{
		Command: []string{"exec env", "PID=\\$\\$", "env -0 ><LOG_DIR>/env"},
		Environment: map[string]string{
			"A": "{{B}}<CPS>${C:-none}<CPS>${#Z}", "B": "$C-b", "C": "$Z-c", "Z": "zz", "ESCAPED": `\$A`,
			"CYCLE1": "1$CYCLE2", "CYCLE2": "2$CYCLE1", "SELF": "x$SELF",
			"PLACES": "{{PWD}}/* <LOG_DIR> }}", "CONTAINER_ID": "mine", "OVERRIDDEN": "mine$OVERRIDDEN", "JOINED": "mine",
		},
	})
	r.mustEnd(id, 0)
	got := map[string]string{}
	for entry := range strings.SplitSeq(strings.TrimSuffix(r.log(id, "env"), "\x00"), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		got[name] = value
	}
	delete(got, "SHLVL")
	delete(got, "_")

	logs := fmt.Sprintf("%s/logs/%s/%s", r.dir, app, id)
	local := func(n int) string { return fmt.Sprintf("%s/local%d/usercache/ann/", r.dir, n) }
	work := fmt.Sprintf("%sappcache/%s/%s", local(1), app, id)
	want := map[string]string{
		"LISTED": `it's "$plain"`, "HADOOP_CONF_DIR": "/from/the/flag", "OVERRIDDEN": "mine",
		"ADMIN": "unlisted,zz,,:", "JOINED": "mine:site",
		"A": "zz-c-b:zz-c:2", "B": "zz-c-b", "C": "zz-c", "Z": "zz", "ESCAPED": "$A", "CYCLE1": "12", "CYCLE2": "2", "SELF": "x",
		"PLACES": work + "/* " + logs + " ",

		"CONTAINER_ID": id.String(), "NM_HOST": "127.0.0.1", "NM_PORT": fmt.Sprint(r.id.Port), "NM_HTTP_PORT": strings.TrimPrefix(r.web, "127.0.0.1:"),
		"LOCAL_DIRS":      fmt.Sprintf("%sappcache/%s,%sappcache/%[2]s", local(1), app, local(2)),
		"LOCAL_USER_DIRS": local(1) + "," + local(2), "LOG_DIRS": logs, "USER": "ann", "LOGNAME": "ann", "HOME": "/home/", "PWD": work,
		"HADOOP_TOKEN_FILE_LOCATION": work + "/container_tokens", "JVM_PID": got["PID"], "PID": got["PID"],
		"LOCALIZATION_COUNTERS": "0,0,0,0," + strings.TrimPrefix(got["LOCALIZATION_COUNTERS"], "0,0,0,0,"),
		"PRELAUNCH_OUT":         logs + "/prelaunch.out", "PRELAUNCH_ERR": logs + "/prelaunch.err",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCommandsAreReadTwice(t *testing.T) {
	r := newRig(t).startNode()
	id := r.launch(&pb.LaunchContext{
		Environment: map[string]string{"WORDS": "a  b", "CODE": `\$USER`},
		Command:     []string{"printf '[%s]'", "'kill %p'", "{{WORDS}}", `\"\$WORDS\"`, "$CODE", `\$CODE`, "1>", "<LOG_DIR>/stdout"},
	})
	r.mustEnd(id, 0)
	if got, want := r.log(id, "stdout"), "[kill %p][a][b][a  b][ann][$USER]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWorkingDirectoryLastsAsLongAsTheContainer(t *testing.T) {
	r := newRig(t).startNode()
	const tidy = "mkdir -p locked/in; chmod 0 locked/in locked"
	launch := r.withFile(bash("ls -d tmp/; lib/tool; od -An -c container_tokens | tr -d ' '; echo ${LOCALIZATION_COUNTERS%,*};"+tidy), "lib/tool", "echo tool ran", 0o644)
	for _, counters := range []string{"13,0,1,0", "0,13,0,1"} {
		id := r.launch(launch)
		r.mustEnd(id, 0)
		if got, want := r.log(id, "stdout"), "tmp/\ntool ran\nHDTS\\0\\0\\0\n"+counters+"\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.awaitNo("local*/usercache/ann/appcache/*/container_*")
	r.awaitNo("state/processes/*")
}

func TestEndings(t *testing.T) {
	r := newRig(t).startNode()
	id := r.launch(bash(`seq 100000 >&2; printf 'the cause \xff' >&2; exit 12`))
	end := r.mustEnd(id, 12, "Exception from container-launch.\nContainer id: "+id.String()+"\nExit code: 12\n",
		"Container exited with a non-zero exit code 12. ", "Last 4096 bytes of stderr :\n", "100000\nthe cause ?")
	if len(end.Diagnostics) > 5000 {
		t.Errorf("%d bytes of diagnostics", len(end.Diagnostics))
	}
	if status, refused := r.status(r.am(), id); status != end {
		t.Errorf("the AM is told %+v, %v", status, refused.err())
	}

	r.mustEnd(r.launch(bash("kill -9 $$")), 137, "Killed by external signal SIGKILL")
	if end := r.mustEnd(r.launch(bash("exit 137")), 137); !strings.Contains(end.Diagnostics, "unless the program chose status 137") {
		t.Errorf("an exit code is taken for a signal: %s", end.Diagnostics)
	}
	r.mustEnd(r.launch(bash("(setsid sleep 300 &); kill -9 $PPID; sleep 300")), 154, "lost")
	r.mustEnd(r.launch(&pb.LaunchContext{Command: []string{"{{JAVA_HOME}}/no/java"}}), 127, "prelaunch.err :\n", "/no/java")
	r.mustEnd(r.launch(&pb.LaunchContext{Environment: map[string]string{"a.b": ""}, Command: []string{"true"}}), 1, "a.b")

	missing := r.withFile(bash("true"), "gone", "", 0o644)
	must(t, os.Remove(filepath.Join(r.dir, "gone")))
	r.mustEnd(r.launch(missing), yarn.ExitInvalid, r.id.String(), "file:"+r.dir+"/gone does not exist")

	id = r.launchUp(`trap "exit 0" TERM; echo up; sleep 300`)
	must(t, r.tryStop(r.am(), id).err())
	r.mustEnd(id, yarn.ExitKilledByAM, "Container killed by the ApplicationMaster.")
	must(t, r.tryStop(r.am(), id).err())
}

// holdLaunches keeps the next containers of app, which the node must have, from starting.
func (r *rig) holdLaunches() (resume func()) {
	r.node.mu.Lock()
	shared := r.node.applications[app]
	r.node.mu.Unlock()
	shared.setup.Lock()
	return shared.setup.Unlock
}

func TestStopBeforeLaunch(t *testing.T) {
	r := newRig(t).startNode()
	r.idle("")
	resume := r.holdLaunches()
	id := r.launch(bash("echo ran"))
	refused := r.tryStop(r.am(), id)
	resume()
	must(t, refused.err())
	r.mustEnd(id, yarn.ExitKilledByAM, "killed before being launched")
	if r.log(id, "stdout") != "" {
		t.Error("the container ran")
	}
}

func TestAddOpensFollowsTheNodesJava(t *testing.T) {
	for version, want := range map[string]string{"1.8.0_392": "", "11.0.2": "", "17": addOpensFlags, "21.0.1": addOpensFlags} {
		home, bin := t.TempDir(), t.TempDir()
		must(t, os.WriteFile(filepath.Join(home, "release"), []byte("IMPLEMENTOR=\"x\"\nJAVA_VERSION=\""+version+"\"\n"), 0o644),
			os.Mkdir(filepath.Join(home, "bin"), 0o755), os.WriteFile(filepath.Join(home, "bin/java"), nil, 0o755),
			os.Symlink(filepath.Join(home, "bin/java"), filepath.Join(bin, "java")))
		for _, env := range [][2]string{{home, ""}, {"", bin}} {
			t.Setenv("JAVA_HOME", env[0])
			t.Setenv("PATH", env[1])
			if got := (script{host: readHostEnvironment(config.Node{})}).expand("<ADD_OPENS>"); got != want {
				t.Errorf("Java %s, with JAVA_HOME and PATH %q: got %q", version, env, got)
			}
		}
	}
}
