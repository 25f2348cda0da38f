package doctor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/proposals"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var testHost = Host{Has: yarn.Resources{MemoryMiB: 32768, VCores: 8}, Offers: yarn.Resources{MemoryMiB: 26215, VCores: 7}}

// files are a directory's lines by name. In a file of properties, a line is key=value; any other is taken as it is.
type files map[string][]string

func parseFiles(input string) files {
	all, name := files{}, "yarn-site.xml"
	for line := range strings.Lines(input) {
		line = strings.TrimSuffix(line, "\n")
		if next, ok := strings.CutPrefix(line, "== "); ok {
			name, all[next] = next, nil
		} else {
			all[name] = append(all[name], line)
		}
	}
	return all
}

func (all files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, lines := range all {
		text := strings.Join(lines, "\n")
		if strings.HasSuffix(name, ".xml") && !strings.HasPrefix(text, "<") {
			properties := regexp.MustCompile(`(?m)^([^=\n]+)=(.*)$`).ReplaceAllString(text, "<property><name>$1</name><value>$2</value></property>")
			text = "<configuration>" + properties + "</configuration>"
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// following edits the files as a reader of the advice would.
func (all files) following(a explain.Advice) files {
	edited, name := maps.Clone(all), filepath.Base(a.File)
	if a.File == "" {
		if name = "yarn-site.xml"; strings.HasPrefix(a.Setting, "spark.") {
			name = "spark-defaults.conf"
		}
		edited[name] = append(slices.Clone(all[name]), a.Setting+"="+a.Try)
		return edited
	}
	edited[name] = slices.Clone(all[name])
	if line := &edited[name][a.Line-1]; strings.HasPrefix(a.Setting, "<") {
		*line = strings.Replace(*line, ">"+a.Value+"<", ">"+a.Try+"<", 1)
	} else {
		*line = a.Setting + "=" + a.Try
	}
	return edited
}

func examine(t *testing.T, all files) Report {
	t.Helper()
	return Examine(config.Options{Dir: all.write(t)}, testHost)
}

// TestCases has the commands "findings", "report" (which lists the settings too) and "log".
// It follows every proposed value in every case, and checks that between them they meet every code.
func TestCases(t *testing.T) {
	t.Setenv("SPARK_CONF_DIR", "")
	// Root may run LinuxContainerExecutor, and the flood has a test of its own.
	met := map[explain.Code]bool{explain.Code(config.NeedsRoot): true, explain.Code(config.NotShown): true}
	for _, c := range securityCases {
		met[c.code] = true
	}
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			all := parseFiles(d.Input)
			if d.Cmd == "log" {
				return daemonLogs(t, all.write(t))
			}
			report := examine(t, all)
			if err := proposals.Check(report.Findings); err != nil {
				t.Errorf("%s: %v", d.Pos, err)
			}
			for _, f := range report.Findings {
				met[f.Code] = true
				followAdvice(t, d.Pos, all, report, f)
			}
			if d.Cmd == "findings" {
				report.Settings = nil
			}
			_, text, _ := strings.Cut(report.Text(), "\n\n")
			return strings.NewReplacer("\n\n", "\n", report.Dir, "DIR").Replace(text)
		})
	})
	for code := range explain.Codes() {
		if strings.HasPrefix(string(code), "conf-") && !met[code] {
			t.Errorf("no case meets %s", code)
		}
	}
}

func followAdvice(t *testing.T, where string, all files, before Report, f Finding) {
	t.Helper()
	if len(f.Advice) == 0 {
		t.Errorf("%s: %s has no fix", where, f.Code)
	}
	like := func(f Finding) func(Finding) bool {
		return func(other Finding) bool {
			return other.Code == f.Code && other.Key == f.Key && strings.Fields(other.Summary)[1] == strings.Fields(f.Summary)[1]
		}
	}
	for _, advice := range f.Advice {
		if advice.Try == "" {
			continue
		}
		for _, after := range examine(t, all.following(advice)).Findings {
			if like(f)(after) || after.Severity == explain.Error && !slices.ContainsFunc(before.Findings, like(after)) {
				t.Errorf("%s: with %s=%s for %s: %s: %s", where, advice.Setting, advice.Try, f.Code, after.Severity, after.Summary)
			}
		}
	}
}

