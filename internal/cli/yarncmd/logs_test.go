package yarncmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// runScript starts a container, and with wait returns once it has ended.
func (s site) runScript(master *client.Master, memoryMiB int64, script string, wait bool) (container yarn.Container) {
	s.t.Helper()
	launch, err := client.Command([]string{"sh", "-c", script}, nil)
	must(s.t, err)
	master.Request(client.Request{Size: yarn.Resources{MemoryMiB: memoryMiB, VCores: 1}, Count: 1})
	for ctx := patiently(s.t); ; {
		update, err := master.Next(ctx)
		must(s.t, err)
		if len(update.Granted) > 0 {
			container = update.Granted[0]
			must(s.t, master.Start(ctx, container, launch))
		}
		if len(update.Granted) > 0 && !wait || len(update.Ended) > 0 && update.Ended[0].ID == container.ID {
			return container
		}
	}
}

func wantLogs(t *testing.T, got outcome, status int, stdout, stderrPattern string) {
	t.Helper()
	if got.status != status || got.stdout != stdout || !regexp.MustCompile(stderrPattern).MatchString(got.stderr) {
		t.Errorf("want %d, %q and %q; got %+v", status, stdout, stderrPattern, got)
	}
}

func TestADeadNodeCostsOnlyItsOwnLogs(t *testing.T) {
	s := startSite(t, nil)
	id, master := s.start(yarn.Submission{}, 0)
	s.runScript(master, 128, "echo first", true)
	large := s.AddNode(map[string]string{"yarn.nodemanager.resource.memory-mb": "16384"})
	there := s.runScript(master, 8192, "echo second", true)
	s.runScript(master, 8192, "echo third", true)
	wantLogs(t, run(t, "logs --raw", id.String()), 0, "first\nsecond\nthird\n", "^$")

	must(t, large.Close())
	silence := fmt.Sprintf("missing the logs of %s and 1 more: node %s did not answer: .*refused; the ResourceManager has it as SHUTDOWN\n", there.ID, there.Node)
	wantLogs(t, run(t, "logs --raw -client_retry_interval_ms 1", id.String()), 1, "first\n", silence)
	must(t, master.Finish(patiently(t), yarn.FinalSucceeded, ""))
	wantLogs(t, run(t, "logs --raw -client_retry_interval_ms 1 --follow", id.String()), 1, "first\n", silence)
	wantLogs(t, run(t, "logs -client_max_retries 0", there.ID.String()), 255, "", "did not answer")
}

func TestDeletedLogsAreAccountedFor(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", "ann") // who is nobody to the node once the logs have gone
	s := startSite(t, map[string]string{"yarn.nodemanager.log.retain-seconds": "1", "yarn.acl.enable": "true", "yarn.admin.acl": "ops"})
	id, master := s.start(yarn.Submission{}, 0)
	s.runScript(master, 128, "echo here", true)
	wantLogs(t, run(t, "logs -log_files absent", id.String()), 255, "", "No file has such a name")
	must(t, master.Finish(patiently(t), yarn.FinalSucceeded, ""))
	stock.Await(t, "the logs to go", func() bool { return run(t, "logs", id.String()).status == 255 })
	wantLogs(t, run(t, "logs", id.String()), 255, "", `were kept until 20.* UTC, 1 s after it finished, and then deleted.*retain-seconds`)
}

// JSON cannot carry a name that is not UTF-8, so such a file is listed and cannot be opened.
func TestAFileThatCannotBeReadCostsOnlyItself(t *testing.T) {
	s := startSite(t, nil)
	id, master := s.start(yarn.Submission{}, 0)
	s.runScript(master, 128, `echo lost > "$LOG_DIRS/$(printf 'a\377')"; echo kept`, true)
	must(t, master.Finish(patiently(t), yarn.FinalSucceeded, ""))
	for _, how := range []string{"", "--follow", "--follow --tail 1"} {
		wantLogs(t, run(t, "logs --raw "+how, id.String()), 1, "kept\n", "missing the logs of .*a\ufffd")
	}
}

func TestLogsAreHarmlessOnlyOnATerminal(t *testing.T) {
	s := startSite(t, nil)
	id, master := s.start(yarn.Submission{}, 0)
	s.runScript(master, 128, `printf '\033[2J\377\n'`, true)
	wantLogs(t, run(t, "logs --raw", id.String()), 0, "\x1b[2J\xff\n", "^$")
	screen, tty, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { _, _ = screen.Close(), tty.Close() })
	runOn(patiently(t), nil, tty, tty, "logs", "--raw", id.String())
	fmt.Fprintln(tty) // or the read would wait for ever, had the command printed no line
	if line, err := bufio.NewReader(screen).ReadString('\n'); line != "␛[2J\ufffd\r\n" {
		t.Errorf("the terminal got %q, %v", line, err)
	}
}

func TestFollowingTakesUpNewContainersAndOutlivesTheRM(t *testing.T) {
	s := startSite(t, nil)
	id, master := s.start(yarn.Submission{}, 0)
	s.runScript(master, 128, "echo old; echo last", true)
	ctx, interrupt := context.WithCancel(patiently(t))
	defer interrupt()
	printed, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- runOn(ctx, nil, stdout, stdout, "logs", id.String(), "--follow", "--tail", "1", "--json")
		_ = stdout.Close() // it cannot fail
	}()
	lines := bufio.NewReader(printed)
	next := func(want string) {
		t.Helper()
		if line, err := lines.ReadString('\n'); !strings.Contains(line, want) {
			t.Fatalf("want %s, got %q, %v", want, line, err)
		}
	}
	next(`"offset":4,"text":"last"}`)
	s.runScript(master, 128, "echo new; printf 'in two'; sleep 0.6; echo ' halves'; printf end", false)
	next(`"offset":0,"text":"new"}`)
	next(`"offset":4,"text":"in two halves"}`)
	next(`"text":"end","partial":true}`)
	s.StopRM()
	next("still following")
	interrupt()
	_, _ = io.Copy(io.Discard, lines) // until the command closes its end
	if got := <-status; got != statusInterrupted {
		t.Errorf("the status is %d", got)
	}
}

func TestLogsRefusesWhatMakesNoSense(t *testing.T) {
	t.Setenv("YARN_CONF_DIR", t.TempDir())
	for line, want := range map[string]string{
		"--tail 1 -size 1": "-size does not go with -tail", "--follow --head 1": "no head or end", "--lines 0-5": "counted from 1",
		"--bytes 9-5": "FROM-TO", "--tail -1": "at least 0", "-log_files_pattern (": "missing closing", "--json --raw": "does not go with",
		"application_1_0002": "one id of a kind", "-am ,": "-am needs",
	} {
		if got := run(t, "logs -jt 127.0.0.1:0 application_1_0001 "+line); got.status == 0 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}
