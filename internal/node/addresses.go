package node

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// warnOfAddresses names two mistakes that usually come of a settings file that the node did not find.
func warnOfAddresses(ctx context.Context, log *slog.Logger, settings config.Node) {
	rm, files := settings.TrackerAddresses, "none"
	if len(settings.Files) > 0 {
		files = strings.Join(settings.Files, ", ") + " in " + settings.ConfDir
	}
	log = log.With("resourcemanager", rm.String(), "from", rm.Source(), "settings_files", files)
	switch {
	case settings.DialsDefault():
		log.Warn("no setting names the ResourceManager, so this node looks for it on its own machine; if it is elsewhere, set yarn.resourcemanager.hostname")
	case meansThisMachine(settings.Host) && slices.ContainsFunc(rm, func(a config.Address) bool { return isElsewhere(ctx, a.Host) }):
		log.Warn("this node registers under a loopback name, at which no other machine can reach it; set yarn.nodemanager.hostname", "host", settings.Host)
	}
}

func meansThisMachine(host string) bool {
	first, _, _ := strings.Cut(host, ".")
	return strings.EqualFold(first, "localhost") || net.ParseIP(host).IsLoopback()
}

// isElsewhere takes a host that cannot be looked up for another machine.
func isElsewhere(ctx context.Context, host string) bool {
	if meansThisMachine(host) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	theirs, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	ours, _ := net.InterfaceAddrs()
	return !slices.ContainsFunc(theirs, func(ip net.IP) bool {
		return ip.IsLoopback() || slices.ContainsFunc(ours, func(a net.Addr) bool {
			own, ok := a.(*net.IPNet)
			return ok && own.IP.Equal(ip)
		})
	})
}
