//go:build linux

package cli

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
)

// checkLogin finds a bad keytab at the start, and logs who the daemon is. It does not call the KDC, which may be away.
func checkLogin(log *slog.Logger, security config.Security, keytab, setting string) error {
	if !security.Kerberos() {
		log.Info("callers are taken at their word", "authentication", "simple", "uid", os.Geteuid())
		return nil
	}
	if err := safedir.CheckSecret(keytab); err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	self, err := security.Login.Principal()
	if err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	log.Info("callers must prove who they are", "authentication", "kerberos", "principal", self.String(), "keytab", keytab, "uid", os.Geteuid())
	return nil
}

// keepDescriptors stops those that the process was started with from passing to its children, who may be other users.
func keepDescriptors() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
