package process

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// An identity names one process for ever, which a pid alone does not.
type identity struct {
	boot    string
	pid     int
	started uint64 // clock ticks after boot
}

// BootID returns a text that changes whenever the machine restarts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func identify(pid int) (identity, error) {
	boot, err := BootID()
	if err != nil {
		return identity{}, err
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return identity{}, err
	}
	stat, err := proc.Stat()
	return identity{boot, pid, stat.Starttime}, err
}

func gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}
