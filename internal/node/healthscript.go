package node

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

const (
	maxScriptReport = 2 << 10
	checkKillDelay  = 250 * time.Millisecond
	checkVariable   = "BOBBIN_HEALTH_CHECK"
)

// A healthScript is judged as by Hadoop's NodeHealthScriptRunner. It finds the
// node unhealthy by printing a line that starts with ERROR and exiting with 0,
// or by timing out. Any other exit means that the script is at fault, not the node.
type healthScript struct {
	config.HealthScript
	health *health
	dir    string
}

func (h *health) findScripts() {
	for i, script := range h.settings.Scripts {
		if err := unix.Access(script.Path, unix.X_OK); err != nil {
			h.node.log.Warn("a health script cannot be run, and is left out", "script", script.Name, "path", script.Path, "error", err)
			continue
		}
		h.scripts = append(h.scripts, &healthScript{script, h, filepath.Join(h.dir, fmt.Sprint("script", i))})
	}
}

func (s *healthScript) repeat() {
	if !s.health.settings.ScriptsBeforeStart {
		s.check()
	}
	for s.health.pause(s.Interval) {
		s.check()
	}
}

func (s *healthScript) check() {
	n := s.health.node
	complaint, exit, err := s.run()
	switch {
	case n.ctx.Err() != nil:
		return
	case errors.Is(err, context.DeadlineExceeded):
		complaint = fmt.Sprintf("Node health script timed out: %s ran for more than %v", s.Path, s.Timeout)
	case err != nil:
		complaint = fmt.Sprintf("Node health script %s could not be run: %v", s.Path, err)
	case exit.Kind != process.Exited || exit.Code != 0:
		n.log.Warn("a health script did not exit with 0, so what it printed does not count", "script", s.Name, "code", exit.Code, "signal", int(exit.Signal))
		complaint = ""
	}
	s.health.conclude("script "+s.Name, complaint)
}

func (s *healthScript) run() (complaint string, exit process.Exit, err error) {
	launcher, fifo := filepath.Join(s.dir, "run.sh"), filepath.Join(s.dir, "output")
	defer os.RemoveAll(s.dir) //nolint:errcheck // the next run tries again
	if err := errors.Join(os.RemoveAll(s.dir), safedir.Make(s.dir, 0o700), unix.Mkfifo(fifo, 0o600), os.WriteFile(launcher, s.launcher(fifo), 0o600)); err != nil {
		return "", exit, err
	}
	output, err := os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", exit, err
	}
	defer output.Close() //nolint:errcheck // only read
	// A writer of our own keeps the output from ending before the script has opened it.
	keeper, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	if err != nil {
		return "", exit, err
	}
	read := make(chan string)
	go func() { read <- readComplaint(output) }()
	exit, err = s.health.runCheck(filepath.Join(s.dir, "process"), process.Spec{Dir: "/", Argv: []string{shell, launcher}}, s.Timeout)
	_, _ = keeper.Close(), output.SetReadDeadline(time.Now().Add(stopGrace)) // a process that cannot die may still hold it
	return <-read, exit, err
}

// launcher gives the script the node's environment, which a container's parent does not pass on.
func (s *healthScript) launcher(output string) []byte {
	quote := func(words ...string) string {
		for i, word := range words {
			words[i] = singleQuoted(word)
		}
		return strings.Join(words, " ")
	}
	return fmt.Appendf(nil, "exec >%s\nexport %s\nshopt -s execfail\nexec %s\necho %s\n", quote(output),
		quote(append(os.Environ(), checkVariable)...), quote(slices.Concat([]string{s.Path}, s.Args)...),
		quote("ERROR: the health script "+s.Path+" cannot be executed"))
}

// readComplaint reads to the end, and returns the start of what follows from the first ERROR line on.
func readComplaint(output io.Reader) string {
	var kept []byte
	lines := bufio.NewReader(output)
	for atStart := true; ; {
		piece, err := lines.ReadSlice('\n')
		if len(kept) > 0 || atStart && bytes.HasPrefix(piece, []byte("ERROR")) {
			kept = append(kept, piece[:min(len(piece), maxScriptReport-len(kept))]...)
		}
		if atStart = err == nil; !atStart && !errors.Is(err, bufio.ErrBufferFull) {
			return string(bytes.TrimSpace(kept))
		}
	}
}

// runCheck runs a command of the node's own under a container's parent, so that
// none of its descendants outlives it, its time limit or the node.
func (h *health) runCheck(dir string, spec process.Spec, limit time.Duration) (process.Exit, error) {
	spec.Label, spec.Mark, spec.KillDelay, spec.Tethered = "health-check", checkVariable+"="+dir, checkKillDelay, true
	if err := os.RemoveAll(dir); err != nil {
		return process.Exit{}, err
	}
	p, err := process.Start(dir, spec)
	if err != nil {
		return process.Exit{}, err
	}
	defer p.Close()
	ctx, cancel := context.WithTimeout(h.node.ctx, limit)
	defer cancel()
	exit, err := p.Wait(ctx)
	if err != nil {
		_ = process.Stop(dir)               // fails only if the parent is gone
		_, _ = p.Wait(context.Background()) // the parent gives up after a minute
		return exit, ctx.Err()
	}
	return exit, exit.Err
}
