package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	flinkType = "Apache Flink"
	// A JobManager exits with flinkJobFailed after it has declared that, unless it is stopped first.
	flinkJobFailed = 163
)

// Flink works out every part of a process's memory beforehand, and passes them as its arguments.
var flinkOverhead = lazy.Compile(`\.memory\.jvm-overhead\.max=(\d{1,15})b\b`)

// overheadNote says how to give all that a size adds to native memory, which is what a Flink process
// is killed for: its heap, its buffers and its metaspace have limits of their own.
func (c *witnessed) overheadNote(addedMiB int64) string {
	overhead := min(max(c.askedMiB()/10, 192), 1024) // by default
	if m := flinkOverhead.FindStringSubmatch(strings.Join(c.commands(), " ")); m != nil {
		overhead = scaledBytes(m[1], "") >> 20
	}
	key, value := c.role.nativeRange, c.role.written(overhead+addedMiB)
	return fmt.Sprintf("Also set %s.min=%s and %[1]s.max=%[2]s, or Flink gives nearly all that is added to its heap and buffers.", key, value)
}

// flinkTaskFailed is in a JobManager's log, above the task's exception.
var flinkTaskFailed = lazy.Compile(`switched from \w+ to FAILED on (container_\w{1,60})`)

// rootCause is the last line of a clue that names an exception.
func rootCause(clue yarn.Clue) string {
	lines := strings.Split(clue.Text, "\n")
	for _, line := range slices.Backward(lines) {
		if cause, found := strings.CutPrefix(line, "Caused by: "); found {
			return firstLineOf(cause)
		}
	}
	if len(lines) > 1 && !strings.HasPrefix(lines[1], "\t") {
		return firstLineOf(lines[1])
	}
	return firstLineOf(lines[0])
}

// repeatsTask reports whether a clue is only a task's error, as its JobManager logs that again and again.
func repeatsTask(clue yarn.Clue, all []yarn.Clue) bool {
	return slices.ContainsFunc(all, func(task yarn.Clue) bool {
		return flinkTaskFailed.MatchString(task.Text) && strings.Contains(clue.Text, rootCause(task))
	})
}

var heapError = lazy.Compile(`OutOfMemoryError: (Java heap|GC overhead)`)

// flinkJob reads a JobManager's clues. All its TaskManagers have one size.
func (l *loggedCause) flinkJob(clues []yarn.Clue, site SiteSizes) (f Finding, clue yarn.Clue, found bool) {
	at := slices.IndexFunc(clues, func(clue yarn.Clue) bool { return flinkTaskFailed.MatchString(clue.Text) })
	switch {
	case len(clues) == 0:
		return f, clue, false
	case at < 0 && clues[0].Kind == yarn.ClueHeap:
		return l.master.heapFull(site), clues[0], true
	case at < 0:
		return Finding{Code: codeProgramFailed, Summary: "Its job failed. The log of the Flink JobManager has: " + rootCause(clues[0])}, clues[0], true
	}
	clue = clues[at]
	f = Finding{Code: codeProgramFailed, Summary: "A task failed in a Flink TaskManager: " + rootCause(clue)}
	if l.worker != nil && heapError.MatchString(rootCause(clue)) {
		f = l.worker.heapFull(site)
	}
	f.Subject = flinkTaskFailed.FindStringSubmatch(clue.Text)[1]
	f.Evidence = []string{"The first task to fail ran in " + f.Subject + "."}
	return f, clue, true
}
