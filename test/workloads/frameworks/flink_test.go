package frameworks

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// Flink is given nothing of Hadoop's but what dev makes of HADOOP_HOME.
func TestFlinkApplicationUnderDev(t *testing.T) {
	flink, corpus, dir, out := stock.InstallFlink(t), stock.NewCorpus(t, 2), stock.OpenDir(t), t.TempDir()
	showLogsOnFailure(t, dir)
	// No node has room for both the JobManager and the TaskManager.
	dev := []string{"dev", "--dir", dir, "--nodes", "2", "--memory", "1536m", "--vcores", "2", "--", flink.Run, "run", "-t", "yarn-application"}
	cmd := stock.BobbinCommand(t, slices.Concat(dev, flinkWordCount(flink, corpus, out))...)
	cmd.Env = slices.Concat(flink.Env, []string{"HADOOP_HOME=" + stock.HadoopHome(t)})
	start(t, cmd).succeed()

	corpus.Check(t, flinkOutput(t, out))
	if nodes := nodesOf(t, dir, "application_*"); nodes != 2 {
		t.Errorf("it ran on %d nodes, want 2", nodes)
	}
}

// flinkWordCount is the end of a `flink run`. As a batch, the example writes only each word's total.
func flinkWordCount(flink stock.Flink, corpus stock.Corpus, out string) []string {
	return []string{flink.WordCount, "--execution-mode", "BATCH", "--input", "file://" + corpus.Dir, "--output", "file://" + out}
}

func flinkOutput(t *testing.T, out string) string {
	t.Helper()
	return stock.ReadParts(t, filepath.Join(out, "*", "part-*"))
}
