package stock

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the pins
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A bundle is one directory of the cache.
type bundle struct {
	name  string
	pin   string   // the file that says exactly what to download
	tools []string // programs that the download needs
	// download fills out. It runs in a scratch directory that holds the pin as a file named "pin".
	download func(run func(args ...string) error, scratch, out string) error
}

var (
	//go:embed pom.xml
	hadoopPin string
	//go:embed spark.txt
	sparkPin string

	hadoopJars = bundle{"hadoop", hadoopPin, []string{"java", "mvn"}, downloadHadoop}
	sparkHome  = bundle{"spark", sparkPin, []string{"java", "python3"}, downloadSpark}
)

func downloadHadoop(run func(...string) error, _, out string) error {
	return run("mvn", "--batch-mode", "--quiet", "-Dstyle.color=never", "--strict-checksums", "--file", "pin",
		"dependency:copy-dependencies", "-DoutputDirectory="+out)
}

func downloadSpark(run func(...string) error, scratch, out string) error {
	// Without --use-pep517, pip reads the archive with whichever setuptools is installed, and old ones fail.
	if err := run("python3", "-m", "pip", "install", "--quiet", "--use-pep517", "--no-deps", "--no-compile",
		"--no-cache-dir", "--require-hashes", "--requirement", "pin", "--target", "site"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "site", "pyspark"), out)
}

// dir is named after the pin, so that checkouts with different pins can share a cache.
func (b bundle) dir() (string, error) {
	cache := os.Getenv("BOBBIN_TEST_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set BOBBIN_TEST_CACHE", err)
		}
		cache = filepath.Join(user, "bobbin")
	}
	sum := sha256.Sum256([]byte(b.pin))
	return filepath.Abs(filepath.Join(cache, fmt.Sprintf("%s-%x", b.name, sum[:4])))
}

// need returns the bundle's directory, or skips the test.
func (b bundle) need(t testing.TB) string {
	t.Helper()
	dir, err := b.dir()
	if err != nil {
		t.Fatal(err)
	}
	if !exists(dir) {
		NeedTools(t, b.tools...)
		t.Skipf("%s is not in the cache: run `make fetch`, or `make interop`", b.name)
	}
	return dir
}

// errUnavailable is a download's way to say that this machine has no source for the software.
var errUnavailable = errors.New("not available here")

var (
	// testBundles are what `make test` needs.
	testBundles = []bundle{
		hadoopJars,
		sparkHome,
		flinkHome,
		apiClient,
		linuxKernel,
		etcdPrograms,
		prometheusPrograms,
		seaweedFS,
		mitKerberos,
	}
	// interopBundles are what only `make interop` needs.
	interopBundles = []bundle{
		s3aJars,
		spark3Home,
		sparkShuffleJars,
		skeinPackages,
	}
)

// Fetch downloads what the cache lacks, and reports to log. It passes over software whose tools
// are not installed, since the tests that need it say so themselves.
func Fetch(ctx context.Context, log io.Writer) error { return fetchAll(ctx, log, testBundles) }

// FetchForInterop is [Fetch] for what only `make interop` runs.
func FetchForInterop(ctx context.Context, log io.Writer) error {
	return fetchAll(ctx, log, interopBundles)
}

func fetchAll(ctx context.Context, log io.Writer, bundles []bundle) error {
	for _, b := range bundles {
		if err := b.fetch(ctx, log); errors.Is(err, errUnavailable) {
			fmt.Fprintf(log, "not fetching %s: %v\n", b.name, err)
		} else if err != nil {
			return fmt.Errorf("fetching %s: %w", b.name, err)
		}
	}
	return nil
}

func (b bundle) fetch(ctx context.Context, log io.Writer) error {
	dir, err := b.dir()
	if err != nil || exists(dir) {
		return err
	}
	if tool, missing := firstMissing(b.tools); missing {
		fmt.Fprintf(log, "not fetching %s: %s is not installed\n", b.name, tool)
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // nothing was written
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil || exists(dir) {
		return err
	}

	fmt.Fprintf(log, "fetching %s into %s\n", b.name, dir)
	scratch := dir + ".partial"
	if err := os.RemoveAll(scratch); err != nil { // left by an interrupted fetch
		return err
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, "pin"), []byte(b.pin), 0o644); err != nil {
		return err
	}
	run := func(args ...string) error {
		cmd := kept(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, log, log
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return nil
	}
	out := filepath.Join(scratch, "out")
	if err := b.download(run, scratch, out); err != nil {
		return err
	}
	if err := os.Rename(out, dir); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}

// NeedTools skips the test unless each of the programs is installed.
func NeedTools(t testing.TB, tools ...string) {
	t.Helper()
	if tool, missing := firstMissing(tools); missing {
		t.Skipf("%s is not installed", tool)
	}
}

func firstMissing(tools []string) (string, bool) {
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			return tool, true
		}
	}
	return "", false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
