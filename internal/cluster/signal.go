package cluster

import "github.com/bobbin-cluster/bobbin/yarn"

// maxSignals bounds those that wait for one node's next heartbeat.
const maxSignals = 1000

// Signal is an order to signal a container.
type Signal struct {
	ID     yarn.ContainerID
	Signal yarn.Signal
}

// Signal passes an order on in the next heartbeat of the container's node.
func (c *Cluster) Signal(signal Signal) error {
	k := c.container(signal.ID)
	if k == nil {
		return yarn.ErrRefused.Withf("Trying to signal an absent container %s", signal.ID)
	}
	n := k.node
	if !n.registered() || len(n.orders.Signals)+len(n.sent.Signals) >= maxSignals {
		return yarn.ErrRefused.Withf("Node %s is not taking signals: it is away, or has %d waiting.", n.ID, maxSignals)
	}
	n.orders.Signals = append(n.orders.Signals, signal)
	return nil
}
