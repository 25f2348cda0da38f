package interop

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// commandZone is neither UTC nor a whole number of hours from it, so that a time in the wrong zone shows.
const commandZone = "TZ=Asia/Kolkata"

// said is what came of a command.
type said struct {
	stdout, stderr string
	status         int
}

// A yarnCommand runs `yarn` with some arguments, and answers Y to any question.
type yarnCommand func(t testing.TB, args []string) said

// startStockYarn runs Hadoop's commands in one JVM, from the classes of java/commands.
func startStockYarn(t testing.TB, classes stock.Classpath, confDir string) yarnCommand {
	t.Helper()
	cmd := classes.With(confDir).Java(t, "-Duser.language=en", "-Duser.country=US", "Commands")
	cmd.Env = append(cmd.Environ(), commandZone, "TERM=dumb") // for which top has no escape sequences
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	answers := bufio.NewReader(out)
	return func(t testing.TB, args []string) said {
		t.Helper()
		_, _ = io.WriteString(in, strings.Join(args, "\t")+"\n") // a failure shows below
		next := func() string {
			text, err := answers.ReadString(0)
			if err != nil {
				t.Fatalf("the stock yarn %s: %v\n%s", args, err, text)
			}
			return strings.TrimSuffix(text, "\x00")
		}
		stdout, stderr := next(), next()
		status, err := strconv.Atoi(next())
		must(t, err)
		return said{stdout, stderr, status}
	}
}

// linkedYarn runs Bobbin's binary through a link named yarn.
func linkedYarn(t testing.TB, confDir string) yarnCommand {
	t.Helper()
	link := filepath.Join(t.TempDir(), "yarn")
	must(t, os.Symlink(stock.Binary(t), link))
	return func(t testing.TB, args []string) said {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), link, append([]string{"--config", confDir}, args...)...)
		cmd.Env = append(cmd.Environ(), commandZone, "GORACE=atexit_sleep_ms=0")
		cmd.Stdin = strings.NewReader("Y\n")
		stdout, stderr, status := drive.Run(t, cmd)
		return said{stdout, stderr, status}
	}
}

// A commandPair gives Hadoop's command and Bobbin's the same lines, against one cluster.
type commandPair struct {
	t           *testing.T
	stock, ours yarnCommand
	// names stand in lines and patterns as {NAME}.
	names map[string]string
}

func newCommandPair(t *testing.T, classes stock.Classpath, confDir string) *commandPair {
	return &commandPair{t, startStockYarn(t, classes, confDir), linkedYarn(t, confDir), map[string]string{}}
}

func (p *commandPair) expand(text string) string {
	for name, value := range p.names {
		text = strings.ReplaceAll(text, "{"+name+"}", value)
	}
	return text
}

// words splits a line at spaces. A ~ is a space within a word.
func (p *commandPair) words(line string) (words []string) {
	for word := range strings.FieldsSeq(p.expand(line)) {
		words = append(words, strings.ReplaceAll(word, "~", " "))
	}
	return words
}

func (p *commandPair) matches(pattern, text string) bool {
	return regexp.MustCompile(p.expand(pattern)).MatchString(text)
}

// await runs our command until it prints a match.
func (p *commandPair) await(line, pattern string) {
	p.t.Helper()
	var got said
	defer func() {
		if !p.matches(pattern, got.stdout) {
			p.t.Logf("the last answer was %+v", got)
		}
	}()
	stock.Await(p.t, "yarn "+line+" to print "+pattern, func() bool {
		got = p.ours(p.t, p.words(line))
		return p.matches(pattern, got.stdout)
	})
}

// succeed runs only our command, where a later step shows its effect.
func (p *commandPair) succeed(line string) {
	p.t.Helper()
	if got := p.ours(p.t, p.words(line)); got.status != 0 {
		p.t.Errorf("yarn %s gave %+v", line, got)
	}
}

// disagreement is empty if both have the status, and print the same match of the pattern.
func (p *commandPair) disagreement(theirs, ours said, status int, pattern string) string {
	theirText, ourText := withoutClocks(theirs.stdout), withoutClocks(ours.stdout)
	if theirs.status == status && ours.status == status && theirText == ourText && p.matches(pattern, ours.stdout) &&
		(status == 0 || ours.stdout+ours.stderr != "") {
		return ""
	}
	return fmt.Sprintf("want the status %d and %q; Hadoop's gave %d and ours %d\n(-Hadoop's +ours)\n%sours printed:\n%s%sHadoop's logged:\n%s",
		status, p.expand(pattern), theirs.status, ours.status, cmp.Diff(theirText, ourText), ours.stdout, ours.stderr, theirs.stderr)
}

// same runs a line that changes nothing, or nothing the second time.
func (p *commandPair) same(line string, status int, pattern string) {
	p.t.Helper()
	var problem string
	for range 5 { // the cluster may have moved on between the two
		if problem = p.disagreement(p.stock(p.t, p.words(line)), p.ours(p.t, p.words(line)), status, pattern); problem == "" {
			return
		}
	}
	p.t.Errorf("yarn %s: %s", line, problem)
}

// each runs a line that can be run only once on its {IT}: Hadoop's command on one of two twins, and ours on the other.
func (p *commandPair) each(twins [2]string, line string, status int, pattern string) {
	p.t.Helper()
	var answers [2]said
	for i, run := range []yarnCommand{p.stock, p.ours} {
		answers[i] = run(p.t, p.words(strings.ReplaceAll(line, "{IT}", twins[i])))
		// The numbers of an application are also in the ids of its attempts and containers.
		if numbers := applicationNumber.FindString(twins[i]); numbers != "" {
			answers[i].stdout = strings.ReplaceAll(answers[i].stdout, numbers, "TWIN")
		}
	}
	if problem := p.disagreement(answers[0], answers[1], status, pattern); problem != "" {
		p.t.Errorf("yarn %s: %s", line, problem)
	}
}

var (
	endedReport  = regexp.MustCompile(`\tState : (FINISHED|FAILED|KILLED)\n`)
	liveTotals   = regexp.MustCompile(`\d+ [\w./]+-\w*seconds`)
	leadingCount = regexp.MustCompile(`^\d+`)
	clocks       = regexp.MustCompile(`(?m)RemainingTime : \d+|New expiry time is \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}|^YARN top - \d\d:\d\d:\d\d`)
	topHeaderEnd = regexp.MustCompile(` NAME *\n`)
	// topSeconds are the columns VCORESECS and MEMSECS.
	topSeconds = regexp.MustCompile(`G [ \d]{10} [ \d]{10} `)
)

// withoutClocks blanks what differs from one moment to the next.
func withoutClocks(text string) string {
	if !endedReport.MatchString(text) {
		text = liveTotals.ReplaceAllStringFunc(text, func(total string) string { return leadingCount.ReplaceAllString(total, "N") })
	}
	if strings.HasPrefix(text, "YARN top") {
		text = topSeconds.ReplaceAllString(strings.TrimRight(text, "\n"), "G SECONDS ")
		text = topHeaderEnd.ReplaceAllString(text, " NAME\n") // Hadoop's fills the line, to colour it
	}
	return clocks.ReplaceAllString(text, "CLOCK")
}
