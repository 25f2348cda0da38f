//go:build interop

package deploy

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// These tests install the last commit, and not the files as they stand.

func TestInstallFromDeb(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("dpkg and mounts need root")
	}
	stock.NeedTools(t, "dpkg", "make", "unshare", "setpriv")
	source, commit := clone(t)
	stock.Output(t, stock.Command(t, "make", "-C", source, "dist", "TARGETS=linux/"+runtime.GOARCH))
	sh(t, "cd "+source+"/dist; sha256sum --check --strict SHA256SUMS")
	checkStaticAndStripped(t, filepath.Join(source, "dist", "bobbin-linux-"+runtime.GOARCH))

	// What dpkg writes goes to layers that only these commands see. An empty /run keeps them from the host's systemd.
	layered := []string{"unshare", "--mount", "sh", "-ec", `
		for dir in /usr /etc /var; do
			mkdir -p "$0/upper$dir" "$0/work$dir"
			mount -t overlay -o "lowerdir=$dir,upperdir=$0/upper$dir,workdir=$0/work$dir" overlay $dir
		done
		mount -t tmpfs run /run
		exec "$@"`, t.TempDir()}
	debs, _ := filepath.Glob(filepath.Join(source, "dist", "*.deb"))
	t.Log(stock.Output(t, command(t, layered, slices.Concat([]string{"dpkg", "--install"}, debs)...)))
	must(t, os.RemoveAll(source))
	stock.Output(t, command(t, layered, "getent", "passwd", "bobbin"))
	use(t, commit, slices.Concat(layered, []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "/usr/bin/bobbin"}))
}

func TestInstallFromClone(t *testing.T) {
	source, commit := clone(t)
	readme, err := os.ReadFile(filepath.Join(source, "README.md"))
	must(t, err)
	line := regexp.MustCompile(`(?m)^go install .*`).Find(readme)
	if line == nil {
		t.Fatal("the README has no go install")
	}
	bin := t.TempDir()
	install := stock.Command(t, "sh", "-c", string(line))
	install.Dir, install.Env = source, append(install.Environ(), "GOBIN="+bin, "GOFLAGS=-buildvcs=auto") // Go's default
	stock.Output(t, install)
	must(t, os.RemoveAll(source))
	use(t, commit, []string{filepath.Join(bin, "bobbin")})
}

func clone(t *testing.T) (dir, commit string) {
	stock.NeedTools(t, "git")
	checkout, err := filepath.Abs("..")
	must(t, err)
	dir = filepath.Join(t.TempDir(), "bobbin")
	stock.Output(t, stock.Command(t, "git", "clone", "file://"+checkout, dir))
	return dir, strings.TrimSpace(stock.Output(t, stock.Command(t, "git", "-C", dir, "rev-parse", "HEAD")))
}

func command(t *testing.T, start []string, args ...string) *exec.Cmd {
	return stock.Command(t, start[0], slices.Concat(start[1:], args)...)
}

func checkStaticAndStripped(t *testing.T, path string) {
	binary, err := elf.Open(path)
	must(t, err)
	for _, section := range []string{".interp", ".dynamic", ".symtab", ".debug_info"} {
		if binary.Section(section) != nil {
			t.Errorf("%s has the section %s", path, section)
		}
	}
	must(t, binary.Close())
}

const sparkJob = `
import sys
from pyspark import SparkContext

with SparkContext() as spark:
    sums = spark.parallelize(range(1000), 4).map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b)
    with open(sys.argv[1], "w") as answer:
        print(spark.master, sorted(sums.collect()), file=answer)
`

// use does what the README's first lines do, with the command line that starts an installed bobbin.
func use(t *testing.T, commit string, bobbin []string) {
	spark, dir := stock.InstallSpark(t), stock.OpenDir(t)
	stock.ShowLogsOnFailure(t, dir)
	run := func(args ...string) string {
		t.Helper()
		cmd := command(t, bobbin, args...)
		cmd.Dir, cmd.Env = dir, spark.Env
		out := stock.Output(t, cmd)
		t.Logf("bobbin %s\n%s", strings.Join(args, " "), out)
		return out
	}

	if out := run("version"); !regexp.MustCompile(`^Bobbin v\d.*\nCommit ` + commit + ` of \S+\n`).MatchString(out) {
		t.Errorf("want a version, and the commit %s with no changes", commit)
	}

	host, err := os.Hostname()
	must(t, err)
	got := slices.Sorted(strings.Lines(run("run", "-n", "3", "--", "hostname")))
	if want := []string{"[0] " + host + "\n", "[1] " + host + "\n", "[2] " + host + "\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	answer := filepath.Join(dir, "answer")
	must(t, os.WriteFile(filepath.Join(dir, "job.py"), []byte(sparkJob), 0o644))
	run("dev", "--dir", "cluster", "--memory", "4g", "--", spark.Submit, "--master", "yarn", "--deploy-mode", "cluster", "job.py", answer)
	if got, err := os.ReadFile(answer); string(got) != "yarn [(0, 249500), (1, 250000)]\n" {
		t.Errorf("Spark's answer is %q (%v)", got, err)
	}
}
