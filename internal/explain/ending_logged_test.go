package explain

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// The commands, statuses and lines are as package frameworks has seen them.
func TestFailuresThatNoStatusShows(t *testing.T) {
	const (
		mapMaster   = "java org.apache.hadoop.mapreduce.v2.app.MRAppMaster"
		mapTask     = "java -Xmx410m org.apache.hadoop.mapred.YarnChild h 1 attempt_1_0001_m_000007_0 2"
		jobManager  = "java -Xmx192m org.apache.flink.yarn.entrypoint.YarnApplicationClusterEntryPoint"
		taskManager = "java -Xmx153m org.apache.flink.yarn.YarnTaskExecutorRunner -D taskmanager.memory.jvm-overhead.max=314572800b"
		taskFailed  = "INFO ExecutionGraph [] - Map (1/1) switched from RUNNING to FAILED on container_1_0001_01_000002 @ h\njava.lang.RuntimeException: wrapped\n\tat a.B\n"
		heap        = "Caused by: java.lang.OutOfMemoryError: Java heap space"
		unheard     = ""
	)
	type container struct {
		command string
		status  yarn.ExitStatus
		clues   []yarn.Clue
	}
	thrown := func(text string) []yarn.Clue { return []yarn.Clue{{Kind: yarn.ClueException, Text: text}} }
	taskHeap := append([]yarn.Clue{{Kind: yarn.ClueHeap, Text: heap}}, thrown(taskFailed+heap)...)
	for name, c := range map[string]struct {
		diagnostics    string
		master, worker container
		code           Code
		phrase         string
	}{
		"a task's heap": {
			"Task failed task_1_0001_m_000007\n", container{mapMaster, 0, nil}, container{mapTask, 0, []yarn.Clue{{Kind: yarn.ClueHeap}}},
			codeHeapFull, `"mapreduce.map.memory.mb","value":"1024","try":"2048"`,
		},
		"a task that is stopped as it reports": {
			"Task failed task_1_0001_m_000007\n", container{mapMaster, 0, nil}, container{mapTask, yarn.ExitKilledByAM, thrown("IOException: bad")},
			codeProgramFailed, "The map task failed, and its job with it. Its log has: IOException: bad",
		},
		"another task": {
			"Task failed task_1_0001_m_00000\n", container{mapMaster, 0, thrown("harmless")}, container{mapTask, 0, thrown("handled")}, codeDeclared, "Task failed",
		},
		"a task that a node refused": {
			"Task failed task_1_0001_m_000000\n", container{mapMaster, 0, thrown("Container launch failed for container_1 : The auxService:mapreduce_shuffle does not exist")},
			container{mapTask, 0, nil}, codeServiceMissing, "Add mapreduce_shuffle",
		},
		"a refusal that the job got over": {
			"Job commit failed: quota\n", container{mapMaster, 0, thrown("Container launch failed for container_1 : connection refused")},
			container{mapTask, 0, nil}, codeDeclared, "Job commit failed",
		},
		"MapReduce's own jars": {
			"", container{mapMaster, 1, []yarn.Clue{{Kind: yarn.ClueMissingClass, Text: "Error: Could not find or load main class MRAppMaster"}}},
			container{mapTask, 0, nil}, codeProgramFailed, "mapreduce.application.classpath",
		},
		"a TaskManager's heap": {"", container{jobManager, 0, taskHeap}, container{taskManager, yarn.ExitKilledByAM, nil}, codeHeapFull, "TaskManager ran out of Java heap"},
		"the same, once the JobManager has exited": {
			"", container{jobManager, 163, taskHeap}, container{taskManager, yarn.ExitKilledByAM, nil}, codeHeapFull, `"taskmanager.memory.process.size","value":"1024m"`,
		},
		"the same, before the TaskManager's node has reported its end": {
			"", container{jobManager, 163, taskHeap}, container{unheard, yarn.ExitAborted, nil}, codeHeapFull, `"taskmanager.memory.process.size","value":"1024m","try":"2048m"`,
		},
		"a JobManager that fails after it has logged a task's heap": {
			"", container{jobManager, 2, taskHeap}, container{taskManager, yarn.ExitKilledByAM, nil}, codeProgramFailed, "JobManager exited with status 2",
		},
		"a Flink task throws": {
			"", container{jobManager, 163, thrown(taskFailed + "Caused by: java.io.EOFException: root")}, container{taskManager, yarn.ExitKilledByAM, nil},
			codeProgramFailed, "A task failed in a Flink TaskManager: java.io.EOFException: root",
		},
		"a TaskManager's native memory": {
			"", container{jobManager, 163, nil}, container{taskManager, yarn.ExitPhysicalMemory, nil}, codeMemoryLimit, "jvm-overhead.min=812m and taskmanager.memory.jvm-overhead.max=812m",
		},
		"a JobManager with nothing to say": {"", container{jobManager, 163, nil}, container{taskManager, yarn.ExitKilledByAM, nil}, codeDeclared, "no reason"},
	} {
		attempt := yarn.AttemptID{Number: 1}
		app := yarn.ApplicationReport{Attempt: attempt, State: yarn.ApplicationFinished, FinalStatus: yarn.FinalFailed, Diagnostics: c.diagnostics}
		if c.master.command == jobManager {
			app.Type = flinkType
		}
		site := SiteSizes{}
		if c.code == codeMemoryLimit {
			site.LargestMiB = 1536
		}
		n, both := NewEndings(app, yarn.ContainerID{}, site), []container{c.master, c.worker}
		n.AddAttempt(yarn.AttemptReport{ID: attempt, AMContainer: yarn.ContainerID{Attempt: attempt, Sequence: 1}})
		for i, one := range both {
			report := yarn.ContainerReport{Asked: yarn.Resources{MemoryMiB: 1024}, Evidence: &yarn.Evidence{EndedBy: yarn.EndedByProgram, Command: one.command}}
			report.ID, report.State, report.ExitStatus, report.Size = yarn.ContainerID{Attempt: attempt, Sequence: int64(i + 1)}, yarn.ContainerComplete, one.status, report.Asked
			if one.command == unheard {
				report.Evidence, report.Diagnostics = nil, "Container of a completed application"
			}
			n.AddContainer(report)
		}
		for _, report := range n.ToSearch() {
			n.Searched(report.ID, yarn.LogSearch{Clues: both[report.ID.Sequence-1].clues, Finished: true}, nil)
		}
		var e Explanation
		n.Explain(&e)
		if text, _ := json.Marshal(e.Findings[0]); e.Findings[0].Code != c.code || !strings.Contains(string(text), c.phrase) {
			t.Errorf("%s: want %s with %q, and got %s", name, c.code, c.phrase, text)
		}
	}
}

func TestAdviceForAServiceThatBobbinsNodeLacks(t *testing.T) {
	for service, want := range map[string]string{"mapreduce_shuffle": "bobbin doctor", "spark3_shuffle": "aux-services.spark3_shuffle.class", "tez_shuffle": "Hadoop's NodeManagers"} {
		f, _ := missingService("", "The auxService:"+service+" does not exist: this node runs no auxiliary services")
		if len(f.Advice) != 1 || !strings.Contains(f.Advice[0].Text, want) {
			t.Errorf("%s: want %q in %+v", service, want, f.Advice)
		}
	}
}
