package stock

import (
	_ "embed" // for the pin
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	//go:embed spark3.txt
	spark3Pin string

	spark3Home = bundle{"spark3", spark3Pin, sparkHome.tools, downloadSpark}
)

// A SparkRelease is one of the pinned versions of Spark.
type SparkRelease struct{ home bundle }

// Spark4 is the usual one. Only `make interop` fetches Spark3.
var (
	Spark4 = SparkRelease{sparkHome}
	Spark3 = SparkRelease{spark3Home}
)

// Jars returns the release's own, or skips the test.
func (r SparkRelease) Jars(t testing.TB) Classpath {
	t.Helper()
	NeedTools(t, "java")
	return Classpath{filepath.Join(r.home.need(t), "jars", "*")}
}

// SparkJarsDir returns where in the cache [Fetch] puts the jars of [Spark4].
func SparkJarsDir() (string, error) {
	home, err := sparkHome.dir()
	return filepath.Join(home, "jars"), err
}

// Spark is an installation of the pinned Spark that every user may run.
type Spark struct {
	// Submit is the path of spark-submit.
	Submit string
	// Env is the environment to run it in.
	Env []string
}

// InstallSpark installs Spark for the length of the test, or skips the test. Its settings make it
// small and keep it on loopback; none of them is particular to Bobbin.
func InstallSpark(t testing.TB) Spark {
	t.Helper()
	return Spark4.Install(t)
}

// Install is [InstallSpark] for this release.
func (r SparkRelease) Install(t testing.TB) Spark {
	t.Helper()
	NeedTools(t, "java")
	cached := r.home.need(t)
	dir := OpenDir(t)
	home := filepath.Join(dir, "spark")
	// A copy, since the cache may be in a home directory that containers cannot enter.
	for _, part := range []string{"bin", "jars", "python"} {
		must(t, os.CopyFS(filepath.Join(home, part), os.DirFS(filepath.Join(cached, part))))
	}
	writeFiles(t, home, map[string]string{"hosts": hostsFile(t)})

	jvm := strings.Join(slices.Concat(quickJVM, []string{"-Djdk.net.hosts.file=" + filepath.Join(home, "hosts")}), " ")
	var defaults strings.Builder
	for key, value := range map[string]string{
		"spark.pyspark.python":                              containerPython(t),
		"spark.yarn.stagingDir":                             "file://" + dir,
		"spark.ui.enabled":                                  "false",
		"spark.driver.host":                                 "127.0.0.1",
		"spark.yarn.appMasterEnv.SPARK_LOCAL_IP":            "127.0.0.1",
		"spark.executorEnv.SPARK_LOCAL_IP":                  "127.0.0.1",
		"spark.driver.memory":                               "512m",
		"spark.executor.memory":                             "512m",
		"spark.driver.extraJavaOptions":                     jvm,
		"spark.executor.extraJavaOptions":                   jvm,
		"spark.yarn.am.extraJavaOptions":                    jvm,
		"spark.yarn.maxAppAttempts":                         "1", // a retry would hide a fault
		"spark.task.maxFailures":                            "1",
		"spark.scheduler.minRegisteredResourcesRatio":       "1",
		"spark.scheduler.maxRegisteredResourcesWaitingTime": "90s",
	} {
		fmt.Fprintln(&defaults, key, value)
	}
	writeFiles(t, filepath.Join(home, "conf"), map[string]string{"spark-defaults.conf": defaults.String()})

	env := EnvWithout("SPARK_", "PYSPARK_", "HADOOP_", "YARN_")
	return Spark{
		Submit: filepath.Join(home, "bin", "spark-submit"),
		Env:    append(env, "SPARK_HOME="+home, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+dir, "SPARK_SUBMIT_OPTS="+jvm),
	}
}

// jars is the pattern of the installation's own.
func (s Spark) jars() string { return filepath.Join(s.Submit, "..", "..", "jars", "*") }

// Compile makes a jar of a Java file, which every user may read.
func (s Spark) Compile(t testing.TB, source string) (jar string) {
	t.Helper()
	NeedTools(t, "javac", "jar")
	classes := t.TempDir()
	jar = filepath.Join(OpenDir(t), "job.jar")
	Output(t, Command(t, "javac", "-proc:none", "-encoding", "UTF-8", "-cp", s.jars(), "-d", classes, source))
	Output(t, Command(t, "jar", "--create", "--file", jar, "-C", classes, "."))
	return jar
}

// Job prepares spark-submit for the cluster of confDir, whose nodes use Spark's jars where they are.
func (s Spark) Job(t testing.TB, confDir string, settings Settings, args ...string) *exec.Cmd {
	t.Helper()
	options := []string{"--master", "yarn", "--conf", "spark.yarn.jars=local:" + s.jars()}
	for key, value := range settings {
		options = append(options, "--conf", key+"="+value)
	}
	cmd := Command(t, s.Submit, append(options, args...)...)
	cmd.Env, cmd.Dir = append([]string{"HADOOP_CONF_DIR=" + confDir}, s.Env...), OpenDir(t)
	// Without HDFS, nodes read the job's files in place, from directories closed to other users.
	AsContainerUser(t, cmd)
	return cmd
}

// containerPython finds an interpreter that is new enough for Spark and that containers can run,
// which one under root's home is not.
func containerPython(t testing.TB) string {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		cmd := Command(t, filepath.Join(dir, "python3"), "-c", "import sys; assert sys.version_info >= (3, 10); print(sys.executable)")
		AsContainerUser(t, cmd)
		if path, err := cmd.Output(); err == nil {
			return strings.TrimSpace(string(path))
		}
	}
	t.Skip("Spark needs a python3, 3.10 or later, that containers can run")
	return ""
}
