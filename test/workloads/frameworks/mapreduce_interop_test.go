//go:build interop

package frameworks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/browser"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The job has no setting but dev's, and every path is relative.
func TestMapReduceUnderDev(t *testing.T) {
	mr, corpus, dir := stock.InstallMapReduce(t), stock.NewCorpus(t, 3), stock.OpenDir(t)
	showLogsOnFailure(t, dir)
	link, work := filepath.Join(t.TempDir(), "yarn"), filepath.Dir(mr.Home)
	must(t, os.Symlink(stock.Binary(t), link))
	must(t, os.Rename(corpus.Dir, filepath.Join(work, "in")))
	// The ApplicationMaster leaves no room for a task on its node.
	cmd := stock.BobbinCommand(t, "dev", "--dir", dir, "--nodes", "2", "--memory", "1536m", "--",
		link, "jar", mr.Examples, "wordcount", "-Dmapreduce.job.reduces=2", "in", "out")
	cmd.Env, cmd.Dir = append(stock.EnvWithout("HADOOP_", "YARN_", "JAVA_HOME"), "HADOOP_HOME=hadoop"), work
	wantIn(t, start(t, cmd).succeed(), `Submitted application application_`, `completed successfully`)

	corpus.Check(t, stock.ReadParts(t, filepath.Join(work, "out", "part-r-*")))
	if nodes := nodesOf(t, dir, "application_*"); nodes != 2 {
		t.Errorf("it ran on %d nodes, want 2", nodes)
	}
	if stock.ReadParts(t, filepath.Join(dir, "mapreduce", "history", "intermediate", "*", "*.jhist")) == "" {
		t.Error("its history is not under --dir")
	}
}

func TestMapReduceVariants(t *testing.T) {
	mr, corpus := stock.InstallMapReduce(t), stock.NewCorpus(t, 2)
	hdfs := stock.StartHDFS(t, stock.HDFSOptions{})
	_, s := startTwoNodes(t, 1024, mr.Settings().With(hdfs.Settings))
	hdfs.Run(t, "dfs", "-put", corpus.Dir, "/in")
	example := func(t *testing.T, args ...string) history {
		t.Helper()
		id := s.wantEnd(start(t, mr.Example(t, s.confDir, args...)), yarn.FinalSucceeded)
		return readHistory(t, hdfs.Run(t, "dfs", "-cat", strings.Replace(historyPattern(mr), "*.jhist", jobOf(id)+"-*.jhist", 1)))
	}

	t.Run("a sort with compressed and encrypted map output", func(t *testing.T) {
		example(t, "teragen", "-Dmapreduce.job.maps=3", "300000", "/rows")
		h := example(t, "terasort", "-Dmapreduce.job.reduces=2", "-Dmapreduce.map.output.compress=true", "-Dmapreduce.job.encrypted-intermediate-data=true", "/rows", "/sorted")
		h.want(t, map[string]int64{"SHUFFLED_MAPS": 6, "FAILED_SHUFFLE": 0, "REDUCE_OUTPUT_RECORDS": 300_000})
		if stored, raw := h.counters["MAP_OUTPUT_MATERIALIZED_BYTES"], h.counters["MAP_OUTPUT_BYTES"]; stored > raw/2 {
			t.Errorf("%d bytes were stored as %d", raw, stored)
		}
		example(t, "teravalidate", "/sorted", "/report")
		wantIn(t, hdfs.Run(t, "dfs", "-cat", "/report/part-*"), `^checksum\t[0-9a-f]+\n$`) // it would add a line for each fault
	})

	t.Run("uber mode", func(t *testing.T) {
		example(t, "wordcount", "-Dmapreduce.job.ubertask.enable=true", "/in", "/uber").want(t, map[string]int64{"TOTAL_LAUNCHED_UBERTASKS": 3})
		corpus.Check(t, hdfs.Run(t, "dfs", "-cat", "/uber/part-*"))
	})

	t.Run("a running job", func(t *testing.T) {
		maps := newGate(t, mr, "map")
		wordCount := start(t, mr.Example(t, s.confDir, "wordcount", maps.option, "/in", "/killed"))
		wordCount.await("its maps", maps.holds(2))
		id := applicationIn(t, wordCount.output())
		job, home := jobOf(id), s.proxied(t, id)
		mapred := func(args ...string) string { return stock.Output(t, mr.Job(t, s.confDir, args...)) }
		wantIn(t, mapred("-list"), `Total jobs:1\n`, job+`\s+word count\s+RUNNING\s.*\s3\s+0\s+1536M\s.*`+home)
		wantIn(t, mapred("-status", job), `Number of maps: 2\n`, `Job state: RUNNING`)

		wantIn(t, get(t, home+"ws/v1/mapreduce/jobs/"+job), `"state":"RUNNING"`, `"mapsTotal":2,`)
		t.Run("in a browser", func(t *testing.T) {
			tab := browser.Open(t)
			tab.Visit(home)
			tab.AwaitText("#jobs_info", "1 to 1 of 1") // a script writes that
			tab.Visit(home + "mapreduce/tasks/" + job + "/m")
			tab.AwaitText("#tasks", "_m_000001")
			tab.Screenshot("mapreduce-tasks")
			for _, complaint := range tab.Complaints() {
				t.Errorf("the browser complains: %s", complaint)
			}
		})

		wantIn(t, mapred("-kill", job), "Killed job "+job)
		s.wantEnd(wordCount, yarn.FinalKilled)
	})
}

func jobOf(id yarn.ApplicationID) string {
	return strings.Replace(id.String(), "application", "job", 1)
}
