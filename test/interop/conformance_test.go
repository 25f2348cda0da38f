package interop

import (
	"cmp"
	"encoding/xml"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

var onlyCases = flag.String("cases", "", "run only the conformance cases whose Topic#name matches this `regexp`")

// TestConformance runs one suite of stock Java clients against both implementations. The suite is
// not told which it has, so a case that passes on Hadoop states what Bobbin must do.
func TestConformance(t *testing.T) {
	t.Parallel()
	suite := stock.Compile(t, "java/conformance")
	for _, impl := range []stock.Implementation{stock.HadoopYARN, stock.Bobbin} {
		t.Run(string(impl), func(t *testing.T) { checkConformance(t, suite, stock.Makers{ResourceManager: impl, Nodes: impl}) })
	}
}

func checkConformance(t *testing.T, suite stock.Classpath, makers stock.Makers) {
	// Cluster.java knows them by these names.
	clusters := map[string]*stock.Cluster{
		"usual":   makers.Start(t, 2, stock.Settings{"yarn.resourcemanager.am.max-attempts": "3"}),
		"hurried": makers.Start(t, 1, hurriedTimers.With(stock.DefaultSizes)),
		"strict":  makers.Start(t, 1, strictLimits.With(stock.FineSizes)),
		"managed": startManagedCluster(t, makers),
		"tenants": startTenantsCluster(t, makers),
		"fair":    startFairCluster(t, makers),
	}
	for _, cluster := range clusters {
		cluster.AwaitListening(t)
	}
	for _, c := range runSuite(t, suite, clusters) {
		t.Run(c.fullName(), func(t *testing.T) {
			if len(c.Problems) == 0 {
				return
			}
			t.Error(c.describeProblems())
			for _, id := range applicationNumber.FindAllString(strings.Join(c.Output, "\n"), -1) {
				for name, cluster := range clusters {
					if lines := cluster.LogLines(t, id); lines != "" {
						t.Logf("the %s cluster on application_%s:\n%s", name, id, lines)
					}
				}
			}
		})
	}
}

// applicationNumber is the part that an application's id shares with its attempts' and containers'.
var applicationNumber = regexp.MustCompile(`\d{13}_\d{4,}`)

// A javaCase is one case in JUnit's report.
type javaCase struct {
	Class    string   `xml:"classname,attr"`
	Name     string   `xml:"name,attr"`
	Output   []string `xml:"system-out"`
	Problems []struct {
		XMLName xml.Name // failure, error or skipped
		Trace   string   `xml:",chardata"`
	} `xml:",any"`
}

func (c javaCase) fullName() string {
	return strings.TrimPrefix(c.Class, "conformance.") + "/" + strings.TrimSuffix(c.Name, "()")
}

// describeProblems leaves out the stack frames that are not the suite's.
func (c javaCase) describeProblems() string {
	var text strings.Builder
	for _, p := range c.Problems {
		text.WriteString(p.XMLName.Local + ": ")
		for line := range strings.Lines(p.Trace) {
			if !strings.HasPrefix(line, "\tat ") || strings.HasPrefix(line, "\tat conformance.") {
				text.WriteString(line)
			}
		}
	}
	return text.String()
}

func runSuite(t *testing.T, suite stock.Classpath, clusters map[string]*stock.Cluster) []javaCase {
	t.Helper()
	reports := t.TempDir()
	properties := []string{"-Dconformance.scratch=" + stock.OpenDir(t)}
	for name, cluster := range clusters {
		properties = append(properties, "-Dconformance."+name+"="+cluster.ConfDir)
	}
	out, runErr := suite.Java(t, append(properties,
		"org.junit.platform.console.ConsoleLauncher", "execute",
		"--select-package=conformance", "--include-classname=.*", "--include-methodname=.*("+*onlyCases+").*",
		"--include-engine=junit-jupiter", "--details=none", "--reports-dir="+reports,
		"--config=junit.jupiter.execution.parallel.enabled=true",
		"--config=junit.jupiter.execution.parallel.mode.default=concurrent",
		"--config=junit.jupiter.execution.parallel.config.strategy=fixed",
		"--config=junit.jupiter.execution.parallel.config.fixed.parallelism=12",
		"--config=junit.jupiter.testclass.order.default=org.junit.jupiter.api.ClassOrderer$OrderAnnotation",
	)...).CombinedOutput()

	var report struct {
		Cases []javaCase `xml:"testcase"`
	}
	text, err := os.ReadFile(filepath.Join(reports, "TEST-junit-jupiter.xml"))
	if err == nil {
		err = xml.Unmarshal(text, &report)
	}
	explained := slices.ContainsFunc(report.Cases, func(c javaCase) bool { return len(c.Problems) > 0 })
	if err != nil || len(report.Cases) == 0 || runErr != nil && !explained {
		t.Fatalf("the suite reported %d cases: %v\n%s", len(report.Cases), cmp.Or(runErr, err), out)
	}
	slices.SortFunc(report.Cases, func(a, b javaCase) int { return cmp.Compare(a.fullName(), b.fullName()) })
	return report.Cases
}
