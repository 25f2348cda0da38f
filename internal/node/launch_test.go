package node

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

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

	id = r.launch(bash(`trap "exit 0" TERM; echo up; sleep 300`))
	r.await("the container to run", func() bool { return r.log(id, "stdout") != "" })
	must(t, r.tryStop(r.am(), id).err())
	r.mustEnd(id, yarn.ExitKilledByAM, "Container killed by the ApplicationMaster.")
	must(t, r.tryStop(r.am(), id).err())
}

func TestStopBeforeLaunch(t *testing.T) {
	r := newRig(t).startNode()
	r.idle("")
	r.node.mu.Lock()
	shared := r.node.applications[app]
	r.node.mu.Unlock()

	shared.setup.Lock() // holds the next container back
	id := r.launch(bash("echo ran"))
	refused := r.tryStop(r.am(), id)
	shared.setup.Unlock()
	must(t, refused.err())
	r.mustEnd(id, yarn.ExitKilledByAM, "killed before being launched")
	if r.log(id, "stdout") != "" {
		t.Error("the container ran")
	}
}

func rootRig(t *testing.T) (r *rig, nobody *user.User) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start containers as another user")
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	return newRig(t).lively(), nobody
}

func TestRootNodeRunsContainersAsTheLocalUser(t *testing.T) {
	r, nobody := rootRig(t)
	r.startWith(Options{})
	precious := filepath.Join(r.dir, "precious")
	must(t, os.Mkdir(precious, 0o700), os.WriteFile(filepath.Join(precious, "file"), []byte("root's secret"), 0o600))

	id := r.launch(r.withFile(bash(`
		id -u; id -G; cat input
		echo 'exited 0 false' >>`+r.dir+`/state/processes/$CONTAINER_ID/status || echo cannot forge
		kill -9 $PPID || echo cannot kill
		mv $LOG_DIRS $LOG_DIRS.old || mv ${PWD%/*} ${PWD%/*}.old || echo cannot swap
		ln -sf `+precious+`/file $LOG_DIRS/stderr
		ln -s `+precious+` ../filecache/link; work=$PWD; cd ..; mv $work moved; ln -s `+precious+` $work
		exit 3`), "input", "input\n", 0o644))
	end := r.mustEnd(id, 3)
	if got, want := r.log(id, "stdout"), nobody.Uid+"\n"+nobody.Gid+"\ninput\ncannot forge\ncannot kill\ncannot swap\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if told := end.Diagnostics + r.log(id, "stderr"); strings.Contains(told, "root's secret") {
		t.Errorf("a link was followed: %s", told)
	}
	r.mustEnd(r.launch(r.withFile(bash("true"), "private", "", 0o600)), yarn.ExitInvalid, "permission denied")

	r.order(&pb.HeartbeatResponse{ApplicationsToCleanup: []*pb.ApplicationID{pb.FromApplicationID(app)}})
	r.awaitNo("local*/usercache/ann/appcache/*")
	if _, err := os.Stat(filepath.Join(precious, "file")); err != nil {
		t.Errorf("a link was followed: %v", err)
	}
}

func TestRootNodeRunsContainersAsTheSubmitterButNeverAsRoot(t *testing.T) {
	r, nobody := rootRig(t)
	r.settings.LocalUser = "root"
	if _, err := Start(Options{Settings: r.settings}); err == nil || !strings.Contains(err.Error(), "local-user") {
		t.Fatalf("root as the local user: %v", err)
	}
	r.settings.LimitUsers = false
	r.startWith(Options{})
	as := func(user string, sequence int32) yarn.ContainerID {
		grant := r.grant()
		grant.User, grant.ID.Attempt.Application.Sequence = user, sequence
		must(t, r.tryStart(r.amOf(grant.ID.Attempt), r.sign(grant), bash("id -u")).err())
		return grant.ID
	}
	id := as("nobody", 1)
	if r.mustEnd(id, 0); r.log(id, "stdout") != nobody.Uid+"\n" {
		t.Errorf("ran as %s", r.log(id, "stdout"))
	}
	r.mustEnd(as("root", 2), yarn.ExitInvalid, "never run as root")
	r.mustEnd(as("no-such-user", 3), yarn.ExitInvalid, "no-such-user")
}

func TestLoopbackNodeRefusesForeignHosts(t *testing.T) {
	r := newRig(t).startNode()
	path := "/node/containerlogs/" + r.idle("").String() + "/ann/stdout"
	for host, want := range map[string]int{
		"localhost:1": http.StatusOK, "[::1]:1": http.StatusOK, "127.0.0.2": http.StatusOK,
		"example.com": http.StatusForbidden, "127.0.0.1.example.com:8042": http.StatusForbidden,
	} {
		if got, _ := r.get(path, host); got != want {
			t.Errorf("Host %s: got %d, want %d", host, got, want)
		}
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

func TestMeasuringTheMachine(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	root := fstest.MapFS{"proc/meminfo": file("MemTotal:       16777216 kB\nMemFree: 1 kB\n")}
	check := func(want yarn.Resources) {
		t.Helper()
		if got, err := measureMachine(root); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	check(yarn.Resources{MemoryMiB: 16384, VCores: int32(runtime.NumCPU())})
	root["proc/self/cgroup"] = file("1:name=systemd:/old\n0::/a/b\n")
	root["sys/fs/cgroup/a/b/memory.max"] = file("max\n")
	root["sys/fs/cgroup/a/memory.max"] = file("4294967296\n")
	root["sys/fs/cgroup/cpu.max"] = file("50000 100000\n")
	check(yarn.Resources{MemoryMiB: 4096, VCores: 1})

	res := func(mib int64, vcores int32) yarn.Resources { return yarn.Resources{MemoryMiB: mib, VCores: vcores} }
	for _, c := range [][3]yarn.Resources{
		{res(0, 0), res(5000, 2), res(4000, 2)},
		{res(0, 0), res(256<<10, 64), res(248<<10, 62)},
		{res(9000, 0), res(5000, 8), res(9000, 7)},
	} {
		if got := offer(c[0], c[1]); got != c[2] {
			t.Errorf("told %v on %v: offers %v, want %v", c[0], c[1], got, c[2])
		}
	}
}
