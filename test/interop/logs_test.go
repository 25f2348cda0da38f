package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// logsTask writes a log of 588,895 bytes and one with no newline. It goes on when a file with its index appears.
const logsTask = `seq 100000; printf 'caf\303\251 \033[31mred' >&2
until [ -e "$0/$BOBBIN_INDEX" ]; do sleep 0.1; done; echo "the end of $BOBBIN_INDEX"`

// A logsSite is a cluster of one node, with ACLs on, that runs an AM and two of logsTask.
type logsSite struct {
	*commandPair
	client  *client.Client
	confDir string
	gates   string
	// task is the first task's container.
	task yarn.ContainerReport
}

func startLogsSite(t *testing.T, impl stock.Implementation, classes stock.Classpath) *logsSite {
	cluster := stock.StartCluster(t, impl, 1, stock.Settings{"yarn.acl.enable": "true", "yarn.admin.acl": "ops"})
	s := &logsSite{commandPair: newCommandPair(t, classes, cluster.ConfDir), confDir: cluster.ConfDir, gates: stock.OpenDir(t)}
	cluster.AwaitListening(t)
	s.await("node -list", "RUNNING")
	s.client = drive.Connect(t, cluster.ConfDir)

	app := strings.TrimSpace(stock.Output(t, stock.BobbinCommand(t, "run", "--conf", cluster.ConfDir,
		"-D", "bobbin.run.staging-dir="+stock.OpenDir(t), "--detach", "-n", "2", "--memory", "256m", "--", "bash", "-c", logsTask, s.gates)))
	id, err := yarn.ParseApplicationID(app)
	must(t, err)
	attempt := yarn.AttemptID{Application: id, Number: 1}
	s.names["APP"], s.names["ATTEMPT"] = app, attempt.String()
	s.await("logs {APP} -log_files stderr --raw", "(?s)red.*red")
	containers, err := s.client.Containers(t.Context(), attempt)
	must(t, err)
	s.task = containers[1]
	s.names["AM"], s.names["TASK"], s.names["NODE"] = containers[0].ID.String(), s.task.ID.String(), s.task.Node.String()
	s.names["NONE"] = yarn.ContainerID{Attempt: attempt, Sequence: 99}.String()
	return s
}

func TestLogs(t *testing.T) {
	t.Parallel()
	classes := stock.Compile(t, "java/commands")
	var ofHadoop, ofBobbin map[string]restFacts
	play := func(impl stock.Implementation, replies *map[string]restFacts) func(*testing.T) {
		return func(t *testing.T) {
			s := startLogsSite(t, impl, classes)
			*replies = s.askNode()
			s.compareCommands()
			s.checkParts()
			s.checkRelay()
			s.checkEndings()
		}
	}
	stock.Together(t, map[string]func(*testing.T){"hadoop": play(stock.HadoopYARN, &ofHadoop), "bobbin": play(stock.Bobbin, &ofBobbin)})
	if ofHadoop != nil && ofBobbin != nil {
		compareNodeReplies(t, ofHadoop, ofBobbin)
	}
}

var (
	frameStart = regexp.MustCompile(`(?m)^Container: `)
	fileRow    = regexp.MustCompile(`(?m)(^.*\t +LOCAL\n)+`)
)

// inOrder undoes the one difference in what is printed: Hadoop's order is that of hash tables and directories, and ours is by name.
func inOrder(output string) string {
	output = fileRow.ReplaceAllStringFunc(output, func(rows string) string { return strings.Join(slices.Sorted(strings.Lines(rows)), "") })
	frames := frameStart.Split(output, -1)
	slices.Sort(frames[1:])
	return strings.Join(frames, "Container: ")
}

