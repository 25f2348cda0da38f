package isolation

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// neighbours are two users with a container each on one node.
type neighbours struct {
	*site
	ours, theirs *application
	// These are of their container, which runs until the test ends.
	running      yarn.Container
	pid, workDir string
	keytab       string
}

func TestUsersOfOneNode(t *testing.T) {
	needRoot(t)
	n := &neighbours{site: newSite(t)}
	n.settings["yarn.nodemanager.aux-services"], n.settings["spark.authenticate"] = "mapreduce_shuffle,spark_shuffle", "true"
	must(t, os.WriteFile(filepath.Join(n.conf, "container-executor.cfg"), []byte("min.user.id=5\nbanned.users=lp\n"), 0o644))

	n.useHTTPS(t, "a-password")

	// The daemons start as carelessly as they could: only the keytab's own mode guards it.
	n.keytab = filepath.Join(n.dir, "nm.keytab")
	must(t, os.Rename(n.settings["yarn.nodemanager.keytab"], n.keytab))
	n.settings["yarn.nodemanager.keytab"] = n.keytab
	keyIsSeen := plantKey(t)
	n.start(t, fmt.Sprintf("umask 0; exec 7<%[1]s; export KRB5CCNAME=%[1]s KRB5_KTNAME=%[1]s KRB5_CLIENT_KTNAME=%[1]s HADOOP_TOKEN_FILE_LOCATION=%[1]s", n.keytab))
	check.Contains(t, n.node.Log(), "principal=nm/", `containers_run_as="their submitters"`)
	check.Contains(t, n.rm.Log(), "principal=rm/")

	n.ours, n.theirs = n.submit(t, "games"), n.submit(t, "man")
	n.running = n.theirs.start(t, yarn.LaunchContext{
		ServiceData: shuffleSecrets(t, n.theirs),
		Resources: map[string]yarn.LocalResource{
			"private":     n.resource(t, "man", "private-resource", yarn.VisibilityPrivate),
			"application": n.resource(t, "man", "application-resource", yarn.VisibilityApplication),
		},
	}, leaveShuffleOutput+`echo >made; echo $$ "$PWD"; exec sleep 600`)
	stock.Await(t, "their container to start", func() bool { return strings.HasSuffix(n.theirs.stdout(n.running.ID), "\n") })
	n.pid, n.workDir, _ = strings.Cut(strings.TrimSpace(n.theirs.stdout(n.running.ID)), " ")

	t.Run("accounts", n.testAccounts)
	t.Run("files", n.testFiles)
	t.Run("signals", n.testSignals)
	t.Run("inheritance", func(t *testing.T) { n.testInheritance(t, keyIsSeen) })
	t.Run("links in logs", n.testLinksInLogs)
	t.Run("links in resources", n.testLinksInResources)
	t.Run("shuffle", n.testShuffle)
}

func credential(t *testing.T, name string) *syscall.Credential {
	account, err := user.Lookup(name)
	must(t, err)
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func commandAs(t *testing.T, name, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", stock.EnvWithout("HADOOP_", "YARN_"), &syscall.SysProcAttr{Credential: credential(t, name)}
	return cmd
}

// resource is a file that only its owner may read, and that holds its own name.
func (s *site) resource(t *testing.T, owner, name string, visibility yarn.Visibility) yarn.LocalResource {
	path := filepath.Join(stock.OpenDir(t), name)
	must(t, os.WriteFile(path, []byte(name), 0o600))
	must(t, os.Chown(path, int(credential(t, owner).Uid), -1))
	resource, err := client.LocalFile(path)
	must(t, err)
	resource.Visibility = visibility
	return resource
}

func (n *neighbours) testAccounts(t *testing.T) {
	for _, app := range []*application{n.ours, n.theirs} {
		if got := app.output(t, `echo $(id -un) $(id -Gn)`); got != app.user+" "+app.user+"\n" {
			t.Errorf("%s's container has the user and groups %q", app.user, got)
		}
	}
	for user, refusal := range map[string]string{
		"root": "never run as root", "lp": "is banned", "daemon": "below the minimum allowed 5", "unheard-of": "no such user",
	} {
		end, said := n.submit(t, user).run(t, yarn.LaunchContext{}, "echo ran")
		if check.Contains(t, end.Diagnostics, refusal); said != "" {
			t.Errorf("%s's container ran", user)
		}
	}
}

// reachable returns the files that a container of app can open, and the directories in which it could make one.
func (a *application) reachable(t *testing.T, paths []string) []string {
	return strings.Fields(a.output(t, `for path; do
		if [ -d "$path" ]; then [ -w "$path" ]; else [ -w "$path" ] || { [ -r "$path" ] && head -c1 "$path" >/dev/null; }; fi && echo "$path"
	done; true`, paths...))
}

// testFiles tries all that the daemons have made, so that a new kind of file is tried too.
func (n *neighbours) testFiles(t *testing.T) {
	var theirs, daemons []string
	uid := credential(t, n.theirs.user).Uid
	must(t, filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		switch {
		case path == n.conf:
			return fs.SkipDir
		case err != nil || path == n.dir || unix.Lstat(path, &stat) != nil: // an ended container's are being removed
		case stat.Uid == uid && entry.Type().IsRegular() && (!strings.Contains(path, "/container_") || strings.Contains(path, n.running.ID.String())):
			theirs = append(theirs, path)
		case stat.Uid == 0:
			daemons = append(daemons, path)
		}
		return nil //nolint:nilerr // as above
	}))
	theirs = append(theirs, n.workDir, n.theirs.logDir(n.running.ID), "/proc/"+n.pid+"/environ", "/proc/"+n.pid+"/cwd/container_tokens")
	daemons = append(daemons, fmt.Sprintf("/proc/%d/environ", n.node.PID()), fmt.Sprintf("/proc/%d/fd/7", n.node.PID()))
	check.Contains(t, strings.Join(theirs, "\n")+"\n", "/made\n", "/container_tokens\n", "/launch_container.sh\n", "/stdout\n", "/file.out\n", "/rdd_1_0\n",
		"/private-resource\n", "/application-resource\n")
	check.Contains(t, strings.Join(daemons, "\n")+"\n", "/nodemanager/state.db\n", "/resourcemanager/state.db\n", "/history.db\n", "/audit.log\n", "/nm.keytab\n", "/keystore.jks\n",
		n.running.ID.String()+"/status\n", n.running.ID.String()+"/control\n")

	all := slices.Concat(theirs, daemons)
	if got := n.ours.reachable(t, all); len(got) > 0 {
		t.Errorf("another user's container reaches:\n%s", strings.Join(got, "\n"))
	}
	if got := n.theirs.reachable(t, all); !slices.Equal(got, theirs) {
		t.Errorf("their own container reaches:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(theirs, "\n"))
	}
}

