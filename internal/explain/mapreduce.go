package explain

import (
	"fmt"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// failedTask is how a job's diagnostics start when a task has used up its attempts.
var failedTask = lazy.Compile(`Task failed task(_\d+_\d+_[mr]_\d+)\b`)

// ranTheFailedTask finds the containers that a failed job blames although nothing seems wrong with them: a task
// tells its ApplicationMaster of an exception or a full heap, and then exits with 0 unless it is stopped first.
func (c *witnessed) ranTheFailedTask(app yarn.ApplicationReport) bool {
	if c.State != yarn.ContainerComplete || app.FinalStatus != yarn.FinalFailed || c.ID.Attempt != app.Attempt {
		return false
	}
	switch c.ExitStatus {
	case yarn.ExitSuccess, yarn.ExitKilledByAM, yarn.ExitApplicationEnded:
		task := failedTask.FindStringSubmatch(app.Diagnostics)
		return task != nil && strings.Contains(c.seen.Command, " attempt"+task[1]+"_")
	}
	return false
}

// reportedFailure explains one of those.
func (c *witnessed) reportedFailure(site SiteSizes) Finding {
	clue, hasClue := c.bestClue()
	if hasClue && clue.Kind == yarn.ClueHeap {
		return c.heapFull(site)
	}
	f := Finding{Code: codeProgramFailed, Summary: c.title() + " failed, and its job with it."}
	f.Evidence = []string{"A task reports its failure to its ApplicationMaster, and not by its exit status."}
	if hasClue {
		c.quoteClue(&f, clue)
	}
	return f
}

// lacksFramework advises on a JVM that did not find its framework's own main class.
func (c *witnessed) lacksFramework(clue yarn.Clue) (Advice, bool) {
	if clue.Kind != yarn.ClueMissingClass || c.role.classpath == "" || !strings.Contains(clue.Text, "main class") {
		return Advice{}, false
	}
	return Advice{Setting: c.role.classpath, Text: fmt.Sprintf("Have it list Hadoop's jars as the nodes have them, as in %s.", c.role.jars)}, true
}

// refusedTask reads the clues of a MapReduce ApplicationMaster, which alone hears why a node did not start a task.
func refusedTask(clues []yarn.Clue) (f Finding, clue yarn.Clue, found bool) {
	for _, clue := range clues {
		if !strings.HasPrefix(clue.Text, "Container launch failed") {
			continue
		}
		if f, lacking := missingService("A task could not start", clue.Text); lacking {
			return f, clue, true
		}
		return Finding{Code: codeLaunchFailed, Summary: "A task could not start: " + firstLineOf(clue.Text) + "."}, clue, true
	}
	return f, clue, false
}
