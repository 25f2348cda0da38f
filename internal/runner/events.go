package runner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// eventLog is the AM's log that holds the events, as lines of JSON.
const eventLog = "stdout"

// An event says that a container is starting for an index, or has ended. With a Notice, it says only that.
type event struct {
	Index     int              `json:"index"`
	Container yarn.ContainerID `json:"container"`
	Node      yarn.NodeID      `json:"node"`
	NodeHTTP  string           `json:"nodeHttp"`
	End       *ending          `json:"end,omitempty"`
	Notice    string           `json:"notice,omitempty"`
}

type ending struct {
	Status      yarn.ExitStatus `json:"status"`
	Diagnostics string          `json:"diagnostics,omitempty"`
	// Again says that the index gets another container.
	Again bool `json:"again,omitempty"`
	// Lost says that the cluster, and not the command, is to blame.
	Lost bool `json:"lost,omitempty"`
	// Bystander says that another index had broken the gang already.
	Bystander bool `json:"bystander,omitempty"`
}

var losses = []yarn.ExitStatus{yarn.ExitAborted, yarn.ExitDisksFailed, yarn.ExitPreempted, yarn.ExitKilledByRM, yarn.ExitEvictedByNode}

func endingOf(status yarn.ContainerStatus) ending {
	return ending{Status: status.ExitStatus, Diagnostics: shorten(status.Diagnostics), Lost: slices.Contains(losses, status.ExitStatus)}
}

// maxDiagnostics keeps an event within maxLine, even if every byte needs JSON's longest escape.
const maxDiagnostics = 8 << 10

func shorten(diagnostics string) string {
	return strings.TrimSpace(diagnostics[:min(len(diagnostics), maxDiagnostics)])
}

// describeFailure is the diagnostics of a failed job. Its first line is the
// summary, from which firstStatus reads the status back.
func describeFailure(failed, count int, first event) string {
	subject := fmt.Sprintf("%d of %d indexes failed, first index %d", failed, count, first.Index)
	if failed == 1 {
		subject = fmt.Sprintf("index %d failed", first.Index)
	}
	return fmt.Sprintf("%s with status %d (%s on %s)\n%s", subject, first.End.Status, first.Container, first.Node, first.End.Diagnostics)
}

var failureSummary = lazy.Compile(`^.*index \d+ (?:failed )?with status (\d+) `)

// firstStatus is the exit status for an application that did not succeed.
func firstStatus(report yarn.ApplicationReport) int {
	if match := failureSummary.FindStringSubmatch(report.Diagnostics); match != nil && report.State == yarn.ApplicationFinished {
		if status, err := strconv.ParseUint(match[1], 10, 8); err == nil && status > 0 {
			return int(status)
		}
	}
	return 1
}
