package config

// A key is a setting that Bobbin reads. One whose default is true or false is a boolean.
type key struct {
	name     string
	fallback string // the built-in default; "" for none
	help     string
}

func (k key) isBool() bool { return k.fallback == "true" || k.fallback == "false" }

// table holds every key, in the order of docs/settings.md.
var table []key

func define(name, fallback, help string) key {
	k := key{name, fallback, help}
	table = append(table, k)
	return k
}

const (
	rm       = "yarn.resourcemanager."
	nm       = "yarn.nodemanager."
	capacity = "yarn.scheduler.capacity."
)

// Bobbin's own.
var (
	trustNetwork = define("bobbin.security.trust-network", "false", "Lets daemons listen beyond loopback, where anyone who reaches them can run code.")
	stateDir     = define("bobbin.state.dir", "${hadoop.tmp.dir}/bobbin", "Durable state, in the subdirectories `resourcemanager` and `nodemanager`.")
	stagingDir   = define("bobbin.run.staging-dir", "${java.io.tmpdir}/bobbin-staging-${user.name}", "Where `bobbin run` puts an application's files. A local path that every node sees, or an `hdfs:` or `s3a:` URL.")
)

// Addresses.
var (
	rmHostname       = define(rm+"hostname", "0.0.0.0", "The ResourceManager's host. Left unset, it means loopback.")
	rmAddress        = define(rm+"address", "${"+rm+"hostname}:8032", "Where clients call.")
	schedulerAddress = define(rm+"scheduler.address", "${"+rm+"hostname}:8030", "Where ApplicationMasters call.")
	trackerAddress   = define(rm+"resource-tracker.address", "${"+rm+"hostname}:8031", "Where nodes call.")
	rmBindHost       = define(rm+"bind-host", "", "The interface that the ResourceManager listens on, if not that of each address.")
	nodeHostname     = define(nm+"hostname", "0.0.0.0", "The node's host. Left unset, it means loopback or the machine's host name.")
	nodeAddress      = define(nm+"address", "${"+nm+"hostname}:8041", "Where containers are started. It is also the node's id.")
	nodeWebAddress   = define(nm+"webapp.address", "${"+nm+"hostname}:8042", "Where the node serves logs.")
	nodeBindHost     = define(nm+"bind-host", "", "The interface that the node listens on, if not that of each address.")
	maxFrame         = define("ipc.maximum.data.length", "134217728", "The largest request that a daemon reads, in bytes.")
)

// Scheduling.
var (
	maxPriority  = define("yarn.cluster.max-application-priority", "0", "Higher application priorities are lowered to this.")
	recoveryWait = define(rm+"work-preserving-recovery.scheduling-wait-ms", "10000", "How long a restarted ResourceManager waits for its nodes before it schedules.")
)

// Applications.
var (
	maxAttempts       = define(rm+"am.max-attempts", "2", "Attempts for an application that names no number.")
	globalMaxAttempts = define(rm+"am.global.max-attempts", "", "The most attempts that an application may ask for. Unset, it is the key above.")
	maxCompleted      = define(rm+"max-completed-applications", "100000", "Finished applications to keep.")
	diagnosticsLimit  = define("yarn.app.attempt.diagnostics.limit.kc", "64", "Diagnostics kept for an attempt, in KiB.")
	maxTags           = define(rm+"application.max-tags", "10", "The most tags on an application.")
	maxTagLength      = define(rm+"application.max-tag.length", "100", "The longest tag.")
)

// Liveness and tokens.
var (
	amExpiry         = define("yarn.am.liveness-monitor.expiry-interval-ms", "900000", "Silence after which an ApplicationMaster has failed. Takes a suffix, as in `15m`.")
	nodeExpiry       = define("yarn.nm.liveness-monitor.expiry-interval-ms", "600000", "Silence after which a node is lost.")
	containerExpiry  = define(rm+"rm.container-allocation.expiry-interval-ms", "600000", "How long a granted container may stay unstarted.")
	heartbeat        = define(rm+"nodemanagers.heartbeat-interval-ms", "1000", "How often an idle node reports. It stretches on a large or overloaded cluster.")
	amKeyRoll        = define(rm+"am-rm-tokens.master-key-rolling-interval-secs", "86400", "How often the key of AMRM tokens changes.")
	nodeKeyRoll      = define(rm+"nm-tokens.master-key-rolling-interval-secs", "86400", "How often the key of NM tokens changes.")
	containerKeyRoll = define(rm+"container-tokens.master-key-rolling-interval-secs", "86400", "How often the key of container tokens changes.")
	connectWait      = define(rm+"connect.max-wait.ms", "900000", "How long a node, a waiting client or an ApplicationMaster tries to reach the ResourceManager; -1 is for ever.")
	nodeConnectWait  = define(nm+"resourcemanager.connect.max-wait.ms", "", "Wins over the key above.")
	connectRetry     = define(rm+"connect.retry-interval.ms", "30000", "The longest pause between those tries.")
	nodeConnectRetry = define(nm+"resourcemanager.connect.retry-interval.ms", "", "Wins over the key above.")
)

// Nodes.
var (
	nodeMemory   = define(nm+"resource.memory-mb", "-1", "Memory that the node offers, in MiB; -1 measures the machine.")
	nodeVCores   = define(nm+"resource.cpu-vcores", "-1", "Vcores that the node offers; -1 measures the machine.")
	_            = define("hadoop.tmp.dir", "/tmp/hadoop-${user.name}", "The base of the default directories.")
	_            = define("yarn.log.dir", "${hadoop.tmp.dir}/logs", "The base of the default log directory.")
	localDirs    = define(nm+"local-dirs", "${hadoop.tmp.dir}/nm-local-dir", "Directories for containers' files.")
	logDirs      = define(nm+"log-dirs", "${yarn.log.dir}/userlogs", "Directories for containers' logs.")
	logRetention = define(nm+"log.retain-seconds", "10800", "How long logs outlive their application.")
	deleteDelay  = define(nm+"delete.debug-delay-sec", "0", "How long a finished container's files stay; -1 is for ever.")
	killDelay    = define(nm+"sleep-delay-before-sigkill.ms", "250", "The time between SIGTERM and SIGKILL.")
	supervised   = define(nm+"recovery.supervised", "false", "A node that is told to stop leaves its containers running, for the next one to adopt.")
	envWhitelist = define(nm+"env-whitelist", "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,CLASSPATH_PREPEND_DISTCACHE,HADOOP_YARN_HOME,HADOOP_HOME,PATH,LANG,TZ", "The node's variables that containers inherit.")
	adminEnv     = define(nm+"admin-env", "MALLOC_ARENA_MAX=$MALLOC_ARENA_MAX", "`NAME=value` pairs for every container. The key with `.NAME` appended sets one.")
	limitUsers   = define(nm+"linux-container-executor.nonsecure-mode.limit-users", "true", "A root node runs all containers as one user; if false, as their submitters.")
	localUser    = define(nm+"linux-container-executor.nonsecure-mode.local-user", "nobody", "That one user.")
)
