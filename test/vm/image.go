package vm

import (
	_ "embed" // for the scripts
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
)

var (
	//go:embed init.sh
	initScript string
	//go:embed test.sh
	testScript string
)

// packageDir is where `go test` started this binary. A test may move elsewhere before it calls [Run].
var packageDir, _ = os.Getwd()

// testBinary is the calling package's tests, built to run without a C library.
var testBinary = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "bobbin-vm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only space is lost
	path := filepath.Join(dir, "tests")
	cmd := exec.Command("go", "test", "-c", "-race=false", "-vet=off", "-tags="+buildTags(), "-ldflags=-s", "-o", path)
	cmd.Dir, cmd.Env = packageDir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the tests for the VM: %w\n%s", err, out)
	}
	return os.ReadFile(path)
})

// buildTags are those of this binary, without which the VM's might lack the calling test.
func buildTags() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				return setting.Value
			}
		}
	}
	return ""
}

// An image is the VM's root file system, laid out in a directory of the host.
type image struct {
	t    *testing.T
	root string
}

func newImage(t *testing.T) image {
	t.Helper()
	tests, err := testBinary()
	must(t, err)
	im := image{t, t.TempDir()}
	for path, content := range map[string]string{
		"/init":       initScript,
		"/vm/test.sh": testScript,
		"/vm/tests":   string(tests),
		"/vm/pattern": runPattern(t.Name()),
		"/vm/limit":   testLimit.String(),
		"/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
		"/etc/group":  "root:x:0:\nnogroup:x:65534:\n",
		"/etc/hosts":  "127.0.0.1 localhost\n",
	} {
		im.write(path, []byte(content))
	}
	for _, name := range []string{"busybox", "bash", "cat"} {
		im.install("/bin/"+name, name)
	}
	return im
}

// runPattern is the value of -test.run that selects one test, and with it its subtests.
func runPattern(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

func (im image) write(path string, content []byte) {
	im.t.Helper()
	path = filepath.Join(im.root, path)
	must(im.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(im.t, os.WriteFile(path, content, 0o600)) // pack sets the modes
}

func (im image) copy(path, from string) {
	im.t.Helper()
	content, err := os.ReadFile(from)
	must(im.t, err)
	im.write(path, content)
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// install copies one of the host's programs to path, and its libraries to where it looks for them.
func (im image) install(path, program string) {
	im.t.Helper()
	from, err := exec.LookPath(program)
	must(im.t, err)
	im.add(Extra{path, from})
}

func (im image) add(extra Extra) {
	im.t.Helper()
	info, err := os.Stat(extra.From)
	must(im.t, err)
	if info.IsDir() {
		must(im.t, os.CopyFS(filepath.Join(im.root, extra.Path), os.DirFS(extra.From)))
		return
	}
	im.copy(extra.Path, extra.From)
	libraries, _ := exec.Command("ldd", extra.From).Output() // fails unless it is a dynamic program
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		im.copy(match[1], match[1])
	}
}

// pack writes the image as an initramfs, in which root owns everything and everyone may read it.
func (im image) pack(path string) {
	im.t.Helper()
	var names strings.Builder
	must(im.t, fs.WalkDir(os.DirFS(im.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(&names, name)
		mode := fs.FileMode(0o755)
		if strings.HasPrefix(name, "etc/") && !entry.IsDir() {
			mode = 0o644
		}
		return os.Chmod(filepath.Join(im.root, name), mode)
	}))
	cmd := exec.Command("busybox", "cpio", "-o", "-H", "newc", "-R", "0:0", "-F", path)
	cmd.Dir, cmd.Stdin = im.root, strings.NewReader(names.String())
	if out, err := cmd.CombinedOutput(); err != nil {
		im.t.Fatalf("packing the initramfs: %v\n%s", err, out)
	}
}

var must = check.OK