// compareCommands gives the stock `yarn logs` and ours the same lines.
func (s *logsSite) compareCommands() {
	for _, c := range []struct {
		line    string
		status  int
		pattern string
	}{
		{"-applicationId {APP}", 0, `(?s)Container: {AM} on {NODE}\n.*\n100000\nEnd of LogType:stdout.This log file belongs to a running container`},
		{"-applicationAttemptId {ATTEMPT} -size -7 -appOwner nobody", 0, `LogLength:588895\nLogContents:\n100000\nEnd`},
		{"-containerId {TASK} -log_files stdout stderr -size 6", 0, `LogContents:\n1\n2\n3\nEnd`},
		{"-containerId {TASK} -nodeAddress {NODE} -logFiles stderr,absent", 0, "café \x1b\\[31mredEnd of LogType:stderr"},
		{"-applicationId {APP} -log_files_pattern ^std.u -size 0", 0, `LogType:stdout\n.*\n.*\nLogContents:\nEnd`},
		{"-applicationId {APP} -am 1", 0, `^Container: {AM}`},
		{"-applicationId {APP} -am -1 -log_files ALL", 0, `^Container: {AM}`},
		{"-applicationId {APP} -am ALL -log_files stderr", 0, `^\nSpecified ALL`},
		{"-applicationId {APP} -show_application_log_info", 0, `^Application State: Running.\n(Container: .*\n){3}$`},
		{"-applicationId {APP} -show_container_log_info -nodeAddress {NODE}", 0, `stdout\t +588895\t`},
		{"-containerId {TASK} -show_container_log_info", 0, `^Container: {TASK}`},
		{"-applicationId {APP} -am 2", 255, `^$`},
		{"-applicationId {APP} -list_nodes", 255, `^$`},
		{"-applicationId {APP} -log_files absent", 255, `^$`},
		{"-applicationId {APP} -size_limit_mb 1", 1, `^$`},
		{"-applicationId {APP} -size x", 1, `^$`},
		{"-applicationId {APP} -log_files a -log_files_pattern b", 255, `^$`},
		{"-applicationId application_1_0001 -containerId {TASK}", 255, `^$`},
		{"-applicationId nonsense", 255, `^$`},
		{"-containerId {NONE}", 255, `^$`},
	} {
		var problem string
		for range 3 { // the AM may have logged between the two
			theirs, ours := s.stock(s.t, s.words("logs "+c.line)), s.ours(s.t, s.words("logs "+c.line))
			theirs.stdout, ours.stdout = inOrder(theirs.stdout), inOrder(ours.stdout)
			if problem = s.disagreement(theirs, ours, c.status, c.pattern); problem == "" {
				break
			}
		}
		if problem != "" {
			s.t.Errorf("yarn logs %s: %.3000s", c.line, problem)
		}
	}

	// For a line that it cannot use, Hadoop's prints its help. Ours says what is wrong.
	for _, line := range []string{"", "-am 0 -applicationId {APP}", "-applicationId {APP} -nodeAddress {NODE}", "-applicationId {APP} -unheard"} {
		theirs, ours := s.stock(s.t, s.words("logs "+line)), s.ours(s.t, s.words("logs "+line))
		if theirs.status != 255 || ours.status != 255 || ours.stderr == "" {
			s.t.Errorf("yarn logs %s: Hadoop's gave %d, and ours %+v", line, theirs.status, ours)
		}
	}

	var saved [2]string
	for i, run := range []yarnCommand{s.stock, s.ours} {
		dir := s.t.TempDir()
		got := run(s.t, s.words("logs -applicationId {APP} -out "+dir))
		text, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(s.names["NODE"], ":", "_"), s.names["TASK"]))
		if saved[i] = inOrder(string(text)); err != nil || got.status != 0 || got.stdout != "" {
			s.t.Errorf("-out: %v, %+v", err, got)
		}
	}
	if diff := cmp.Diff(saved[0], saved[1]); diff != "" {
		s.t.Errorf("-out (-Hadoop's +ours):\n%.2000s", diff)
	}
}

// want runs only our command, which must succeed.
func (s *logsSite) want(line, pattern string) {
	s.t.Helper()
	if got := s.ours(s.t, s.words("logs "+line)); got.status != 0 || !s.matches(pattern, got.stdout+got.stderr) {
		s.t.Errorf("yarn logs %s: want %q, got %d:\n%.2000s%s", line, s.expand(pattern), got.status, got.stdout, got.stderr)
	}
}

