// Package sim plays nodes and ApplicationMasters against any ResourceManager, over Hadoop's wire.
// Nothing runs: a container is an entry in its node's table until someone ends it.
//
// The caller owns time. Each Heartbeat method makes one exchange with the ResourceManager, so a test
// can go in rounds and a load generator at any rate. Different nodes and applications may be driven
// at once, but each by one goroutine at a time. Only what the ResourceManager takes part in is on the
// wire: it launches an ApplicationMaster by calling the node, while an ApplicationMaster starts its
// own containers in memory.
//
// Nothing is retried, and neither a restart of the ResourceManager nor a roll of its key for
// ApplicationMasters is survived. After an error, that node or application is of no more use.
package sim

import (
	"errors"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Addresses are a ResourceManager's ports, each as host:port.
type Addresses struct {
	Clients, Masters, Nodes string
}

// A Cluster is the simulated nodes and applications of one ResourceManager.
type Cluster struct {
	rm      Addresses
	server  *ipc.Server // answers for every node
	serving sync.WaitGroup

	mu      sync.RWMutex
	nodes   map[yarn.NodeID]*Node
	apps    map[yarn.ApplicationID]*App // those that have not finished
	clients map[string]*ipc.Client      // of the client port, by user
	// trackers are the nodes' connections. See Crowd for the others.
	trackers    []*ipc.Client
	maxTrackers int
	crowdPort   int
}

// New returns a cluster with no nodes. It must be closed.
func New(rm Addresses) *Cluster {
	c := &Cluster{
		rm:      rm,
		nodes:   map[yarn.NodeID]*Node{},
		apps:    map[yarn.ApplicationID]*App{},
		clients: map[string]*ipc.Client{},

		maxTrackers: math.MaxInt,
	}
	c.server = ipc.NewServer(ipc.ServerConfig{Authenticate: c.authenticate, Logger: slog.New(slog.DiscardHandler)})
	protocol.StartContainers.Handle(c.server, c.startContainers)
	protocol.StopContainers.Handle(c.server, c.stopContainers)
	return c
}

// Crowd spares file descriptors, and comes before the first node. Nodes take turns to be given one of so many
// connections, and share a listener. That listens on every interface, so it is for a private network namespace.
func (c *Cluster) Crowd(connections int) (err error) {
	c.maxTrackers = connections
	c.crowdPort, err = c.listen(netip.IPv4Unspecified())
	return err
}

func (c *Cluster) listen(host netip.Addr) (port int, err error) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
	if err != nil {
		return 0, err
	}
	c.serving.Go(func() { _ = c.server.Serve(listener) }) // it fails only if someone else closes the listener
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Client returns user's connection to the client port. The cluster closes it.
func (c *Cluster) Client(user string) *ipc.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[user] == nil {
		c.clients[user] = ipc.NewClient(ipc.ClientConfig{Address: c.rm.Clients, Protocol: protocol.Client, User: user})
	}
	return c.clients[user]
}

// Close drops every connection without a word to the ResourceManager. No other call may be in progress.
func (c *Cluster) Close() error {
	errs := []error{c.server.Close()}
	c.serving.Wait()
	for _, tracker := range c.trackers {
		errs = append(errs, tracker.Close())
	}
	for _, a := range c.apps {
		errs = append(errs, a.endAttempt())
	}
	for _, client := range c.clients {
		errs = append(errs, client.Close())
	}
	return errors.Join(errs...)
}

func (c *Cluster) node(id yarn.NodeID) *Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.nodes[id]
}

func (c *Cluster) app(id yarn.ApplicationID) *App {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.apps[id]
}
