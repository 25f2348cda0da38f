package stock

import (
	_ "embed" // for the pin
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

var (
	//go:embed flink.txt
	flinkPin string

	flinkHome = bundle{"flink", flinkPin, []string{"java", "mvn", "python3"}, downloadFlink}
)

// flinkParts are the directories of Flink's distribution that its Python packages hold too.
var flinkParts = []string{"bin", "conf", "lib", "plugins"}

func downloadFlink(run func(...string) error, scratch, out string) error {
	// None of the Python is run, so one wheel serves every machine.
	if err := run("python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--no-cache-dir", "--only-binary=:all:",
		"--platform=manylinux2014_x86_64", "--python-version=3.11", "--require-hashes", "--requirement", "pin", "--target", "site"); err != nil {
		return err
	}
	version := regexp.MustCompile(`==(\S+)`).FindStringSubmatch(flinkPin)[1]
	// Later versions of the plugin want the parent of the jar's POM, which is not published.
	if err := run("mvn", "--batch-mode", "--quiet", "-Dstyle.color=never", "--strict-checksums",
		"org.apache.maven.plugins:maven-dependency-plugin:2.8:copy", "-Dmdep.stripVersion", "-DoutputDirectory="+filepath.Join(out, "examples"),
		"-Dartifact=org.apache.flink:flink-examples-streaming:"+version+":jar:WordCount"); err != nil {
		return err
	}
	for _, part := range flinkParts {
		if err := os.Rename(filepath.Join(scratch, "site", "pyflink", part), filepath.Join(out, part)); err != nil {
			return err
		}
	}
	return nil
}

// Flink is an installation of the pinned Flink that every user may run. On YARN it listens on every
// interface, so it needs [MainIsolated].
type Flink struct {
	// Run and Session are the paths of bin/flink and bin/yarn-session.sh, and WordCount that of the example's jar.
	Run, Session, WordCount string
	// Env is the environment to run them in. It says nothing of Hadoop.
	Env []string
}

// flinkSettings make it small, and patient with a busy machine.
var flinkSettings = Settings{
	"jobmanager.memory.process.size":  "768m",
	"taskmanager.memory.process.size": "1024m",
	"yarn.heartbeat.interval":         "1",

	// A second try would hide a fault.
	"yarn.application-attempts": "1",
	"restart-strategy.type":     "none",

	"client.timeout":        "10 min",
	"heartbeat.timeout":     "10 min",
	"pekko.ask.timeout":     "10 min",
	"pekko.lookup.timeout":  "10 min",
	"pekko.startup-timeout": "10 min",
	"pekko.tcp.timeout":     "10 min",
	"resourcemanager.taskmanager-registration.timeout": "10 min",
	"resourcemanager.taskmanager-timeout":              "10 min",
	"rest.await-leader-timeout":                        "10 min",
	"rest.connection-timeout":                          "10 min",
	"slot.idle.timeout":                                "10 min",
	"slot.request.timeout":                             "10 min",
	"taskmanager.registration.timeout":                 "10 min",
	"cluster.registration.max-timeout":                 "10 min",
}

// InstallFlink installs Flink for the length of the test, or skips the test. None of its settings is particular to Bobbin.
func InstallFlink(t testing.TB) Flink {
	t.Helper()
	NeedIsolation(t)
	NeedTools(t, "java")
	cached, dir := flinkHome.need(t), OpenDir(t)
	home := filepath.Join(dir, "flink")
	must(t, os.CopyFS(home, os.DirFS(cached)))

	path := filepath.Join(home, "conf", "config.yaml")
	text, err := os.ReadFile(path)
	must(t, err)
	jvm := ContainerJVM(t)
	for key, value := range flinkSettings.With(Settings{
		"env.java.opts.client": jvm, "env.java.opts.jobmanager": jvm, "env.java.default-opts.taskmanager": jvm,
		"yarn.staging-directory": "file://" + dir, "yarn.properties-file.location": dir,
	}) {
		text = fmt.Appendf(text, "\n%s: %q", key, value)
	}
	must(t, os.WriteFile(path, text, 0o644))

	return Flink{
		Run:       filepath.Join(home, "bin", "flink"),
		Session:   filepath.Join(home, "bin", "yarn-session.sh"),
		WordCount: filepath.Join(home, "examples", "flink-examples-streaming-WordCount.jar"),
		Env:       append(EnvWithout("FLINK_", "HADOOP_", "YARN_"), "FLINK_LOG_DIR="+dir),
	}
}
