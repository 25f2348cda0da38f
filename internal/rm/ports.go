package rm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/owner"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

// maxMembers bounds the connections of nodes, and those of ApplicationMasters. Each keeps one open.
const maxMembers = 128 << 10

// Addresses are where a ResourceManager listens, as host:port.
type Addresses struct {
	Client, Scheduler, Tracker, Admin, Web string
	// PublicWeb is Web as others reach it.
	PublicWeb string
}

// ports stay bound while one service follows another. Callers that come in between wait in the backlog.
type ports struct {
	settings  config.ResourceManager
	log       *slog.Logger
	tickets   *kerberos.Acceptor // nil without Kerberos
	webKeys   *httpd.Keys
	addresses Addresses
	// listeners are in the order of the Addresses.
	listeners []net.Listener
}

func bind(settings config.ResourceManager, log *slog.Logger) (*ports, error) {
	tickets, err := settings.Security.Acceptor()
	if err != nil {
		return nil, fmt.Errorf("yarn.resourcemanager.keytab: %w", err)
	}
	webKeys, err := httpd.LoadKeys(settings.Web, log)
	if err != nil {
		return nil, err
	}
	if trust := settings.Web.Trust; trust.Path != "" { // for reading nodes' logs
		if err := trust.CheckTrust(); err != nil {
			return nil, err
		}
	}
	p := &ports{settings: settings, log: log, tickets: tickets, webKeys: webKeys}
	s := &p.settings
	for _, address := range []*config.Address{&s.ClientAddress, &s.SchedulerAddress, &s.TrackerAddress, &s.AdminAddress, &s.WebAddress} {
		listener, err := net.Listen("tcp", address.String())
		switch {
		// Clusters that share a machine need not have given each an admin port.
		case address == &s.AdminAddress && s.AdminAnyPort && errors.Is(err, syscall.EADDRINUSE):
			log.Warn("the default admin port is taken, so a free one is used; yarn rmadmin will call whatever has the default until the setting names another",
				"taken", address.String(), "setting", "yarn.resourcemanager.admin.address")
			listener, err = net.Listen("tcp", net.JoinHostPort(address.Host, "0"))
		case address == &s.WebAddress && err != nil:
			listener, err = p.anyWebPort(err)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%w (%s)", err, address.Source()), p.Close())
		}
		p.listeners = append(p.listeners, listener)
	}
	bound := func(i int) string { return p.listeners[i].Addr().String() }
	p.addresses = Addresses{bound(0), bound(1), bound(2), bound(3), bound(4), p.publicWeb(p.listeners[4].Addr().(*net.TCPAddr))}
	return p, nil
}

func (p *ports) publicWeb(bound *net.TCPAddr) string {
	if named := p.settings.Web.HTTPS && p.settings.WebHost == "localhost"; bound.IP.IsLoopback() && !named {
		return bound.String()
	}
	return net.JoinHostPort(p.settings.WebHost, strconv.Itoa(bound.Port))
}

// anyWebPort takes any port, and then the host for clients, rather than fail. Sites had this setting
// before Bobbin read it, and `bobbin why` is told where the port is.
func (p *ports) anyWebPort(refusal error) (net.Listener, error) {
	for _, host := range []string{p.settings.WebAddress.Host, p.settings.ClientAddress.Host} {
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, "0")); err == nil {
			if host != p.settings.WebAddress.Host {
				p.settings.WebHost = host
			}
			p.log.Warn("the web address cannot be had, so a free port is used",
				"error", refusal, "address", listener.Addr().String(), "setting", p.settings.Web.AddressSetting())
			return listener, nil
		}
	}
	return nil, refusal
}

func (p *ports) Close() error { return closeAll(p.listeners) }

// A service is what answers on the ports.
type service struct {
	clients, masters, nodes, admins func(*ipc.Server)
	// authenticate is for the port of the masters. delegated is for that of clients, and only with Kerberos.
	authenticate, delegated ipc.Authenticator
	authorize               func(ctx context.Context, caller ipc.Caller, protocol, method string) error
	gate                    func(ctx context.Context, protocol, method string) error
	observe                 func(method string, took time.Duration)
	web                     web.Backend
}

type serving struct {
	servers []io.Closer
	web     *web.Server
	running sync.WaitGroup
}

func (p *ports) serve(offered service) (*serving, error) {
	var listeners []net.Listener
	for _, bound := range p.listeners {
		listener, err := duplicate(bound)
		if err != nil {
			return nil, errors.Join(err, closeAll(listeners))
		}
		if p.settings.Security.OwnerOnly {
			listener = owner.Only(listener, p.log)
		}
		listeners = append(listeners, listener)
	}

	s := &serving{}
	serveRPC := func(listener net.Listener, connections int, authenticate ipc.Authenticator, tickets *kerberos.Acceptor, handle func(*ipc.Server)) {
		server := ipc.NewServer(ipc.ServerConfig{
			Authenticate: authenticate, Kerberos: tickets, Protection: p.settings.Security.Protection, Authorize: offered.authorize,
			Gate: offered.gate, Observe: offered.observe, MaxFrame: p.settings.MaxFrameBytes, MaxConns: connections, Logger: p.log,
		})
		handle(server)
		s.servers = append(s.servers, server)
		s.running.Go(func() {
			if err := server.Serve(listener); err != nil {
				p.log.Error("no longer serving", "address", listener.Addr().String(), "error", err)
			}
		})
	}
	pages := web.New(listeners[4], p.settings.WebNames, p.webKeys, offered.web, p.log)
	s.web, s.servers = pages, append(s.servers, pages)
	s.running.Go(pages.Serve)
	serveRPC(listeners[0], ipc.UsualMaxConns, offered.delegated, p.tickets, offered.clients)
	serveRPC(listeners[1], maxMembers, offered.authenticate, nil, offered.masters)
	serveRPC(listeners[2], maxMembers, nil, p.tickets, offered.nodes)
	serveRPC(listeners[3], ipc.UsualMaxConns, nil, p.tickets, offered.admins)
	return s, nil
}

// duplicate returns a listener on the same socket, which closing it leaves bound.
func duplicate(listener net.Listener) (net.Listener, error) {
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // the listener has a descriptor of its own
	return net.FileListener(file)
}

// Close drops every connection, and waits for the calls under way.
func (s *serving) Close() error {
	defer s.running.Wait()
	return closeAll(s.servers)
}
