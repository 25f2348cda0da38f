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
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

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

func TestRunGangsAndResourcesOnAPrivateCluster(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const small = "-D yarn.nodemanager.resource.memory-mb=512 "
	stdout, _ := u.run(words(small+"--gang -n 3 --priority 2 -- echo up"), 0, "a gang of 3 containers")
	u.wantLines(stdout, "[0] up", "[1] up", "[2] up")
	u.run(words(small+"--gang -n 4 -- true"), 1, "a gang of 4 can never start: the private cluster has room for 3", "resource.memory-mb=N")
	const half = "-D yarn.scheduler.capacity.root.queues=default,other -D yarn.scheduler.capacity.root.other.capacity=50 " +
		"-D yarn.scheduler.capacity.root.default.capacity=50 -D yarn.scheduler.capacity.root.default.maximum-capacity=50 "
	u.run(words(small+half+"--gang -n 3 -- true"), 1, "a gang of 3 can never start", "root.default.maximum-capacity=100 (now 50)")
	u.run(words("--priority 2 -- true"), 0, "the priority is 0, not 2")
	u.run(words("--label gpu -- true"), 1, "label")
	u.run(words("--resource yarn.io/gpu=1 -- true"), 1, "yarn.resource-types must list the type")

	const scratch = "-D yarn.resource-types=scratch -D yarn.nodemanager.resource-type.scratch=4Ki -D yarn.nodemanager.resource.cpu-vcores=8 " +
		"-D yarn.scheduler.capacity.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator --resource scratch=2k "
	u.run(words(scratch+"-n 3 -- true"), 0, "128 MiB, 1 vcore and 2000 scratch", "room for at most 2 of the 3")
	u.run(words(scratch+"-n 3 --gang -- true"), 1, "can never start", "resource-type.scratch=N")
	u.run(words(scratch+"-D yarn.nodemanager.resource-type.scratch=1k -- true"), 1, "--resource scratch=2000: the most that this cluster grants a container is 1000")
	u.wantEmpty(u.staging)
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

		"--resource gpu -- true":                    "want NAME=AMOUNT",
		"--resource gpu=-1 -- true":                 "not negative",
		"--resource gpu=1GB -- true":                "not a unit",
		"--resource a=1,b=2 -- true":                "whole number",
		"--resource a,b=2 -- true":                  "not a valid resource name",
		"--resource memory=2g -- true":              "use --memory",
		"--resource gpu=1 --resource gpu=2 -- true": "given already",
		"--label a&&b -- true":                      "want one label",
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
	conf := u.conf
	address := func(port string) string { return drive.Setting(u.t, conf, "yarn.resourcemanager."+port+"address") }
	u.conf = ""
	u.run([]string{
		"-D", "yarn.resourcemanager.address=" + address(""),
		"-D", "yarn.resourcemanager.scheduler.address=" + address("scheduler."), "--", "true",
	}, 0)
	for _, wrong := range []string{address("scheduler."), address("resource-tracker.")} {
		u.run(words("-D yarn.resourcemanager.address="+wrong+" true"), 1, wrong+" (yarn.resourcemanager.address, from -D)", "the right port?")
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
