//go:build interop

package frameworks

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// leaking returns the JVM option that has a word count take so much native memory.
func leaking(t *testing.T, mib int) string {
	t.Helper()
	dir := stock.OpenDir(t)
	manifest, jar := filepath.Join(dir, "manifest"), filepath.Join(dir, "leak.jar")
	must(t, os.WriteFile(manifest, []byte("Premain-Class: Leak\n"), 0o644))
	stock.Output(t, stock.Command(t, "jar", "-cfm", jar, manifest, "-C", stock.Compile(t, "testdata")[0], "."))
	return fmt.Sprintf("-javaagent:%s=%d", jar, mib)
}

// wantCause wants `bobbin why` to start from this finding about this role, and returns its advice.
func wantCause(t *testing.T, cluster *stock.Cluster, subject string, code explain.Code, role, setting, now string) explain.Advice {
	t.Helper()
	e := cluster.Why(t, subject)
	t.Log("\n" + e.Render(explain.Screen{}))
	if len(e.Findings) == 0 || e.Findings[0].Code != code || !strings.Contains(e.Answer, role) || len(e.Findings[0].Advice) == 0 {
		t.Fatalf("want %s for a %s, with advice", code, role)
	}
	advice := e.Findings[0].Advice[0]
	if advice.Setting != setting || advice.Value != now || advice.Try == "" {
		t.Fatalf("the advice is %+v, want a value for %s, which is now %s", advice, setting, now)
	}
	return advice
}

func TestAdviceForAMapTask(t *testing.T) {
	mr, corpus := stock.InstallMapReduce(t), stock.NewCorpus(t, 1)
	cluster, s := startTwoNodes(t, 4096, mr.Settings())
	// With no -Xmx, MapReduce makes the heap follow the size.
	jvm := "-Dmapreduce.map.java.opts=" + stock.ContainerJVM(t)
	for code, trouble := range map[explain.Code]string{
		"memory-limit": jvm + " " + leaking(t, 600),
		"heap-full":    "-Dmapreduce.task.io.sort.mb=450",
	} {
		t.Run(string(code), func(t *testing.T) {
			out := filepath.Join(stock.OpenDir(t), "out")
			wordCount := func(size string) *job {
				return startAsContainerUser(t, mr.Example(t, s.confDir, "wordcount", jvm, trouble, "-Dmapreduce.map.memory.mb="+size, corpus.Dir, out+size))
			}
			failed := jobOf(s.wantEnd(wordCount("512"), yarn.FinalFailed))
			advice := wantCause(t, cluster, failed, code, "map task", "mapreduce.map.memory.mb", "512")
			wantCause(t, cluster, strings.Replace(failed, "job", "attempt", 1)+"_m_000000_0", code, "map task", "mapreduce.map.memory.mb", "512")
			s.wantEnd(wordCount(advice.Try), yarn.FinalSucceeded)
			corpus.Check(t, stock.ReadParts(t, out+advice.Try+"/part-*"))
		})
	}
}