// checkParts reads ranges, which Hadoop's NodeManager does not serve.
func (s *logsSite) checkParts() {
	for part, want := range map[string]string{
		"--tail 2": "99999\n100000\n", "--head 2": "1\n2\n", "--lines 50000-50001": "50000\n50001\n", "--lines 100000-": "100000\n",
		"--bytes 2-5": "2\n3\n", "--bytes 288888-288893": "50000\n", "--bytes 588888-999999": "100000\n", "--bytes 588895-": "", "--tail 0": "",
	} {
		s.want("{TASK} -log_files stdout --raw "+part, "^"+want+"$")
	}
	s.want("{TASK} -log_files stdout --json --lines 50000-50000", `^{"container":"{TASK}","node":"{NODE}","file":"stdout","offset":288888,"text":"50000"}\n$`)

	stranger := stock.BobbinCommand(s.t, "logs", "--conf", s.confDir, s.names["TASK"])
	stranger.Env = append(stranger.Environ(), "HADOOP_USER_NAME=eve")
	if output, err := stranger.CombinedOutput(); err == nil || !strings.Contains(string(output), "User [eve] is not authorized") || strings.Contains(string(output), "100000") {
		s.t.Errorf("a stranger got %v:\n%.1000s", err, output)
	}
}

// checkEndings reads what the stock command cannot without aggregation.
func (s *logsSite) checkEndings() {
	t := s.t
	followed := filepath.Join(t.TempDir(), "followed")
	follower := stock.Command(t, "sh", "-c", `exec "$@" > "$0"`, followed, stock.Binary(t), "logs", "--conf", s.confDir, s.names["APP"], "-log_files", "stdout", "--tail", "1", "--follow")
	awaitFollower := stock.Start(t, follower)
	seen := func(text string) int {
		all, _ := os.ReadFile(followed) // it may not be there yet
		return strings.Count(string(all), text)
	}
	stock.Await(t, "the follower to reach the end", func() bool { return seen(" <==\n100000\n") == 2 })

	must(t, os.WriteFile(filepath.Join(s.gates, "0"), nil, 0o644))
	s.await("container -list {ATTEMPT}", "containers :2\n")
	s.want("{APP} -log_files stdout --tail 1 --raw", `the end of 0\n`)
	stock.Await(t, "the follower to show more", func() bool { return seen("the end of 0\n") == 1 })

	must(t, os.WriteFile(filepath.Join(s.gates, "1"), nil, 0o644))
	if awaitFollower(); seen("the end of ") != 2 || seen("99999") > 0 {
		t.Errorf("the follower printed %d endings, and %d lines from before the tail", seen("the end of "), seen("99999"))
	}
	s.want("{APP} -log_files stdout --tail 1", `(?s)(the end of .\nEnd of LogType:stdout.\n.*){2}`)
	s.want("{TASK} -log_files stdout --head 1 --raw", `^1\n$`)
	s.want("{APP} -show_application_log_info", `^Application State: Completed.\n(Container: .*\n){3}$`)
	s.want("{APP} -list_nodes", `^(127.0.0.1|localhost)_\d+\n\n$`)

	id := drive.Submit(t, s.client, yarn.Submission{
		AMSize: yarn.Resources{MemoryMiB: 128, VCores: 1}, MaxAttempts: 2,
		AMLaunch: yarn.LaunchContext{Commands: []string{"echo $CONTAINER_ID > <LOG_DIR>/own; exit 1"}},
	})
	_, err := s.client.Wait(t.Context(), id)
	must(t, err)
	const first, second = `container_\w+_01_000001\n`, `container_\w+_02_000001\n`
	for which, want := range map[string]string{"": first + second, "-am ALL": first + second, "-am -1": second, "-am 1": first, yarn.AttemptID{Application: id, Number: 2}.String(): second} {
		s.want(fmt.Sprintf("%s %s -log_files own --raw", id, which), "^"+want+"$")
	}
}
