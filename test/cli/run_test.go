// Package cli tests the built binary as a user runs it.
package cli

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

// A user has a working directory, a staging directory, and perhaps a cluster.
type user struct {
	t                   *testing.T
	home, staging, conf string
}

func newUser(t *testing.T, conf string) user {
	return user{t, t.TempDir(), filepath.Join(stock.OpenDir(t), "staging"), conf}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := stock.BobbinCommand(u.t, append([]string{"run", "-D", "bobbin.run.staging-dir=" + u.staging}, args...)...)
	cmd.Dir = u.home
	cmd.Env = append(cmd.Environ(), "YARN_CONF_DIR=", "HADOOP_CONF_DIR="+u.conf, "TMPDIR="+u.home)
	return cmd
}

// run expects a status, and that standard error holds each phrase.
func (u user) run(args []string, status int, phrases ...string) (stdout, stderr string) {
	u.t.Helper()
	stdout, stderr, got := drive.Run(u.t, u.command(args...))
	missing := slices.DeleteFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	if got != status || len(missing) > 0 {
		u.t.Fatalf("%q: got the status %d, want %d; missing %q\nstdout:\n%s\nstderr:\n%s", args, got, status, missing, stdout, stderr)
	}
	return stdout, stderr
}

// wantLines compares output, in which indexes come in any order.
func (u user) wantLines(output string, want ...string) {
	u.t.Helper()
	got := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	if slices.Sort(got); !slices.Equal(got, want) {
		u.t.Errorf("got the lines %q, want %q", got, want)
	}
}

func (u user) wantEmpty(dir string) {
	u.t.Helper()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		u.t.Errorf("left in %s: %v", dir, left)
	}
}

