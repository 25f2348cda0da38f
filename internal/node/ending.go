package node

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The phrases in this file that read oddly are Hadoop's, from ContainerLaunch
// and DefaultContainerExecutor. People and their scripts search for them.

const (
	// exitLost is Hadoop's status for a process whose own is unknown.
	exitLost yarn.ExitStatus = 154

	tailBytes      = 4096
	maxDiagnostics = 10_000
)

type stopReason struct {
	status      yarn.ExitStatus
	code        string // stable, for yarn.Evidence.Reason
	diagnostics string
}

var (
	stoppedByAM            = stopReason{yarn.ExitKilledByAM, "application-master", "Container killed by the ApplicationMaster."}
	stoppedByRM            = stopReason{yarn.ExitKilledByRM, "resource-manager", "Container Killed by ResourceManager"}
	stoppedWithApplication = stopReason{yarn.ExitApplicationEnded, "application-ended", "Container killed on application-finish event: Application killed by ResourceManager"}
	stoppedWithNode        = stopReason{yarn.ExitAborted, "node-stopping", "Container killed because its node is shutting down."}
)

// newEnding keeps the start of long diagnostics, where the first cause is.
func newEnding(status yarn.ExitStatus, diagnostics string) *records.Ending {
	diagnostics = diagnostics[:min(len(diagnostics), maxDiagnostics)]
	return &records.Ending{ExitStatus: int32(status), Diagnostics: strings.ToValidUTF8(diagnostics, "?")}
}

func stoppedBeforeLaunch(stop *records.Ending) *records.Ending {
	return newEnding(yarn.ExitStatus(stop.ExitStatus), stop.Diagnostics+"\nContainer is killed before being launched.\n")
}

// ending turns the fate of a container's process into its status. A stop sets
// the status only if it found the process running, and then whatever that exits with.
func (c *container) ending(exit process.Exit) *records.Ending {
	stop, node := c.stopReason(), c.node.id
	code := exit.Code
	if exit.Kind == process.Signalled {
		code = 128 + int(exit.Signal)
	}
	switch {
	case exit.Kind == process.Lost && c.record.BootId != c.node.boot:
		return newEnding(exitLost, fmt.Sprintf("Container lost: the machine of node %s restarted.\n", node))
	case exit.Kind == process.Lost:
		return newEnding(exitLost, fmt.Sprintf("Container lost: its parent process on node %s ended without recording an exit status.\n", node))
	case exit.Kind == process.Failed && stop != nil:
		return stoppedBeforeLaunch(stop)
	case errors.Is(exit.Err, process.ErrNeverStarted):
		return newEnding(yarn.ExitAborted, fmt.Sprintf("Node %s restarted before it had launched the container, which never ran.\n", node))
	case exit.Kind == process.Failed:
		return newEnding(yarn.ExitInvalid, fmt.Sprintf("Exception from container-launch.\nContainer id: %s\nNode %s could not run %s in %s: %v\n",
			c.id, node, shell, c.workDir(), exit.Err))
	case exit.Stopped:
		stop = cmp.Or(stop, newEnding(yarn.ExitAborted, "Container killed by its node, which restarted before it could save the reason."))
		return newEnding(yarn.ExitStatus(stop.ExitStatus), fmt.Sprintf("%s\nContainer killed on request. Exit code is %d\n", stop.Diagnostics, code))
	case code == 0:
		return newEnding(yarn.ExitSuccess, "")
	}

	var text strings.Builder
	fmt.Fprintf(&text, "Exception from container-launch.\nContainer id: %s\nExit code: %d\n\n", c.id, code)
	if exit.Signal == syscall.SIGKILL || exit.Signal == syscall.SIGTERM {
		fmt.Fprintf(&text, "Killed by external signal %s, which the node did not send.\n", unix.SignalName(exit.Signal))
	} else if exit.Kind == process.Signalled {
		fmt.Fprintf(&text, "Ended by signal %d (%v).\n", exit.Signal, exit.Signal)
	}
	fmt.Fprintf(&text, "Container exited with a non-zero exit code %d. Error file: %s.\n", code, prelaunchErr)
	for _, name := range []string{prelaunchErr, newestStderr(c.node.dirs.logs, c.id)} {
		if tail, err := c.node.dirs.logs.Tail(c.id, name, tailBytes); err == nil {
			fmt.Fprintf(&text, "Last %d bytes of %s :\n%s\n", tailBytes, name, tail)
		}
	}
	return newEnding(yarn.ExitStatus(code), text.String())
}

// newestStderr returns "" if the container wrote no such file.
func newestStderr(dirs logs.Dirs, id yarn.ContainerID) string {
	var newest logs.File
	files, _ := dirs.List(id)
	for _, file := range files {
		isStderr := strings.Contains(file.Name, "stderr") || strings.Contains(file.Name, "STDERR")
		if isStderr && file.Modified.After(newest.Modified) {
			newest = file
		}
	}
	return newest.Name
}
