package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

func openHDFS(settings config.FileSystems, user User, on url.URL) (driver, error) {
	service, err := settings.HDFS(on)
	if err != nil {
		return nil, err
	}
	if user.Name == "" {
		return nil, errors.New("no user is named")
	}
	id, err := newIdentity(settings, service, user)
	if err != nil {
		return nil, err
	}
	web := newWebHDFS(id, webTransport(settings, service))
	if on.Scheme != "hdfs" {
		return web, nil
	}
	return &hdfs{service: service, id: id, dialer: dialer{stall: settings.Stall}, web: web}, nil
}

func webTransport(settings config.FileSystems, service config.HDFS) http.RoundTripper {
	base := dialer{stall: settings.Stall, guarded: true}.transport()
	switch {
	case service.WebTLS && settings.TrustFault != "":
		base.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return nil, refuse(ErrSettings, "%s", settings.TrustFault) // only now, as most calls never come this way
		}
	case service.WebTLS && settings.Trust.Path != "":
		return settings.Trust.Trusting(base)
	}
	return base
}

// lastActive has the index of the NameNode that last answered, by the first web address of its service. It outlives
// each System, so that a NameNode which hangs costs a process one wait. Only the site's own services have entries.
// WebHDFS follows what RPC has found, because an observer refuses our RPCs but answers WebHDFS from stale state.
var lastActive sync.Map

// onActive is the function of that name, with the user's proof.
func (id *identity) onActive(ctx context.Context, nameNodes []string, call func(address string, shown proof) error) error {
	return id.show(ctx, func(shown proof) error {
		return onActive(ctx, id.service, nameNodes, func(address string) error { return call(address, shown) })
	})
}

// onActive makes a call at each of a service's RPC or web addresses in turn, until one answers it as the active one does.
func onActive(ctx context.Context, service config.HDFS, nameNodes []string, call func(address string) error) error {
	if len(nameNodes) == 1 {
		err := call(nameNodes[0])
		if isUnknownHost(err) {
			return fmt.Errorf("it is no name service in hdfs-site.xml (dfs.ha.namenodes.*), and no host: %w", err)
		}
		if err != nil && !isRefusal(err) {
			err = fmt.Errorf("the NameNode %s: %w", nameNodes[0], err)
		}
		return err
	}
	hint, _ := lastActive.Load(service.Web[0])
	first, _ := hint.(int)
	var reasons []string
	var dead error
	for i := range nameNodes {
		i = (first + i) % len(nameNodes)
		err := call(nameNodes[i])
		if errors.Is(err, ErrTokenDead) { // an observer may not have heard of it yet
			dead = err
			continue
		}
		if err == nil || isRefusal(err) {
			lastActive.Store(service.Web[0], i)
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		reasons = append(reasons, fmt.Sprintf("the NameNode %s: %v", nameNodes[i], err))
	}
	return cmp.Or(dead, errors.New(strings.Join(reasons, "; ")))
}