func TestWhyFlinkFails(t *testing.T) {
	const key = "taskmanager.memory.process.size"
	flink, hadoop := stock.InstallFlink(t), stock.InstallMapReduce(t)
	cluster, s := startTwoNodes(t, 4096, hadoop.Site)
	// wordCount returns the heap of its TaskManager.
	wordCount := func(t *testing.T, corpus stock.Corpus, want yarn.FinalStatus, options ...string) (id string, heapMiB int) {
		t.Helper()
		out := stock.OpenDir(t)
		arguments := slices.Concat([]string{"run", "-t", "yarn-application"}, options, flinkWordCount(flink, corpus, out))
		id = s.wantEnd(startFlink(t, flink, hadoop, s, flink.Run, arguments...), want).String()
		if want == yarn.FinalSucceeded {
			corpus.Check(t, flinkOutput(t, out))
		}
		log := stock.ReadParts(t, filepath.Join(cluster.Dir, "node*", "logs", id, "*", "taskmanager.log*")) // Flink may roll it as it starts
		heap, err := strconv.Atoi(strings.TrimPrefix(regexp.MustCompile(`-Xmx\d+\b`).FindString(log), "-Xmx"))
		must(t, err)
		return id, heap >> 20
	}

	t.Run("memory-limit", func(t *testing.T) {
		// Its heap is as full as that of one which has run for long.
		corpus, trouble := stock.NewCorpus(t, 1), "-Denv.java.opts.taskmanager=-XX:+AlwaysPreTouch "+leaking(t, 800)
		id, before := wordCount(t, corpus, yarn.FinalFailed, trouble)
		advice := wantCause(t, cluster, id, "memory-limit", "Flink TaskManager", key, "1024m")
		options := []string{trouble, "-D" + key + "=" + advice.Try}
		for _, also := range regexp.MustCompile(`taskmanager\.[\w.-]+=\w+`).FindAllString(advice.Text, -1) {
			options = append(options, "-D"+also)
		}
		// 153 MiB is what the stand-in of package incidents gets.
		if _, after := wordCount(t, corpus, yarn.FinalSucceeded, options...); before != 153 || after != before {
			t.Errorf("the heap had %d MiB and then %d, want 153 throughout", before, after)
		}
	})

	t.Run("heap-full", func(t *testing.T) {
		corpus := stock.NewCorpus(t, 1)
		must(t, os.WriteFile(filepath.Join(corpus.Dir, "one-line"), bytes.Repeat([]byte(" "), 80<<20), 0o644))
		id, _ := wordCount(t, corpus, yarn.FinalFailed)
		advice := wantCause(t, cluster, id, "heap-full", "Flink TaskManager", key, "1024m")
		if _, heap := wordCount(t, corpus, yarn.FinalSucceeded, "-D"+key+"="+advice.Try); heap != 665 {
			t.Errorf("with %s the heap has %d MiB, and that of the stand-in 665", advice.Try, heap)
		}
	})

	t.Run("the program throws", func(t *testing.T) {
		id := s.wantEnd(startFlink(t, flink, hadoop, s, flink.Run, "run", "-t", "yarn-application", flink.WordCount, "--execution-mode", "NONSENSE"), yarn.FinalFailed)
		e := cluster.Why(t, id.String())
		t.Log("\n" + e.Render(explain.Screen{}))
		wantIn(t, e.Answer, `Flink JobManager.*IllegalArgumentException.*NONSENSE`)
	})
}

func TestWhyMapReduceFails(t *testing.T) {
	mr, corpus := stock.InstallMapReduce(t), stock.NewCorpus(t, 1)
	for name, c := range map[string]struct {
		site   stock.Settings
		option string
		answer string
	}{
		"a task throws":      {nil, "-Dmapreduce.map.sort.spill.percent=7", `^The map task failed(?s:.*)Invalid "mapreduce.map.sort.spill.percent"`},
		"no shuffle service": {stock.Settings{"yarn.nodemanager.aux-services": ""}, "-Dmapreduce.job.reduces=0", `auxiliary service mapreduce_shuffle(?s:.*)yarn.nodemanager.aux-services`},
		"no jars":            {stock.Settings{"yarn.application.classpath": ""}, "-Dmapreduce.job.reduces=1", `^The MapReduce AM .*main class(?s:.*)mapreduce.application.classpath`},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, s := startTwoNodes(t, 1024, mr.Settings().With(c.site))
			id := s.wantEnd(startAsContainerUser(t, mr.Example(t, s.confDir, "wordcount", c.option, corpus.Dir, stock.OpenDir(t)+"/out")), yarn.FinalFailed)
			e := cluster.Why(t, id.String())
			t.Log("\n" + e.Render(explain.Screen{}))
			wantIn(t, e.Render(explain.Screen{}), c.answer)
		})
	}
}
