package incidents

import (
	"cmp"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// hungryDriver has its executors work, and then holds more than Spark's default overhead of 384 MiB leaves room for.
const hungryDriver = `import time
from pyspark import SparkContext
context = SparkContext()
context._jsc.sc().range(0, 16, 1, 16).count()
held = b"x" * (700 << 20)
time.sleep(3)
context.stop()
`

type sparkSite struct {
	endingSite
	spark stock.Spark
	job   string
}

func (s sparkSite) commandLine(settings stock.Settings) []string {
	// Shipping the jars would take longer than the job. Package interop does that.
	jars := "local:" + filepath.Join(s.spark.Submit, "../../jars/*")
	line := []string{s.spark.Submit, "--master", "yarn", "--conf", "spark.yarn.report.interval=200ms", "--conf", "spark.yarn.jars=" + jars}
	for key, value := range settings {
		line = append(line, "--conf", key+"="+value)
	}
	return append(line, s.job)
}

func (s sparkSite) command(t *testing.T, settings stock.Settings) *exec.Cmd {
	line := s.commandLine(settings)
	cmd := stock.Command(t, line[0], line[1:]...)
	cmd.Env, cmd.Dir = append([]string{"HADOOP_CONF_DIR=" + s.ConfDir}, s.spark.Env...), filepath.Dir(s.job)
	stock.AsContainerUser(t, cmd)
	return cmd
}

func (s sparkSite) awaitApplication(t *testing.T, number int) (id yarn.ApplicationID) {
	t.Helper()
	stock.Await(t, "Spark to submit", func() bool {
		all, err := s.client.Applications(t.Context(), client.Filter{})
		must(t, err)
		if len(all) >= number {
			id = all[number-1].ID
		}
		return len(all) >= number
	})
	return id
}

// wantSparkSizes checks that real Spark asked for what its stand-ins would.
func wantSparkSizes(t *testing.T, e explain.Explanation, settings stock.Settings, masterPrefix string) {
	t.Helper()
	for _, prefix := range []string{masterPrefix, "spark.executor."} {
		want, _ := sparkSizing(prefix)(t, settings)
		if !slices.ContainsFunc(e.Roles, func(use explain.RoleUse) bool {
			return use.AskedMiB == want && (use.Role == "Spark executor") == (prefix == "spark.executor.")
		}) {
			t.Errorf("%s* should come to %d MiB: %+v", prefix, want, e.Roles)
		}
	}
}

// A workflow's launcher submits a Spark job whose driver is killed for memory. On YARN nothing
// said which of four kinds of container that was.
//
// Real Spark is slow to start, so the run that follows this advice follows that of a second failure too.
func TestALaunchersSparkDriverIsKilledForMemory(t *testing.T) {
	t.Parallel()
	// The node holds two executors, or one beside the launcher and the driver.
	site := sparkSite{startEndingSite(t, stock.Settings{offerSetting: "6144"}), stock.InstallSpark(t), filepath.Join(stock.OpenDir(t), "job.py")}
	must(t, os.WriteFile(site.job, []byte(hungryDriver), 0o644))
	cluster := stock.Settings{
		"spark.submit.deployMode": "cluster", "spark.driver.memory": "512m", "spark.executor.memory": "640m", "spark.executor.memoryOverhead": "2432m",
	}
	dynamic := stock.Settings{"spark.dynamicAllocation.enabled": "true", "spark.shuffle.service.enabled": "true"}
	advice := site.loseDriver(t, cluster.With(stock.Settings{"spark.executor.instances": "1"}))
	advice = append(advice, site.starveOfExecutors(t, dynamic)...)

	mended := cluster.With(dynamic)
	for _, a := range advice {
		mended[a.Setting] = a.Try
	}
	stock.Output(t, site.command(t, mended))
	e := site.Why(t, site.awaitApplication(t, 4).String())
	wantSparkSizes(t, e, mended, "spark.driver.")
	if slices.ContainsFunc(e.Findings, func(f explain.Finding) bool { return f.Severity != explain.Note || f.Code == "demand-beyond-cluster" }) {
		t.Errorf("with the advice followed, it draws %+v", e.Findings)
	}
}

func (s sparkSite) loseDriver(t *testing.T, settings stock.Settings) []explain.Advice {
	const tag = "oozie-5d41402abc4b2a76b9719d911017c592"
	// The child is the launcher's user's, as under Oozie, whichever account the container runs in.
	owner, err := user.Current()
	must(t, err)
	env := map[string]string{"HADOOP_CONF_DIR": s.ConfDir, "HADOOP_USER_NAME": cmp.Or(os.Getenv("HADOOP_USER_NAME"), owner.Username)}
	for _, variable := range s.spark.Env {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SPARK_") || name == "PATH" || name == "JAVA_HOME" {
			env[name] = value
		}
	}
	launch, err := client.Command(s.commandLine(settings.With(stock.Settings{"spark.yarn.tags": tag})), env)
	must(t, err)
	launcher, err := s.client.Wait(t.Context(), s.submit(t, "", func(s *yarn.Submission) {
		s.Type, s.Tags, s.AMLaunch, s.AMSize.MemoryMiB = "Oozie Launcher", []string{tag}, launch, 2048
	}))
	must(t, err)

	child := s.awaitApplication(t, 2)
	stock.Await(t, "the executor's use", func() bool {
		return slices.ContainsFunc(s.Why(t, child.String()).Roles, func(use explain.RoleUse) bool { return use.Role == "Spark executor" && use.PeakMiB > 0 })
	})
	wantSparkSizes(t, s.Why(t, child.String()), settings, "spark.driver.")
	e := s.Why(t, launcher.ID.String())
	wantCause(t, e, "memory-limit", child.String(), "Spark driver", "Python took", "896 MiB", `"spark.driver.memoryOverhead","value":"384m"`,
		"More memory for the Spark executor: it used at most", "of its 3072 MiB")
	advice := tryFor(t, e.Findings[0], "spark.driver.memoryOverhead")

	report, err := s.client.Application(t.Context(), child)
	must(t, err)
	if !strings.Contains(report.Diagnostics, "exitCode: -104") || !strings.Contains(report.Diagnostics, "Try "+advice.Setting+"="+advice.Try) {
		t.Errorf("the diagnostics lack Hadoop's words or the answer:\n%s", report.Diagnostics)
	}
	return []explain.Advice{advice}
}

