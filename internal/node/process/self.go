package process

import (
	"context"
	"os"
	"os/exec"

	"github.com/bobbin-cluster/bobbin/internal/node/process/parent"
)

const (
	// This path works even after the binary has been replaced or deleted.
	ownBinary = "/proc/self/exe"
	// A binary built with the race detector otherwise sleeps a second as it exits.
	noExitDelay = "GORACE=atexit_sleep_ms=0"
)

// Self returns a command that runs the node's own binary, in which [HasRole]
// then reports the role. It inherits nothing from the node's environment.
func Self(ctx context.Context, role string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, ownBinary)
	cmd.Args = []string{role}
	cmd.Env = []string{parent.RoleVariable + "=" + role, noExitDelay}
	cmd.Dir = "/"
	return cmd
}

// HasRole reports whether this process was started by [Self] with the role.
func HasRole(role string) bool { return os.Getenv(parent.RoleVariable) == role }
