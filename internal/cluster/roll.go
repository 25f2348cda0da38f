package cluster

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A roll is a node's containers, in the order of their ids. A map of so few would take ten times the room.
type roll []*container

// shortRoll is searched faster from end to end, as the processor can then fetch many containers at once.
const shortRoll = 32

func (r roll) search(id yarn.ContainerID) (at int, found bool) {
	if len(r) <= shortRoll {
		for at, k := range r {
			if k.id.Sequence == id.Sequence && k.id == id {
				return at, true
			}
		}
	}
	return slices.BinarySearchFunc(r, id, func(k *container, id yarn.ContainerID) int { return k.id.Compare(id) })
}

// find returns nil for one that is not there.
func (r roll) find(id yarn.ContainerID) *container {
	if at, found := r.search(id); found {
		return r[at]
	}
	return nil
}

func (r *roll) add(k *container) {
	at, _ := r.search(k.id)
	*r = slices.Insert(*r, at, k)
}

func (r *roll) remove(k *container) {
	if at, found := r.search(k.id); found {
		*r = slices.Delete(*r, at, at+1)
	}
}
