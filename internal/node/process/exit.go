package process

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/process/parent"
)

// Kind is the way in which a command ended.
type Kind int

// The ways in which a command ends.
const (
	Lost      Kind = iota // the parent was killed, or the machine restarted
	Exited                // with Exit.Code
	Signalled             // by Exit.Signal
	Failed                // it could not be started, because of Exit.Err
)

// Exit is how a command ended.
type Exit struct {
	Kind   Kind
	Code   int
	Signal syscall.Signal
	Err    error
	// Stopped says that [Stop] reached the command while it still ran.
	Stopped bool
	// Launching says that a [Script] ended before its exec.
	Launching bool
	// CPU is the time that the command and its descendants used.
	CPU time.Duration
}

func readExit(path string) Exit {
	status, err := os.ReadFile(path)
	if err != nil {
		return Exit{Kind: Lost}
	}
	var (
		word    string
		number  int
		stopped bool
	)
	_, outcome, _ := strings.Cut(string(status), "\n")
	if _, err := fmt.Sscanf(outcome, "%s %d %t\n", &word, &number, &stopped); err != nil {
		return Exit{Kind: Lost}
	}
	var (
		millis    time.Duration
		launching bool
	)
	_, details, _ := strings.Cut(outcome, "\n")
	_, _ = fmt.Sscanf(details, "%d %t\n", &millis, &launching) // an older parent gives none
	switch word {
	case parent.Exited:
		return Exit{Kind: Exited, Code: number, Stopped: stopped, Launching: launching, CPU: millis * time.Millisecond}
	case parent.Signalled:
		return Exit{Kind: Signalled, Signal: syscall.Signal(number), Stopped: stopped, Launching: launching, CPU: millis * time.Millisecond}
	case parent.Failed:
		return Exit{Kind: Failed, Err: syscall.Errno(number)}
	case parent.Abandoned:
		return Exit{Kind: Failed, Err: ErrNeverStarted}
	default:
		return Exit{Kind: Lost}
	}
}
