package explain

import (
	"strings"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A role is what a container does in its framework. To teach Bobbin another, add a row to roles.
type role struct {
	name string
	isAM bool

	// A container has the role if its command holds main, and argument too.
	main, argument string
	// Where the command does not say, the application's type does, with the request's priority if any is listed.
	applicationType string
	priorities      []int32

	// exits has what the program's own statuses mean.
	exits map[yarn.ExitStatus]string

	// logsCause marks an ApplicationMaster whose log may have the only account of why its application failed.
	logsCause bool

	// A container's memory is set either as heap and overhead, which add up, or as one size.
	heap, overhead, size string
	// unit follows a number of MiB in those settings, and leastMiB is the smallest value worth trying.
	unit     string
	leastMiB int64
	// heapNote says how the heap follows size. With fixedHeap it does not, and changing size is only half of the cure.
	heapNote  string
	fixedHeap bool
	// smallHeap means that the heap gets much less than 80% of size.
	smallHeap bool
	// pythonNote is for when Python took the memory.
	pythonNote string
	// nativeRange starts the settings, min and max, for the part of size that is left to native memory.
	nativeRange string

	// classpath is the setting that leads to Hadoop's jars, if the framework does not ship them, and jars is an entry of it.
	classpath, jars string
	// binary is the setting that names the native program which it ships.
	binary string
}

// roles is searched in order, so the particular comes before the general.
var roles = []role{
	{
		name: "Spark driver", isAM: true, main: "org.apache.spark.deploy.yarn.ApplicationMaster", exits: sparkMasterExits,
		heap: "spark.driver.memory", overhead: "spark.driver.memoryOverhead", unit: "m", leastMiB: 512,
		pythonNote: "The driver's Python program lives outside the heap.",
	},
	{
		name: "Spark client-mode AM", isAM: true, main: "org.apache.spark.deploy.yarn.ExecutorLauncher", exits: sparkMasterExits,
		heap: "spark.yarn.am.memory", overhead: "spark.yarn.am.memoryOverhead", unit: "m", leastMiB: 512,
	},
	// One of those two, and their settings differ.
	{name: "Spark AM", isAM: true, applicationType: "SPARK", exits: sparkMasterExits},
	{
		name: "Spark executor", main: "CoarseGrainedExecutorBackend", applicationType: "SPARK", exits: sparkExecutorExits,
		heap: "spark.executor.memory", overhead: "spark.executor.memoryOverhead", unit: "m", leastMiB: 512,
		pythonNote: "PySpark workers live outside the heap, about one for each of spark.executor.cores. spark.executor.pyspark.memory reserves and caps their share.",
	},

	{
		name: "MapReduce AM", isAM: true, main: "org.apache.hadoop.mapreduce.v2.app.MRAppMaster", applicationType: "MAPREDUCE", logsCause: true,
		size: "yarn.app.mapreduce.am.resource.mb", leastMiB: 512,
		heapNote: "The heap does not follow: set -Xmx in yarn.app.mapreduce.am.command-opts to about 80% of it too.", fixedHeap: true,
		classpath: "mapreduce.application.classpath", jars: "/opt/hadoop/share/hadoop/mapreduce/*",
	},
	{
		name: "reduce task", main: "org.apache.hadoop.mapred.YarnChild", argument: "_r_", applicationType: "MAPREDUCE", priorities: []int32{10}, exits: taskExits,
		size: "mapreduce.reduce.memory.mb", leastMiB: 512, heapNote: "The heap follows, unless mapreduce.reduce.java.opts has an -Xmx: keep that at about 80% of it.",
	},
	{
		name: "map task", main: "org.apache.hadoop.mapred.YarnChild", argument: "_m_", applicationType: "MAPREDUCE", priorities: []int32{5, 19, 20}, exits: taskExits,
		size: "mapreduce.map.memory.mb", leastMiB: 512, heapNote: "The heap follows, unless mapreduce.map.java.opts has an -Xmx: keep that at about 80% of it.",
	},

	{
		name: "Tez AM", isAM: true, main: "org.apache.tez.dag.app.DAGAppMaster", applicationType: "TEZ",
		size: "tez.am.resource.memory.mb", leastMiB: 512, heapNote: "The heap follows, unless tez.am.launch.cmd-opts has an -Xmx or -Xms: keep -Xmx at about 80% of it.",
	},
	{
		name: "Tez task", main: "org.apache.tez.runtime.task.TezChild", applicationType: "TEZ",
		size: "tez.task.resource.memory.mb", leastMiB: 512,
		heapNote: "Under Hive, set hive.tez.container.size. The heap follows, unless the task's Java options have an -Xmx or -Xms: keep -Xmx at about 80% of it.",
	},

	{
		name: "Flink JobManager", isAM: true, main: "org.apache.flink.yarn.entrypoint.", applicationType: flinkType, exits: flinkManagerExits, logsCause: true,
		size: "jobmanager.memory.process.size", unit: "m", leastMiB: 1024, smallHeap: true,
		heapNote: "The heap follows, unless jobmanager.memory.heap.size is set.", nativeRange: "jobmanager.memory.jvm-overhead",
	},
	{
		name: "Flink TaskManager", main: "org.apache.flink.yarn.YarnTaskExecutorRunner", applicationType: flinkType, exits: flinkWorkerExits,
		size: "taskmanager.memory.process.size", unit: "m", leastMiB: 1728, smallHeap: true,
		heapNote:    "By default the heap gets under half of what is added, and none if taskmanager.memory.task.heap.size is set.",
		nativeRange: "taskmanager.memory.jvm-overhead",
	},

	{
		name: "Oozie launcher", isAM: true, main: "org.apache.oozie.action.hadoop.LauncherAM", applicationType: "Oozie Launcher",
		size: "oozie.launcher.memory.mb", leastMiB: 512, heapNote: "The heap follows, unless oozie.launcher.javaopts or the action's java-opts has an -Xmx or -Xms. It does not size the jobs that the launcher submits.",
	},

	{name: "bobbin run AM", isAM: true, applicationType: "BOBBIN", binary: "--am-binary"},
	{name: "bobbin run command", applicationType: "BOBBIN", size: "--memory", unit: "m", leastMiB: 128},
}

// These are for the containers of other programs.
var (
	anyMaster = role{name: "ApplicationMaster", isAM: true}
	anyWorker = role{name: "container"}
)

// isOfType takes in the finer types that Spark suggests for spark.yarn.applicationType, such as SPARK-SQL.
func isOfType(applicationType, framework string) bool {
	family, _, _ := strings.Cut(applicationType, "-")
	return strings.EqualFold(family, framework)
}

// From Spark's ApplicationMaster and SparkExitCode.
var sparkMasterExits = map[yarn.ExitStatus]string{
	10:  "an exception was not caught",
	11:  "too many executors failed",
	12:  "the reporter thread, which asks for executors, failed",
	13:  "the program made no SparkContext for YARN in time, as when it fails first or sets another master",
	14:  "a security check failed",
	15:  "the program threw an exception",
	16:  "it was shut down before it had reported an outcome",
	17:  "it lost its connection to the driver",
	124: "the driver ran for longer than spark.driver.timeout",
}

// From Spark's SparkExitCode and ExecutorExitCode.
var sparkExecutorExits = map[yarn.ExitStatus]string{
	50: "an exception was not caught",
	51: "an exception was not caught, and logging it failed",
	52: "the JVM threw OutOfMemoryError",
	53: "it could not make a local directory",
	56: "its heartbeats did not reach the driver",
	57: "a task that was killed would not stop",
	58: "its block manager could not register again",
}

// From MapReduce's Task.
var taskExits = map[yarn.ExitStatus]string{
	65: "it could not reach its ApplicationMaster",
	66: "its ApplicationMaster no longer knew the task",
	67: "it could not tell its ApplicationMaster that it was ready to commit",
	68: "it could not ask its ApplicationMaster whether it might commit",
	69: "it passed a limit of the job's, such as mapreduce.task.local-fs.write-limit.bytes",
}

// From Flink's ClusterEntrypoint and ApplicationStatus. A status has eight bits, so its 1443 arrives as 163, and -17 as 239.
var flinkManagerExits = map[yarn.ExitStatus]string{
	1:   "it failed to start",
	2:   "it met a fatal error while running",
	163: "its job failed",
	239: "an exception was not caught",
}

// From Flink's TaskManagerRunner, YarnTaskExecutorRunner and FatalExitExceptionHandler.
var flinkWorkerExits = map[yarn.ExitStatus]string{
	1:   "it failed to start, or met a fatal error while running",
	31:  "it failed to start",
	239: "an exception was not caught",
}

// serviceUsers has the setting by which a framework does without an auxiliary service.
var serviceUsers = map[string]Advice{
	"spark_shuffle": {
		Setting: "spark.shuffle.service.enabled", Value: "true", Try: "false",
		Text: "Dynamic allocation then keeps executors that hold shuffle output, and before Spark 3.4 needs spark.dynamicAllocation.shuffleTracking.enabled=true.",
	},
}
