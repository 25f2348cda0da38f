package stock

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// The kernel's version is not pinned, because Debian withdraws each one soon after the next.
const kernelPackage = "linux-image-cloud-amd64"

var linuxKernel = bundle{"kernel", kernelPackage, []string{"qemu-system-x86_64", "apt-get"}, downloadKernel}

// Kernel returns the path of Debian's cloud kernel for amd64, or skips the test.
func Kernel(t testing.TB) string {
	t.Helper()
	return filepath.Join(linuxKernel.need(t), "vmlinuz")
}

// downloadKernel takes one file out of the package, and installs nothing.
func downloadKernel(run func(...string) error, scratch, out string) error {
	depends, _ := exec.Command("apt-cache", "depends", kernelPackage).Output() // a failure matches nothing
	image := regexp.MustCompile(`linux-image-(\d\S+)`).FindStringSubmatch(string(depends))
	if image == nil {
		return fmt.Errorf("%w: apt does not list %s", errUnavailable, kernelPackage)
	}
	file := "./boot/vmlinuz-" + image[1]
	const script = `apt-get download -qq -o APT::Sandbox::User=root "$1" && dpkg-deb --fsys-tarfile ./*.deb | tar -x "$2"`
	if err := run("sh", "-c", script, "sh", image[0], file); err != nil {
		return err
	}
	if err := os.Mkdir(out, 0o755); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, file), filepath.Join(out, "vmlinuz"))
}
