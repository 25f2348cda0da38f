package safedir

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Claim makes path a real directory with this mode and owner, which for nil is this process's user.
// No other user may be able to replace what is above it.
func Claim(path string, owner *syscall.Credential, mode fs.FileMode) error {
	uid, gid := os.Geteuid(), -1
	if owner != nil {
		uid, gid = int(owner.Uid), int(owner.Gid)
	}
	var found syscall.Stat_t
	if syscall.Lstat(path, &found) == nil && int(found.Mode) == syscall.S_IFDIR|int(mode) && int(found.Uid) == uid && (owner == nil || int(found.Gid) == gid) {
		return nil
	}
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Chown(uid, gid), dir.Chmod(mode), dir.Close())
}
