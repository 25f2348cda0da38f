package localize

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// CheckReach names the first directory that keeps user from entering one of dirs.
// It tries as that user, so access control lists count.
func (w *Workers) CheckReach(ctx context.Context, user *syscall.Credential, dirs []string) error {
	var paths []string
	for _, dir := range dirs {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return err
		}
		paths = append(paths, resolved, dir)
	}
	_, err := w.run(ctx, user, job{Reach: paths}, nil)
	return err
}

func reach(dirs ...string) error {
	for _, dir := range dirs {
		if parent := filepath.Dir(dir); parent != dir {
			if err := reach(parent); err != nil {
				return err
			}
		}
		if err := unix.Access(dir, unix.X_OK); err != nil {
			return fmt.Errorf("uid %d cannot enter %s: %w", unix.Getuid(), dir, err)
		}
	}
	return nil
}