// starveOfExecutors runs the job in client mode, with a shuffle service that no node has. Spark asks for more executors without end.
func (s sparkSite) starveOfExecutors(t *testing.T, settings stock.Settings) []explain.Advice {
	settings = settings.With(stock.Settings{
		"spark.yarn.am.memory": "576m", "spark.yarn.am.memoryOverhead": "448m", "spark.executor.memory": "2688m",
	})
	cmd := s.command(t, settings)
	must(t, cmd.Start())
	id := s.awaitApplication(t, 3)
	// Asking why is a process each time, which would slow Spark's start.
	stock.Await(t, "a start to be refused", func() bool { return s.LogLines(t, "refused to start a container") != "" })
	service := awaitFinding(t, s.Cluster, id, "aux-service-missing")
	demand := awaitFinding(t, s.Cluster, id, "demand-beyond-cluster")
	e := s.Why(t, id.String())
	wantCause(t, e, service.Code, "Its containers cannot start", "spark_shuffle")
	wantSparkSizes(t, e, settings, "spark.yarn.am.")
	must(t, s.client.Kill(t.Context(), id, "it gets no executor"))
	if cmd.Wait() == nil {
		t.Error("it ran with no shuffle service")
	}
	return []explain.Advice{tryFor(t, demand, "spark.dynamicAllocation.maxExecutors"), tryFor(t, service, "spark.shuffle.service.enabled")}
}
