package bench

import (
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

var sparkJob = report.Measure{Row: 90, Name: "Wall time of a Spark job", Unit: "s", Goals: noWorse}

const timedSparkJobs = 3

// BenchmarkSparkJob times spark-submit in cluster mode, from its start to its exit. The job checks its own answer.
func BenchmarkSparkJob(b *testing.B) {
	// The daemons do little here, so what helps is to answer soon and leave the cores to the job.
	aside := tuned.withJVM("-Xmx6g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1").with(stock.Settings{
		"yarn.scheduler.capacity.schedule-asynchronously.enable": "false",
		"yarn.nodemanager.log-container-debug-info.enabled":      "false",
		"yarn.nodemanager.container-monitor.enabled":             "false",
	})
	spark := stock.InstallSpark(b)
	jar := spark.Compile(b, "testdata/spark/Sort.java")
	inTurn(b, []side{bobbin, shipped, aside}, func(b *testing.B, s side) {
		cluster := withNativeFiles(b, withSparkShuffle(b, s)).start(b, 1, stock.SparkShuffle(b, 1))
		cluster.AwaitListening(b)
		stock.ShowLogsOnFailure(b, cluster.Dir)
		seconds := make([]float64, 1+timedSparkJobs)
		for i := range seconds {
			cmd := spark.Job(b, cluster.ConfDir, stock.Settings{
				"spark.submit.deployMode":         "cluster",
				"spark.executor.instances":        "2",
				"spark.serializer":                "org.apache.spark.serializer.KryoSerializer",
				"spark.shuffle.service.enabled":   "true",
				"spark.shuffle.readHostLocalDisk": "false", // as if each executor had a node of its own
				"spark.yarn.report.interval":      "100ms", // or the times are whole seconds apart

				// The site's files name the classes of withNativeFiles, which only the daemons have.
				"spark.hadoop.fs.file.impl":                    "org.apache.hadoop.fs.LocalFileSystem",
				"spark.hadoop.fs.AbstractFileSystem.file.impl": "org.apache.hadoop.fs.local.LocalFs",
			}, "--class", "Sort", jar)
			began := time.Now()
			stock.Output(b, cmd)
			seconds[i] = time.Since(began).Seconds()
		}
		b.Logf("seconds: %.1f untimed, then %.1f", seconds[0], seconds[1:])
		record(b, sparkJob, s, seconds[1:]...)
	})
}
