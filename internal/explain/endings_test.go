package explain

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/test/proposals"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestEndings(t *testing.T) {
	const (
		driver   = "java -Xmx1024m org.apache.spark.deploy.yarn.ApplicationMaster"
		executor = "java -Xmx1024m org.apache.spark.executor.YarnCoarseGrainedExecutorBackend"
		blamed   = 99
	)
	start, attempt := time.Unix(1700000000, 0), yarn.AttemptID{Number: 1}
	ended := func(sequence int64, second time.Duration, status yarn.ExitStatus, diagnostics string, seen *yarn.Evidence) yarn.ContainerReport {
		id := yarn.ContainerID{Attempt: attempt, Sequence: sequence}
		return yarn.ContainerReport{
			ContainerStatus: yarn.ContainerStatus{ID: id, State: yarn.ContainerComplete, Size: yarn.Resources{MemoryMiB: 4096}, ExitStatus: status, Diagnostics: diagnostics},
			Asked:           yarn.Resources{MemoryMiB: 4096}, Finished: start.Add(second * time.Second), Evidence: seen,
		}
	}
	own := func(command string, clues ...yarn.Clue) *yarn.Evidence {
		return &yarn.Evidence{EndedBy: yarn.EndedByProgram, Command: command, Logs: &yarn.LogSearch{Clues: clues, Finished: true}}
	}
	type all = []yarn.ContainerReport
	for name, c := range map[string]struct {
		containers all
		final      yarn.FinalStatus
		code       Code
		severity   Severity
		phrases    []string
	}{
		"the earliest comes first": {
			all{ended(1, 9, 15, "", own(driver)), ended(2, 5, 137, "", own(executor, yarn.Clue{Kind: yarn.ClueHeap})), ended(3, 1, -100, "Container released by application", nil)},
			yarn.FinalFailed, codeHeapFull, Error, []string{`"spark.executor.memory","value":"1024m","try":"2048m"`, "only a consequence"},
		},
		"an executor that exits as its driver is killed is neither the cause nor short of memory": {
			all{ended(1, 9, -104, "", own(driver)), ended(2, 8, 1, "", &yarn.Evidence{
				EndedBy: yarn.EndedByProgram, Command: executor, PeakMemoryBytes: 300 << 20, Logs: &yarn.LogSearch{Finished: true},
			})},
			yarn.FinalFailed, codeMemoryLimit, Error, []string{"More memory for the Spark executor: it used at most 300", "as its ApplicationMaster was being killed"},
		},
		"an executor that exits well before its driver is killed comes first": {
			all{ended(1, 9, -104, "", own(driver)), ended(2, 3, 1, "", own(executor))}, yarn.FinalFailed, codeProgramFailed, Error, []string{"came later"},
		},
		"an executor that runs out of heap just before its driver is killed comes first": {
			all{ended(1, 9, -104, "", own(driver)), ended(2, 8, 52, "", own(executor, yarn.Clue{Kind: yarn.ClueHeap}))}, yarn.FinalFailed, codeHeapFull, Error, nil,
		},
		"an executor that is killed just before its driver comes first": {
			all{ended(1, 9, -104, "", own(driver)), ended(2, 8, -104, "", own(executor))},
			yarn.FinalFailed, codeMemoryLimit, Error, []string{`"answer":"The Spark executor was killed`},
		},
		"a status has its framework's meaning": {
			all{ended(1, 1, 12, "", own(driver, yarn.Clue{Kind: yarn.ClueStackOverflow, File: "stderr", Offset: 77, Text: "StackOverflowError"}))},
			yarn.FinalFailed, codeProgramFailed, Error, []string{"reporter thread", "program's own", `"offset":77`},
		},
		"an executor's lack of heap is not the driver's": {
			all{ended(1, 1, 15, "", own(driver,
				yarn.Clue{Kind: yarn.ClueHeap, Text: "WARN TaskSetManager: Lost task 0.0 in stage 0.0: java.lang.OutOfMemoryError: Java heap space"},
				yarn.Clue{Kind: yarn.ClueException, Text: "AnalysisException"}))},
			yarn.FinalFailed, codeProgramFailed, Error, []string{"Its log has: AnalysisException"},
		},
		"the last failure is shown however many came before": {
			all{ended(2, 1, 1, "", own("a")), ended(3, 2, 2, "", own("a")), ended(4, 3, 3, "", own("a")), ended(5, 4, 139, "", own("a"))},
			yarn.FinalFailed, codeProgramFailed, Error, []string{"status 1", "in other ways: 1", "SIGSEGV"},
		},
		"the container that the application blames comes first": {
			all{ended(2, 1, 1, "", own(executor)), ended(blamed, 2, -104, "", own(executor))}, yarn.FinalFailed, codeMemoryLimit, Error, nil,
		},
		"Hadoop's dump names the role": {
			all{ended(2, 1, -104, "Current usage: 4.1 GB of 4 GB physical memory used; 6 GB of 8.4 GB virtual memory used.\n"+
				"\t|- 9 8 8 8 (java) 1 1 99 1000000 java -Xmx3g org.apache.hadoop.mapred.YarnChild h 1 attempt_1_0001_r_000000_0 2\n", nil)},
			yarn.FinalFailed, codeMemoryLimit, Error, []string{`"mapreduce.reduce.memory.mb","value":"4096","try":"8192"`, "No evidence came"},
		},
		"a program for another processor, in bash's words alone": {
			all{ended(2, 1, 126, "Last 4096 bytes of stderr :\n/bin/bash: line 1: ./tool: cannot execute binary file: Exec format error\n/bin/bash: line 1: ./tool: Success\n", nil)},
			yarn.FinalFailed, codeCommandMissing, Error, []string{"could not run ./tool", `"advice":[{"text":"Ship a build for that node's system and processor."}]`},
		},
		"a directory for a program, in bash's words alone": {
			all{ended(2, 1, 126, "/bin/bash: line 1: /opt: Is a directory\n", nil)}, yarn.FinalFailed, codeCommandMissing, Error, []string{"could not run /opt"},
		},
		"a machine out of memory":     {all{ended(2, 1, 137, "", &yarn.Evidence{EndedBy: yarn.EndedByKernel})}, yarn.FinalFailed, codeMachineMemory, Error, nil},
		"a bare 137":                  {all{ended(2, 1, 137, "", nil)}, yarn.FinalFailed, codeKillUnknown, Error, nil},
		"a failure that was survived": {all{ended(2, 1, 1, "", own(executor))}, yarn.FinalSucceeded, codeProgramFailed, Note, nil},
		"a preemption": {
			all{ended(2, 1, -102, "Container preempted by scheduler. Its room goes to x in queue root.b. Queue root.b held 0 MiB, and is guaranteed 2048 MiB.", nil)},
			yarn.FinalFailed, codePreempted, Error, []string{"-102", "in queue root.b", "guaranteed 2048"},
		},
		"idle memory": {
			all{ended(2, 60, 0, "", &yarn.Evidence{
				Command: "java org.apache.tez.runtime.task.TezChild", PeakMemoryBytes: 600 << 20, Launched: start, History: []yarn.Sample{{Time: start.Add(time.Minute)}},
			})},
			yarn.FinalSucceeded, codeIdleMemory, Note, []string{`"tez.task.resource.memory.mb","value":"4096","try":"1024"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := yarn.ApplicationReport{State: yarn.ApplicationFinished, FinalStatus: c.final, Finished: start.Add(time.Minute)}
			app.Diagnostics = yarn.ContainerID{Attempt: attempt, Sequence: blamed}.String()
			endings := NewEndings(app, yarn.ContainerID{}, SiteSizes{LargestMiB: 16384})
			endings.AddAttempt(yarn.AttemptReport{ID: attempt, AMContainer: yarn.ContainerID{Attempt: attempt, Sequence: 1}})
			for _, container := range c.containers {
				endings.AddContainer(container)
			}
			var e Explanation
			endings.Explain(&e)
			e.Conclude("")
			if err := proposals.Check(e.Findings); err != nil {
				t.Error(err)
			}
			text, _ := json.Marshal(e)
			if len(e.Findings) == 0 || e.Findings[0].Code != c.code || e.Findings[0].Severity != c.severity {
				t.Errorf("want the %s %s first in %s", c.severity, c.code, text)
			}
			for _, phrase := range c.phrases {
				if !strings.Contains(string(text), phrase) {
					t.Errorf("no %q in %s", phrase, text)
				}
			}
		})
	}
}
