package stock

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

// ReserveAddress returns a port on host that stays free until the test ends. A socket that is bound
// but not listening keeps the kernel from handing the port out, yet lets a server that names it, and
// sets SO_REUSEADDR as Go and Java do, listen there.
func ReserveAddress(t testing.TB, host string) string {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(fd)) })
	must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	must(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: netip.MustParseAddr(host).As4()}))
	bound, err := unix.Getsockname(fd)
	must(t, err)
	return fmt.Sprintf("%s:%d", host, bound.(*unix.SockaddrInet4).Port)
}

func portOf(t testing.TB, address string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(address)
	must(t, err)
	return port
}

// ReserveDaemonAddresses returns the settings that put one of Bobbin's ResourceManagers and one node on reserved ports of loopback.
func ReserveDaemonAddresses(t testing.TB) Settings {
	t.Helper()
	addresses := Settings{}
	for _, key := range append([]string{"yarn.nodemanager.address", "yarn.nodemanager.webapp.address"}, rmAddressKeys...) {
		addresses[key] = ReserveAddress(t, loopback)
	}
	return addresses
}
