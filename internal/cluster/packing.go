package cluster

import (
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Placement is a live container as its node holds it.
type Placement struct {
	ID      yarn.ContainerID
	Size    yarn.Resources
	Created time.Time
	IsAM    bool
	// Name, User and Queue are its application's.
	Name, User, Queue string
}

// Placements lists a node's containers in the order of their ids. Strays are left out.
func (c *Cluster) Placements(id yarn.NodeID) (placements []Placement) {
	if n := c.nodes[id]; n != nil {
		for _, k := range n.containers {
			placements = append(placements, Placement{
				ID: k.id, Size: k.grant.Size, Created: k.created, IsAM: k.id == k.app.attempt.AMContainer,
				Name: k.app.Name, User: k.app.User, Queue: k.app.Queue,
			})
		}
	}
	return placements
}
