package node

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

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

	r.order(cleanUpOf(app))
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

func TestRootNodeHonoursContainerExecutorRules(t *testing.T) {
	r, _ := rootRig(t)
	r.settings.ConfDir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(r.settings.ConfDir, "container-executor.cfg"), []byte("banned.users=nobody\r\n"), 0o400))
	if _, err := Start(Options{Settings: r.settings}); err == nil || !strings.Contains(err.Error(), "local-user: Requested user nobody is banned") {
		t.Fatalf("a banned local user: %v", err)
	}
	r.settings.LimitUsers = false
	r.startWith(Options{})
	grant := r.grant()
	grant.User = "nobody"
	must(t, r.tryStart(r.am(), r.sign(grant), bash("true")).err())
	r.mustEnd(grant.ID, yarn.ExitInvalid, "Requested user nobody is banned", "container-executor.cfg")
}

func TestRootNodeDeletesClosedDirectories(t *testing.T) {
	r, _ := rootRig(t)
	r.settings.LogRetention = 0
	r.startWith(Options{})
	r.mustEnd(r.launch(bash(`for d in . .. $LOG_DIRS; do mkdir -p $d/a/b; touch $d/a/b/f; chmod 0 $d/a/b $d/a; done; chmod 0 ..`)), 0)
	r.awaitNo("local*/usercache/ann/appcache/*/container_*")
	r.order(cleanUpOf(app))
	r.awaitNo("local*/usercache/ann/appcache/*")
	r.awaitNo("logs/*")
}
