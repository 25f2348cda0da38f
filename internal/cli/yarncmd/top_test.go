package yarncmd

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/bobbin-cluster/bobbin/internal/testlog"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestTopIntoAPipe(t *testing.T) {
	s := startSite(t, nil)
	s.start(yarn.Submission{Name: "small", Type: "SPARK"}, 1)
	s.start(yarn.Submission{Name: "large"}, 2)
	for flags, want := range map[string]string{
		"": "large small", "-sort name": "small large", "-types SPARK": "small", "-users nobody": "", "-rows 10": "large", "-queues default": "large small",
	} {
		got := run(t, "top "+flags)
		var names []string
		for _, row := range strings.Split(strings.TrimSpace(got.stdout), "\n")[headerLine+1:] {
			names = append(names, row[strings.LastIndex(row, " ")+1:])
		}
		if got.status != 0 || steers(got.stdout) || strings.Join(names, " ") != want || !strings.Contains(got.stdout, "Containers: 3 allocated") {
			t.Errorf("top %s gave %+v; want %q", flags, got, want)
		}
	}
}

// A display keeps what a terminal was sent.
type display struct{ testlog.Buffer }

// frame is the latest, and whatever followed it.
func (d *display) frame() string {
	sent := d.String()
	return sent[max(0, strings.LastIndex(sent, home)):]
}

func TestTopInATerminal(t *testing.T) {
	s := startSite(t, nil)
	s.start(yarn.Submission{Name: "small\x1b[5m"}, 1)
	s.start(yarn.Submission{Name: "large"}, 2)

	keyboard, tty, err := pty.Open()
	must(t, err)
	must(t, pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 200}))
	cooked, err := term.GetState(int(tty.Fd()))
	must(t, err)
	var screen display
	go io.Copy(&screen, keyboard) //nolint:errcheck // it ends with the terminal
	status := make(chan int, 1)
	go func() { status <- runOn(t.Context(), tty, tty, tty, "top", "-delay", "1") }()
	t.Cleanup(func() { _, _ = keyboard.Close(), tty.Close() })

	// press waits for a frame that has the texts in order.
	press := func(keys string, texts ...string) {
		t.Helper()
		_, err := keyboard.WriteString(keys)
		must(t, err)
		stock.Await(t, strings.Join(texts, ", then "), func() bool {
			rest, found := screen.frame(), true
			for i := 0; found && i < len(texts); i++ {
				_, rest, found = strings.Cut(rest, texts[i])
			}
			return found
		})
	}
	press("", "by #CONT, highest first", inverse, "#RCONT", " 256M ", " large", " small\uFFFD[5m")
	press("R\r", "lowest first", " small", " large")
	must(t, pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 90}))
	press("", "QUEUE #CONT VCORES", " small")
	must(t, pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 200}))
	press("s", "sort by", "* c")
	press("n", "by NAME", " large", " small")
	press("fu", "show or hide", "  u  USER")
	press(keyEscape, "APPLICATIONID TYPE")
	press("h", "refreshed every 1s")
	press(keyDown, "Applications 1-2 of 2")

	s.start(yarn.Submission{Name: "later"}, 0)
	press("", "of 3", " large", " later", " small")
	must(t, pty.Setsize(tty, &pty.Winsize{Rows: 10, Cols: 200}))
	press(keyDown+"j"+keyPageDown, "Applications 3-3 of 3", " small")
	press(keyUp, "Applications 2-2 of 3", " later")

	s.StopRM()
	press("", "old: cannot reach", " later")
	s.StartRM()
	press("", "Applications 2-2 of 3")

	press("q", leaveScreen)
	if got := <-status; got != 0 {
		t.Errorf("it ended with %d", got)
	}
	if after, err := term.GetState(int(tty.Fd())); err != nil || *after != *cooked {
		t.Errorf("the terminal was left as %v, from %v (%v)", after, cooked, err)
	}
}
