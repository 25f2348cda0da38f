package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/turns"
)

const (
	// maxScriptOutput bounds what is kept of each of the rack script's streams.
	maxScriptOutput = 4096
	// maxLocation is the longest host or rack that an ask may name.
	maxLocation = 255
)

// A locator finds a host's addresses and rack. It waits for DNS and scripts, so it is never called in a step.
type locator struct {
	racks           config.Racks
	lookUp          func(ctx context.Context, network, host string) ([]netip.Addr, error)
	resolving, runs turns.Line
}

func newLocator(racks config.Racks) *locator {
	return &locator{racks, net.DefaultResolver.LookupNetIP, turns.NewLine(), turns.NewLine()}
}

// addresses puts IPv4 first, as a JVM does. A host that DNS denies has none; it is an error if DNS cannot say.
func (l *locator) addresses(ctx context.Context, host string) ([]string, error) {
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err == nil {
		return []string{ip.Unmap().String()}, nil
	}
	var ips []netip.Addr
	err = l.resolving.Take(ctx, func(ctx context.Context) (err error) {
		ips, err = l.lookUp(ctx, "ip", host)
		return err
	})
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot find the address of %.255s: %w", host, err)
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = ip.String()
	}
	return addresses, nil
}

// allAddresses stops at the first host of which DNS cannot say.
func (l *locator) allAddresses(ctx context.Context, hosts []string) (map[string][]string, error) {
	var mu sync.Mutex
	all := map[string][]string{}
	lookUps, ctx := errgroup.WithContext(ctx)
	lookUps.SetLimit(turns.AtOnce)
	for _, host := range hosts {
		lookUps.Go(func() error {
			addresses, err := l.addresses(ctx, host)
			mu.Lock()
			defer mu.Unlock()
			all[host] = addresses
			return err
		})
	}
	return all, lookUps.Wait()
}

// rack is empty for the default one.
func (l *locator) rack(ctx context.Context, host string) (rack string, err error) {
	if l.racks.Script == "" && len(l.racks.Table) == 0 {
		return "", nil
	}
	// Hadoop maps the address, or the name of a host that has none.
	addresses, dnsErr := l.addresses(ctx, host)
	if errors.Is(dnsErr, turns.ErrBusy) {
		return "", dnsErr
	}
	aliases := slices.Concat(addresses, []string{strings.ToLower(host)})
	if l.racks.Script != "" {
		err = l.runs.Take(ctx, func(ctx context.Context) (err error) {
			rack, err = runRackScript(ctx, l.racks.Script, aliases[0])
			return err
		})
	}
	for _, alias := range aliases {
		rack = cmp.Or(rack, l.racks.Table[alias])
	}
	if rack == "" {
		return "", errors.Join(err, dnsErr)
	}
	return strings.TrimSuffix(rack, "/"), nil
}

func runRackScript(ctx context.Context, script, host string) (string, error) {
	// The name is the node's own claim, and sites' scripts are seldom careful with their arguments.
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789._:-"
	if len(host) > maxLocation || strings.HasPrefix(host, "-") || strings.Trim(host, plain) != "" {
		return "", fmt.Errorf("%.100q is not a host name", host)
	}
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, script, host)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s %s: %w; its standard error: %.300q", script, host, cmp.Or(context.Cause(ctx), err), stderr)
	}
	words := strings.Fields(string(stdout))
	if len(words) != 1 || !strings.HasPrefix(words[0], "/") || len(words[0]) > maxLocation {
		return "", fmt.Errorf("%s %s printed %.300q, not one rack that starts with /", script, host, stdout)
	}
	return words[0], nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxScriptOutput-len(*h))]...)
	return len(p), nil
}
