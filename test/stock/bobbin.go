package stock

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// binaryDir is where [Binary] builds. [Main] owns it.
var binaryDir string

// Main runs the tests of a package that uses [Binary]. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "bobbin-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir) //nolint:errcheck // no test is left to fail
	m.Run()
}

// Binary returns the path of a bobbin binary that every user may run. It is built once, with the
// race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if binaryDir == "" {
		t.Fatal("TestMain must call stock.Main")
	}
	path, err := build()
	must(t, err)
	return path
}

// noExitDelay keeps the race detector from lingering for a second at each exit.
const noExitDelay = "GORACE=atexit_sleep_ms=0"

// BobbinCommand is a [Command] for the [Binary].
func BobbinCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := Command(t, Binary(t), args...)
	cmd.Env = append(cmd.Environ(), noExitDelay)
	return cmd
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "bobbin")
	args := []string{"build", "-buildvcs=false", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	args = append(args, "github.com/bobbin-cluster/bobbin/cmd/bobbin")
	if out, err := kept(context.Background(), "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building bobbin: %w\n%s", err, out)
	}
	return path, os.Chmod(binaryDir, 0o755)
})
