package vm

import (
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

const systemd = "/lib/systemd/systemd"

// An Extra is a file or directory of the host's that a test wants in the VM, at Path.
// A program brings its libraries. The VM's programs are in /bin, and /tmp is hidden by a mount.
type Extra struct{ Path, From string }

// RunUnderSystemd is like [Run], but the VM's first process is the host's systemd, and the test is
// one of its services. systemctl and systemd-analyze are there. There is no journal, so the
// output of other services goes to the console, which is shown if the test fails.
func RunUnderSystemd(t *testing.T, extras ...Extra) bool {
	t.Helper()
	if Inside() {
		return true
	}
	kernel := needMachine(t)
	stock.NeedTools(t, systemd, "systemctl", "systemd-analyze")
	im := newImage(t)
	im.install(systemd, systemd)
	im.install("/bin/systemctl", "systemctl")
	im.install("/bin/systemd-analyze", "systemd-analyze")
	if _, err := os.Stat(systemd + "-executor"); err == nil { // since version 255
		im.install("/usr"+systemd+"-executor", systemd+"-executor")
	}
	for _, extra := range extras {
		im.add(extra)
	}
	const units = "/etc/systemd/system/"
	for _, target := range []string{"sysinit", "basic", "multi-user", "network-online", "shutdown"} {
		im.write(units+target+".target", []byte("[Unit]\nDefaultDependencies=no\n"))
	}
	im.write(units+"service.d/console.conf", []byte("[Service]\nStandardOutput=tty\n"))
	im.write(units+"test.service", []byte("[Service]\nExecStart=/bin/sh /vm/test.sh\n"))
	boot(t, kernel, im)
	return false
}