func (n *neighbours) testSignals(t *testing.T) {
	const script = `for pid in "$@" $PPID; do kill -0 $pid && echo $pid; done; true`
	pids := []string{n.pid, strconv.Itoa(n.node.PID()), strconv.Itoa(n.rm.PID())}
	if got := n.ours.output(t, script, pids...); got != "" {
		t.Errorf("another user's container may signal %q", got)
	}
	if got := n.theirs.output(t, script, pids...); got != n.pid+"\n" {
		t.Errorf("their own container may signal %q; want only %s", got, n.pid)
	}
}

const plantedKey = "a-daemons-ticket"

// plantKey gives the test's thread, and so its children, a session keyring with a key in it, as a login has.
// It reports whether a child of another user sees that key. Docker, for one, allows no keyrings.
func plantKey(t *testing.T) bool {
	runtime.LockOSThread() // the thread ends with the test
	if _, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0); err != nil {
		t.Log("keyrings are not tried:", err)
		return false
	}
	_, err := unix.AddKey("user", plantedKey, []byte("x"), unix.KEY_SPEC_SESSION_KEYRING)
	must(t, err)
	keys, err := commandAs(t, "games", "cat", "/proc/keys").Output()
	if err != nil || !strings.Contains(string(keys), plantedKey) {
		t.Log("keyrings are not tried, as /proc/keys does not show them:", err)
		return false
	}
	return true
}

func (n *neighbours) testInheritance(t *testing.T, keyIsSeen bool) {
	got := n.ours.output(t, `env; ls -l /proc/$$/fd; cat /proc/keys; true`)
	check.Contains(t, got, "HADOOP_TOKEN_FILE_LOCATION=", "/stdout")
	if strings.Contains(got, n.keytab) || strings.Contains(got, "/state.db") || strings.Contains(got, "/processes/") || keyIsSeen && strings.Contains(got, plantedKey) {
		t.Errorf("a container has the node's variables, descriptors or keyring:\n%s", got)
	}
}

func (n *neighbours) secretFiles() []string {
	return []string{n.keytab, n.workDir + "/made", n.theirs.logDir(n.running.ID) + "/stdout"}
}

func (n *neighbours) testLinksInLogs(t *testing.T) {
	end, _ := n.ours.run(t, yarn.LaunchContext{}, `cd "$LOG_DIRS"; echo own >own; ln -s "$1" 0; ln -s "$2" 1; ln -s "$3" 2; ln -sf "$1" stderr; exit 1`, n.secretFiles()...)
	if strings.Contains(end.Diagnostics, stock.Realm) {
		t.Errorf("the diagnostics quote the keytab: %q", end.Diagnostics)
	}
	// Where fs.protected_hardlinks is off, a user can make this one too.
	must(t, os.Link(n.keytab, n.ours.logDir(end.ID)+"/hard"))
	read := func(name string) (string, error) {
		log, err := n.ours.client.OpenLog(t.Context(), n.settings["yarn.nodemanager.webapp.https.address"], end.ID, name, 0)
		if err != nil {
			return "", err
		}
		text, err := io.ReadAll(log)
		must(t, log.Close())
		return string(text), err
	}
	if text, err := read("own"); text != "own\n" || err != nil {
		t.Errorf("an ordinary log reads as %q, %v", text, err)
	}
	for _, name := range []string{"0", "1", "2", "stderr", "hard"} {
		if text, err := read(name); err == nil {
			t.Errorf("the node served the link %s: %d bytes", name, len(text))
		}
	}
}

func (n *neighbours) testLinksInResources(t *testing.T) {
	fetch := func(resource yarn.LocalResource) (yarn.ContainerStatus, string) {
		return n.ours.run(t, yarn.LaunchContext{Resources: map[string]yarn.LocalResource{"file": resource}}, "cat file")
	}
	if end, got := fetch(n.resource(t, "games", "own", yarn.VisibilityPrivate)); got != "own" {
		t.Errorf("a file of the user's own reads as %q: %s", got, end.Diagnostics)
	}
	for i, target := range n.secretFiles() {
		link := filepath.Join(stock.OpenDir(t), "link")
		must(t, commandAs(t, "games", "ln", "-s", target, link).Run())
		resource, err := client.LocalFile(link)
		must(t, err)
		resource.Visibility = []yarn.Visibility{yarn.VisibilityApplication, yarn.VisibilityPrivate, yarn.VisibilityPublic}[i]
		end, got := fetch(resource)
		if check.Contains(t, end.Diagnostics, "could not localize", "permission denied"); got != "" {
			t.Errorf("the node fetched %s", target)
		}
	}
}