func (u user) write(name, text string) {
	path := filepath.Join(u.home, name)
	must(u.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (u user) client() *client.Client {
	return drive.Connect(u.t, u.conf)
}

// outcome waits for the application that the text names.
func (u user) outcome(text string) yarn.ApplicationReport {
	u.t.Helper()
	id, err := yarn.ParseApplicationID(regexp.MustCompile(`application_\d+_\d+`).FindString(text))
	must(u.t, err)
	report, err := u.client().Wait(u.t.Context(), id)
	must(u.t, err)
	return report
}

// interrupt starts two long commands, and calls stop once one of them has printed.
func (u user) interrupt(status int, stop func(*exec.Cmd, io.Closer) error) (stderr string) {
	u.t.Helper()
	var errs bytes.Buffer
	cmd := u.command("-n", "2", "--", "sh", "-c", "for i in $(seq 3000); do echo up; sleep 0.1; done")
	cmd.Stderr = &errs
	output, input, err := os.Pipe()
	must(u.t, err)
	defer output.Close() //nolint:errcheck // stop may have closed it
	cmd.Stdout = input
	must(u.t, errors.Join(cmd.Start(), input.Close()))
	if _, err = bufio.NewReader(output).ReadString('\n'); err == nil {
		err = stop(cmd, output)
	}
	if waited := cmd.Wait(); err != nil || cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("got %v and %v, want the status %d:\n%s", err, waited, status, &errs)
	}
	u.wantEmpty(u.staging)
	return errs.String()
}

// send reaches bobbin itself, the only child of the command's keeper.
func send(s syscall.Signal) func(*exec.Cmd, io.Closer) error {
	return func(cmd *exec.Cmd, _ io.Closer) error {
		processes, err := procfs.AllProcs()
		for _, p := range processes {
			if stat, err := p.Stat(); err == nil && stat.PPID == cmd.Process.Pid {
				return syscall.Kill(p.PID, s)
			}
		}
		return errors.Join(errors.New("bobbin is not running"), err)
	}
}

func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func startCluster(t *testing.T, implementation stock.Implementation, nodes int) (conf string) {
	cluster := stock.StartCluster(t, implementation, nodes, nil)
	cluster.AwaitListening(t)
	drive.AwaitNodes(t, drive.Connect(t, cluster.ConfDir), nodes)
	return cluster.ConfDir
}

func TestRunOnAPrivateCluster(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	host, err := os.Hostname()
	must(t, err)
	stdout, _ := u.run(words("-n 3 -- hostname"), 0, "no cluster is configured", "succeeded")
	u.wantLines(stdout, "[0] "+host, "[1] "+host, "[2] "+host)

	const small = "-D yarn.nodemanager.resource.memory-mb=512 "
	u.run(words(small+"-n 4 -- true"), 0, "room for at most 3 of the 4 containers")
	u.run(words(small+"--memory 512 -- true"), 1, "too large", "has 384 MiB")
	u.run(words("-Dyarn.nodemanager.resource.memory-mb=1536 -Dyarn.scheduler.minimum-allocation-mb=1024 true"), 1,
		"a container of 1024 MiB is too large", "has 512 MiB beside the 1024 that the job's own ApplicationMaster takes")
	u.run(words("-Dyarn.resourcemanager.addrss=x --detach true"), 1, `warning: -D: unknown key "yarn.resourcemanager.addrss"`)
	u.run(words("--detach -- true"), 1, "--detach needs a cluster")
	u.interrupt(130, send(syscall.SIGINT))
	u.wantEmpty(u.staging)
	u.wantEmpty(u.home)
}

func TestRunMisused(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	for line, want := range map[string]string{
		"":                      "name a command",
		"-n 0 -- true":          "-n is 0",
		"--memory 2x -- true":   `"2x" is not a size`,
		"--env A -- true":       "want NAME=value",
		"--file absent -- true": "no such file",
	} {
		if _, stderr := u.run(words(line), 2, want); strings.Count(stderr, "\n") != 1 {
			t.Errorf("%q said more than what is wrong: %s", line, stderr)
		}
	}
}

func TestRunNamesAnUnreachableResourceManager(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	address := listener.Addr().String()
	newUser(t, "").run(words("-D yarn.resourcemanager.address="+address+" -- true"), 1,
		"cannot reach the ResourceManager at "+address+" (yarn.resourcemanager.address, from -D)")
}

// As root, these nodes run containers as nobody, who cannot enter a user's home.
func TestRunOnACluster(t *testing.T) {
	t.Parallel()
	conf := startCluster(t, stock.Bobbin, 2)
	for name, test := range map[string]func(user){
		"arguments": testArguments, "files": testFiles, "failures": testFailures, "retries": testRetries,
		"detach": testDetach, "interruptions": testInterruptions, "addresses from flags": testAddressesFromFlags,
	} {
		t.Run(name, func(t *testing.T) { test(newUser(t, conf)) })
	}
}

var awkward = []string{"", " a  b ", "--", "-n", "$HOME", "`id`", `'"\`, "{{PWD}}", "<LOG_DIR>", "*", "a,b", "é\xff", "x\ny"}

func testArguments(u user) {
	want := "[0] " + strings.ReplaceAll(strings.Join(awkward, "|"), "\n", "\n[0] ") + "|\n"
	if got, _ := u.run(append(words("-- printf %s|"), awkward...), 0); got != want {
		u.t.Errorf("got %q, want %q", got, want)
	}
	got, _ := u.run(words("echo -- -n 2 --help"), 0)
	u.wantLines(got, "[0] -- -n 2 --help")
	got, _ = u.run(words("-n2 -name -n5 echo", "", "x", "-n", "3", "-Da=b"), 0)
	u.wantLines(got, "[0]  x -n 3 -Da=b", "[1]  x -n 3 -Da=b")
	got, _ = u.run(words("--env MALLOC_ARENA_MAX=2 printenv MALLOC_ARENA_MAX"), 0)
	u.wantLines(got, "[0] 2")

	const value = ` a,b=$c {{d}} "' `
	got, stderr := u.run([]string{"-n", "2", "--env", "A=" + value, "--env=B=", "--", "sh", "-c", `echo "$BOBBIN_INDEX/$BOBBIN_COUNT|$A|${B-unset}|"; echo oops >&2`},
		0, "[0] oops\n", "[1] oops\n")
	u.wantLines(got, "[0] 0/2|"+value+"||", "[1] 1/2|"+value+"||")
	if report := u.outcome(stderr); report.Name != "sh" || report.Type != "BOBBIN" || report.FinalStatus != yarn.FinalSucceeded {
		u.t.Errorf("the report is %+v", report)
	}
}

func (u user) shipFiles() []string {
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	entry, err := zipped.Create("inner/c")
	must(u.t, err)
	_, err = io.WriteString(entry, "c\n")
	must(u.t, errors.Join(err, zipped.Close()))
	u.write("data.zip", archive.String())
	u.write("job,1.sh", "#!/bin/sh\ncat in/a dir/sub/b data/inner/c data.zip/inner/c\n")
	u.write("a", "a\n")
	u.write("dir/sub/b", "b\n")
	return words("--file job,1.sh --file a#in/a --file dir --archive data.zip#data --archive data.zip")
}

func testFiles(u user) {
	got, _ := u.run(append(u.shipFiles(), "--", "./job,1.sh"), 0)
	u.wantLines(got, "[0] a", "[0] b", "[0] c", "[0] c")
	u.write("broken.zip", "not a zip file")
	u.run(words("--archive broken.zip -- true"), 1, "[0] could not start", "broken.zip")
	u.wantEmpty(u.staging)
}

func testFailures(u user) {
	u.run(words("-- no-such-program"), 127, "no-such-program: not found")
	u.run(words("-- sh -c", "kill -9 $$"), 137, "[0] exited with status 137")
	u.run(words("--memory 5g -- true"), 1, "5120 MiB and 1 vcore is too large", "4096 MiB and 4 vcores")
	u.run(words("--vcores 5 -- true"), 1, "5 vcores is too large")
	u.run(words("--queue nowhere -- true"), 1, "unknown queue: nowhere")

	// The others run on after the first failure, which sets the status.
	gate := filepath.Join(stock.OpenDir(u.t), "gate")
	cmd := u.command(words("-n 3 -- sh -c", `[ $BOBBIN_INDEX = 2 ] && exit 7; until [ -e $0 ]; do sleep 0.05; done; echo late; exit $BOBBIN_INDEX`, gate)...)
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	must(u.t, errors.Join(err, cmd.Start()))
	var last string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if last = lines.Text(); strings.Contains(last, "[2] exited with status 7") {
			must(u.t, os.WriteFile(gate, nil, 0o644))
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 || !strings.Contains(last, "2 of 3 indexes failed") {
		u.t.Errorf("got %v after %q", err, last)
	}
	u.wantLines(stdout.String(), "[0] late", "[1] late")
	u.wantEmpty(u.staging)
}

func testRetries(u user) {
	// Index i succeeds at its try number i+1.
	flaky := func(retries string) []string {
		return words("-n 3 --retries "+retries+" -- sh -c",
			`f=$0/$BOBBIN_INDEX; echo >>$f; try=$(wc -l <$f); echo $try; [ $try -gt $BOBBIN_INDEX ] || exit $((10 + try))`, stock.OpenDir(u.t))
	}
	got, _ := u.run(flaky("2"), 0, "[2] exited with status 12; trying again")
	u.wantLines(got, "[0] 1", "[1] 1", "[1] 2", "[2] 1", "[2] 2", "[2] 3")
	got, _ = u.run(flaky("1"), 12, "index 2 failed with status 12")
	u.wantLines(got, "[0] 1", "[1] 1", "[1] 2", "[2] 1", "[2] 2")
}

func testDetach(u user) {
	gate := filepath.Join(stock.OpenDir(u.t), "gate")
	u.write("script", `until [ -e $1 ]; do sleep 0.05; done`)
	stdout, stderr := u.run(words("--detach --name later --file script -- sh script", gate), 0)
	must(u.t, errors.Join(os.Remove(filepath.Join(u.home, "script")), os.WriteFile(gate, nil, 0o644)))
	report := u.outcome(stdout)
	if stdout != report.ID.String()+"\n" || stderr != "" || report.Name != "later" || report.FinalStatus != yarn.FinalSucceeded {
		u.t.Errorf("printed %q and %q, and ended as %+v", stdout, stderr, report)
	}
	if stdout, _ = u.run(words("--detach --queue nowhere -- true"), 1, "unknown queue"); stdout != "" {
		u.t.Errorf("a refused application printed %q", stdout)
	}
	stock.Await(u.t, "the stages to go", func() bool {
		left, err := os.ReadDir(u.staging)
		return err == nil && len(left) == 0
	})
}

func testInterruptions(u user) {
	for status, stop := range map[int]func(*exec.Cmd, io.Closer) error{
		129: send(syscall.SIGHUP),
		130: send(syscall.SIGINT),
		141: func(_ *exec.Cmd, stdout io.Closer) error { return stdout.Close() },
		143: send(syscall.SIGTERM),
	} {
		if status == 129 && signal.Ignored(syscall.SIGHUP) {
			continue // under nohup, so is bobbin
		}
		if report := u.outcome(u.interrupt(status, stop)); report.State != yarn.ApplicationKilled {
			u.t.Errorf("after the status %d the application is %s", status, report.State)
		}
	}
}

func testAddressesFromFlags(u user) {
	settings, err := config.Load(config.Options{Dir: u.conf})
	must(u.t, err)
	site, err := settings.Client()
	must(u.t, err)
	u.conf = ""
	u.run([]string{
		"-D", "yarn.resourcemanager.address=" + site.ClientAddresses.String(),
		"-D", "yarn.resourcemanager.scheduler.address=" + site.SchedulerAddresses.String(), "--", "true",
	}, 0)
	for _, key := range []string{"scheduler", "resource-tracker"} {
		wrong, _, err := settings.Lookup("yarn.resourcemanager." + key + ".address")
		must(u.t, err)
		u.run(words("-D yarn.resourcemanager.address="+wrong.Text+" true"), 1, wrong.Text+" (yarn.resourcemanager.address, from -D)", "the right port?")
	}
}

// Hadoop's nodes do not tell a container where the settings are.
func TestRunOnHadoop(t *testing.T) {
	t.Parallel()
	u := newUser(t, startCluster(t, stock.HadoopYARN, 1))
	result := filepath.Join(stock.OpenDir(t), "result")
	command := words("-n 2 --retries 1 --env MALLOC_ARENA_MAX=2 --env", "A={{a}} $b", "--", "sh", "-c",
		`[ $BOBBIN_INDEX = 1 ] && exit 7; echo shown; { ./job,1.sh; printf '%s|' "$MALLOC_ARENA_MAX" "$A" "$@"; } >$0`, result)
	stdout, stderr := u.run(slices.Concat(u.shipFiles(), command, awkward), 7, "index 1 failed with status 7")
	if stdout != "[0] shown\n" {
		t.Errorf("the output is %q, with:\n%s", stdout, stderr)
	}
	why, err := stock.BobbinCommand(t, "why", "--conf", u.conf, "root").CombinedOutput()
	if err == nil || !bytes.Contains(why, []byte("is Hadoop's")) || strings.Contains(stderr, "why it") {
		t.Errorf("want only bobbin why to mention explanations; it gave %v, %s; and bobbin run:\n%s", err, why, stderr)
	}
	want := "a\nb\nc\nc\n2|{{a}} $b|" + strings.Join(awkward, "|") + "|"
	if got, err := os.ReadFile(result); string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	u.wantEmpty(u.staging)
}
