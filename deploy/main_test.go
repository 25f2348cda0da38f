// Package deploy tests the systemd units, the alerts, the package and the ways to install.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cli"
)

// TestMain lets this binary be installed as bobbin, since the VM has no other.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "bobbin" {
		os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
	}
	m.Run()
}

func sh(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