func daemonLogs(t *testing.T, dir string) string {
	t.Helper()
	settings, err := config.Load(config.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	site, err := queues.Load(settings)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	log := slog.New(slog.NewTextHandler(&out, nil))
	LogForResourceManager(log.With("daemon", "rm"), settings, site)
	LogForNode(log.With("daemon", "node"), settings)
	return regexp.MustCompile(`time=\S+ `).ReplaceAllString(strings.ReplaceAll(out.String(), dir+"/", ""), "")
}

func TestSecretsNeverAppear(t *testing.T) {
	report := examine(t, parseFiles(`my.password=hunter2
yarn.nodemanager.resource.cpu-vcores=${my.password}
yarn.nodemanager.pmem-check-enabled=${my.password}
yarn.nodemanager.aux-services=${my.password}
yarn.nodemanager.local-dirs=s3a://me:hunter2@bucket/
yarn.scheduler.capacity.queue-mappings=${my.password}
yarn.scheduler.capacity.root.default.disable_preemption=${my.password}
yarn.resourcemanager.zk-auth=digest:me:hunter2
yarn.keystore.pasword=hunter2
== mapred-site.xml
mapreduce.map.memory.mb=1024
mapreduce.map.java.opts=-Dlogin=hunter2 -Xmx2g
== spark-defaults.conf
spark.authenticate.secret hunter2
spark.executor.memory ${spark.authenticate.secret}`))
	encoded, err := json.Marshal(report)
	if all := report.Text() + string(encoded); err != nil || strings.Contains(all, "hunter2") || len(report.Findings) != 9 {
		t.Errorf("%v, %d findings:\n%s", err, len(report.Findings), all)
	}
}

func TestTextIsSafeOnATerminal(t *testing.T) {
	text := examine(t, parseFiles("my&#x9b;key&#x202e;=1\nyarn.nodemanager.aux-services=a&#x9b;2J")).Text()
	if strings.ContainsAny(text, "\u009b\u202e") || !strings.Contains(text, "a\ufffd2J") {
		t.Errorf("got %q", text)
	}
}

func TestSparkConfDir(t *testing.T) {
	spark := files{"spark-defaults.conf": {"\ufeffspark.executor.memory\t20g\r", "spark.x a,\\\r", "spark.executor.memory 1g\r"}}.write(t)
	t.Setenv("SPARK_CONF_DIR", spark)
	got := examine(t, files{"yarn-site.xml": nil}).Findings
	if len(got) != 1 || got[0].Code != aboveMaximum || got[0].Origin != filepath.Join(spark, "spark-defaults.conf:1") {
		t.Errorf("got %+v", got)
	}
}

func TestExecutorThatNeedsRootIsNoError(t *testing.T) {
	got := examine(t, parseFiles("yarn.nodemanager.container-executor.class=org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor"))
	if got.Errors != 0 || got.Warnings != min(os.Geteuid(), 1) {
		t.Errorf("got %+v", got.Findings)
	}
}

func TestAFloodIsCounted(t *testing.T) {
	var lines []string
	for i := range config.MaxWarnings + 7 {
		lines = append(lines, fmt.Sprintf("yarn.acl.enable%d=1", i))
	}
	got := examine(t, files{"yarn-site.xml": lines})
	if !strings.Contains(got.Text(), "7 more warnings are not shown [conf-not-shown]") || slices.ContainsFunc(got.Settings, func(s Setting) bool { return s.Use != config.Unknown }) {
		t.Error(got.Text())
	}
}

func TestManualListsEveryCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/doctor.md")
	if err != nil {
		t.Fatal(err)
	}
	for code, meaning := range explain.Codes() {
		row := regexp.MustCompile("(?m)^\\| `" + string(code) + "` \\|[^|]+\\| " + regexp.QuoteMeta(meaning))
		if strings.HasPrefix(string(code), "conf-") && !row.Match(manual) {
			t.Errorf("docs/doctor.md lacks: | `%s` | | %s |", code, meaning)
		}
	}
}
