package incidents

import (
	"cmp"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// A sizing is how a framework turns its settings into a container and a heap, in MiB.
type sizing func(t *testing.T, settings stock.Settings) (container, heap int64)

// sparkSizing is for the keys that start with prefix. wantSparkSizes holds it to what real Spark asks for.
func sparkSizing(prefix string) sizing {
	return func(t *testing.T, settings stock.Settings) (container, heap int64) {
		heap = inMiB(t, settings[prefix+"memory"])
		if overhead := settings[prefix+"memoryOverhead"]; overhead != "" {
			return heap + inMiB(t, overhead), heap
		}
		return heap + max(heap/10, 384), heap
	}
}

// hadoopSizing gives the heap 80%, unless the options have an -Xmx, as do MapReduce's JobConf, Tez's TezClientUtils
// and Oozie's JavaActionExecutor. For MapReduce's AM, the advice has the user do that.
func hadoopSizing(key, options string) sizing {
	return func(t *testing.T, settings stock.Settings) (container, heap int64) {
		container = inMiB(t, settings[key])
		return container, cmp.Or(inMiB(t, cmp.Or(settings[options], "0")), container*4/5)
	}
}

// flinkSizing has the defaults of Flink's JobManagerOptions and TaskManagerOptions.
func flinkSizing(key string, isWorker bool) sizing {
	const metaspace, offHeap = 256, 128
	return func(t *testing.T, settings stock.Settings) (container, heap int64) {
		container = inMiB(t, settings[key])
		own := container - metaspace - min(max(container/10, 192), 1024)
		if isWorker {
			managed, network := own*4/10, max(own/10, 64)
			own -= managed + network
		}
		return container, own - offHeap
	}
}

// A standIn is a plain JVM in the place of one of a framework's containers, sized as the framework would size it.
type standIn struct {
	// role is Bobbin's name for it, and words are what its command is known by.
	role, words string
	isAM        bool
	sizing      sizing
	// heapKey is the setting for a larger heap, and outsideKey that for more room beside it. Both are "" if Bobbin knows none.
	heapKey, outsideKey string
	// small is a value for both that the cluster does not round up.
	small string
	// busyMiB is what it holds in its heap when that is said to lie idle.
	busyMiB int64
}

func sparkStandIn(role, words, prefix string, isAM bool) standIn {
	return standIn{role, words, isAM, sparkSizing(prefix), prefix + "memory", prefix + "memoryOverhead", "128m", 16}
}

func hadoopStandIn(role, words, key string, isAM bool) standIn {
	return standIn{role, words, isAM, hadoopSizing(key, ""), key, key, "128", 16}
}

// Flink's heap is a small part of its container, so these hold more than the heap of its usual sizes.
func flinkStandIn(role, words, key, small string, isAM bool) standIn {
	return standIn{role, words, isAM, flinkSizing(key, !isAM), key, key, small, 520}
}

var standIns = []standIn{
	sparkStandIn("Spark driver", "org.apache.spark.deploy.yarn.ApplicationMaster", "spark.driver.", true),
	sparkStandIn("Spark client-mode AM", "org.apache.spark.deploy.yarn.ExecutorLauncher", "spark.yarn.am.", true),
	sparkStandIn("Spark executor", "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend", "spark.executor.", false),
	hadoopStandIn("MapReduce AM", "org.apache.hadoop.mapreduce.v2.app.MRAppMaster", "yarn.app.mapreduce.am.resource.mb", true),
	hadoopStandIn("map task", "org.apache.hadoop.mapred.YarnChild attempt_1_0001_m_000000_0", "mapreduce.map.memory.mb", false),
	hadoopStandIn("reduce task", "org.apache.hadoop.mapred.YarnChild attempt_1_0001_r_000000_0", "mapreduce.reduce.memory.mb", false),
	hadoopStandIn("Tez AM", "org.apache.tez.dag.app.DAGAppMaster", "tez.am.resource.memory.mb", true),
	hadoopStandIn("Tez task", "org.apache.tez.runtime.task.TezChild", "tez.task.resource.memory.mb", false),
	hadoopStandIn("Oozie launcher", "org.apache.oozie.action.hadoop.LauncherAM", "oozie.launcher.memory.mb", true),
	flinkStandIn("Flink JobManager", "org.apache.flink.yarn.entrypoint.YarnApplicationClusterEntryPoint", "jobmanager.memory.process.size", "768m", true),
	flinkStandIn("Flink TaskManager", "org.apache.flink.yarn.YarnTaskExecutorRunner", "taskmanager.memory.process.size", "1024m", false),
	hadoopStandIn("container", "", "", false),
}
