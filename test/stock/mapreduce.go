package stock

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// MapReduce is the pinned Hadoop, installed where every user may run it. Its ApplicationMaster listens
// on every interface, so it needs [MainIsolated].
type MapReduce struct {
	// Home is the directory for HADOOP_HOME, and Examples the jar in it that has wordcount and terasort.
	Home, Examples string
	// Site is what a cluster of either maker needs for MapReduce, Flink or skein: the shuffle service, and where Java and the jars are.
	Site Settings
	// Jobs makes them small and patient. Each container takes 512 MiB.
	Jobs Settings

	jars Classpath
}

// InstallMapReduce installs it for the length of the test, or skips the test.
func InstallMapReduce(t testing.TB) MapReduce {
	t.Helper()
	NeedIsolation(t)
	NeedTools(t, "java")
	m := MapReduce{Home: HadoopHome(t)}
	for _, dir := range []string{"common/lib", "common", "hdfs", "mapreduce", "yarn"} {
		m.jars = append(m.jars, filepath.Join(m.Home, "share", "hadoop", dir, "*"))
	}
	examples, err := filepath.Glob(filepath.Join(m.Home, "share", "hadoop", "mapreduce", "hadoop-mapreduce-examples-*.jar"))
	must(t, err)
	m.Examples = examples[0]

	m.Site = Settings{
		"yarn.nodemanager.aux-services":     "mapreduce_shuffle",
		"yarn.nodemanager.admin-env":        "MALLOC_ARENA_MAX=2,JAVA_HOME=" + javaHome(t),
		"yarn.application.classpath":        "$HADOOP_CONF_DIR," + strings.Join(m.jars, ","),
		"mapreduce.framework.name":          "yarn",
		"yarn.app.mapreduce.am.staging-dir": OpenDir(t),
		// It is empty to a client, so one that is too late for the ApplicationMaster looks for no history server.
		// That client takes even a failed job for a success: check the output, or the application's report.
		"mapreduce.jobhistory.address": "${env.NM_HOST:-}",
	}
	jvm := ContainerJVM(t) + " -Xmx256m"
	m.Jobs = Settings{
		"yarn.app.mapreduce.am.resource.mb":  "512",
		"yarn.app.mapreduce.am.command-opts": jvm,
		"mapreduce.map.memory.mb":            "512",
		"mapreduce.map.java.opts":            jvm,
		"mapreduce.reduce.memory.mb":         "512",
		"mapreduce.reduce.java.opts":         jvm,
		"mapreduce.task.io.sort.mb":          "8",

		// A second try would hide a fault.
		"mapreduce.am.max-attempts":    "1",
		"mapreduce.map.maxattempts":    "1",
		"mapreduce.reduce.maxattempts": "1",
		"mapreduce.map.speculative":    "false",
		"mapreduce.reduce.speculative": "false",

		"mapreduce.job.reduce.slowstart.completedmaps":          "1",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "200",
		"mapreduce.client.submit.file.replication":              "1",
		"mapreduce.jobhistory.jhist.format":                     "json",
		"dfs.client.block.write.locateFollowingBlock.retries":   "20",
		"mapreduce.task.exit.timeout":                           "600000",
		"yarn.app.mapreduce.am.job.committer.commit-window":     "600000",
	}
	return m
}

// Settings are Site and Jobs together, for [StartCluster].
func (m MapReduce) Settings() Settings { return m.Site.With(m.Jobs) }

// Example prepares what `hadoop jar EXAMPLES ARGS` starts. Unless its files are on HDFS, follow it with [AsContainerUser].
func (m MapReduce) Example(t testing.TB, confDir string, args ...string) *exec.Cmd {
	t.Helper()
	return m.java(t, confDir, append([]string{"org.apache.hadoop.util.RunJar", m.Examples}, args...))
}

// Job prepares what `mapred job ARGS` starts.
func (m MapReduce) Job(t testing.TB, confDir string, args ...string) *exec.Cmd {
	t.Helper()
	return m.java(t, confDir, append([]string{"org.apache.hadoop.mapred.JobClient"}, args...))
}

func (m MapReduce) java(t testing.TB, confDir string, args []string) *exec.Cmd {
	t.Helper()
	dir := OpenDir(t)
	line := m.jars.With(confDir).commandLineIn(t, dir, slices.Concat(unverified, args)...)
	cmd := Command(t, line[0], line[1:]...)
	cmd.Dir = dir
	return cmd
}

// A Corpus is input for a word count, with its answer.
type Corpus struct {
	// Dir holds only the files, which every user may read. Each has every word.
	Dir    string
	counts map[string]int
}

// NewCorpus writes so many files, of about 220 KiB each.
func NewCorpus(t testing.TB, files int) Corpus {
	t.Helper()
	c := Corpus{Dir: filepath.Join(OpenDir(t), "words"), counts: map[string]int{}}
	texts := map[string]string{}
	for file := range files {
		var text strings.Builder
		for n := range 10_000 {
			word, times := fmt.Sprint("w", n), 1+(n*n+file)%9
			text.WriteString(strings.Repeat(word+" ", times) + "\n")
			c.counts[word] += times
		}
		texts[fmt.Sprintf("%d.txt", file)] = text.String()
	}
	writeFiles(t, c.Dir, texts)
	return c
}

// Check wants a line for each word, with its count: "w1<tab>7" from MapReduce, or "(w1,7)" from Flink.
func (c Corpus) Check(t testing.TB, output string) {
	t.Helper()
	var want []string
	for word, count := range c.counts {
		want = append(want, fmt.Sprint(word, "\t", count))
	}
	got := strings.Split(strings.TrimSpace(strings.NewReplacer("(", "", ",", "\t", ")", "").Replace(output)), "\n")
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the word count has %d lines that start %.20q, want %d that start %q", len(got), got[:min(5, len(got))], len(want), want[:5])
	}
}

// ReadParts joins the files that match a pattern, as a job's tasks leave them.
func ReadParts(t testing.TB, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	var joined strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		joined.Write(text)
	}
	return joined.String()
}
