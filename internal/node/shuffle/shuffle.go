// Package shuffle is what the node's auxiliary services share. Each serves the files that an
// application's containers have left, until that application ends.
//
// The node keeps and recovers all that a service must remember, so a service holds only caches, such as its [Opener].
package shuffle

import (
	"context"
	"net"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Service speaks one framework's protocol.
type Service interface {
	// Secret reads what a launch context holds for the service. An error refuses the container.
	Secret(serviceData []byte) ([]byte, error)
	// Metadata is what ApplicationMasters and containers are told of a service on this port.
	Metadata(port int) []byte
	// Serve answers on one connection until its peer, a fault or the context ends that. The caller closes it.
	Serve(context.Context, *net.TCPConn)
}

// Applications finds one that is unfinished, and has started a container with data for the service.
type Applications func(yarn.ApplicationID) (Application, bool)

// An Application is as one service sees it.
type Application struct {
	ID     yarn.ApplicationID
	Secret []byte // the latest
	Files  Files
	Notes  Notes
	// Life ends when the application does.
	Life context.Context
}

// Notes are small values that a service keeps for an application. They outlast a restart, and go with the application.
type Notes interface {
	// Put returns once the note is durable.
	Put(ctx context.Context, name string, value []byte) error
	// Get returns nil if there is no such note.
	Get(name string) ([]byte, error)
}
