package cluster

import (
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A container's size changes here first, with a new version, and on its node once that has the new token.
// The ApplicationMaster brings it for an increase, which is undone if it never does. For a decrease, each
// heartbeat that shows the old size is answered with it, and the room stays taken until one shows the new.

// ResizeRequest asks for another size for a container.
type ResizeRequest struct {
	ID yarn.ContainerID
	// Version must be the container's present one.
	Version  int32
	Size     yarn.Resources
	Increase bool
}

// Resized tells an ApplicationMaster of a container's new size.
type Resized struct {
	Grant
	Increased bool
}

// Resize tells a node of a container's new size.
type Resize struct {
	Grant
	User string
}

// ResizeRefusal turns down one ResizeRequest.
type ResizeRefusal struct {
	ResizeRequest
	Reason ResizeReason
	// CurrentVersion is -1 for a container that is not known.
	CurrentVersion int32
}

// ResizeReason is in Hadoop's words, which ApplicationMasters compare.
type ResizeReason string

const (
	unknownContainer ResizeReason = "INVALID_CONTAINER_ID"
	wrongVersion     ResizeReason = "INCORRECT_CONTAINER_VERSION_ERROR"
	askedTwice       ResizeReason = "UPDATE_OUTSTANDING_ERROR"
	outOfRange       ResizeReason = "RESOURCE_OUTSIDE_ALLOWED_RANGE"
)

type resizing struct {
	growth sched.Growth
	// growthAsked is growth.To before rounding.
	growthAsked yarn.Resources
	// onNode is the size that the node last listed, and excess the room that is held because that is above the grant.
	onNode, excess yarn.Resources
	unapplied      timers.Timer
	// untold means that the ApplicationMaster has yet to hear of the last change.
	untold, increased bool
}

// footprint is the room that a container takes on its node.
func (k *container) footprint() yarn.Resources {
	if k.resizing == nil {
		return k.grant.Size
	}
	return k.grant.Size.Plus(k.resizing.excess)
}

func (c *Cluster) takeResizes(app *application, requests []ResizeRequest, maximum yarn.Resources) (refusals []ResizeRefusal) {
	if len(requests) == 0 {
		return nil
	}
	// Each request is judged against the versions as they were before the call.
	taken := map[*container]int32{}
	for _, request := range requests {
		k := app.container(request.ID)
		if k == nil || k.delivered.IsZero() {
			refusals = append(refusals, ResizeRefusal{request, unknownContainer, -1})
			continue
		}
		version, twice := taken[k]
		if !twice {
			version = k.version
		}
		size := c.scheduler.Round(request.Size, maximum)
		inRange := (yarn.Resources{}).FitsIn(request.Size) && request.Size.FitsIn(maximum)
		if request.Increase {
			inRange = inRange && k.grant.Size.FitsIn(size) && size.FitsIn(k.node.capacity)
		} else {
			inRange = inRange && size.FitsIn(k.grant.Size)
		}
		switch {
		case request.Version != version:
			refusals = append(refusals, ResizeRefusal{request, wrongVersion, version})
		case twice:
			refusals = append(refusals, ResizeRefusal{request, askedTwice, version})
		case !inRange:
			refusals = append(refusals, ResizeRefusal{request, outOfRange, version})
		case request.Increase:
			taken[k] = version
			r := c.startResizing(k)
			r.growth.To, r.growthAsked = size, request.Size
			c.scheduler.Grow(&r.growth)
		default:
			taken[k] = version
			c.startResizing(k).growth.Abandon()
			k.asked = request.Size
			c.resize(k, size, false)
		}
	}
	return refusals
}

func (c *Cluster) startResizing(k *container) *resizing {
	if k.resizing == nil {
		k.resizing = &resizing{growth: sched.Growth{Grant: k.grant}, onNode: k.grant.Size}
		k.resizing.unapplied.Fire = func() {
			k.asked = yarn.Resources{}
			k.resizing.growth.Abandon()
			c.resize(k, k.grant.Size.Min(k.resizing.onNode), false)
		}
	}
	return k.resizing
}

func (c *Cluster) stopResizing(k *container) {
	if r := k.resizing; r != nil {
		r.growth.Abandon()
		c.timers.Stop(&r.unapplied)
		c.scheduler.Occupy(&k.node.Node, yarn.Resources{}.Minus(r.excess))
	}
}

func (c *Cluster) grow(growth *sched.Growth) {
	k := c.container(growth.Grant.Container)
	k.asked = k.resizing.growthAsked
	c.resize(k, growth.To, true)
}

func (c *Cluster) resize(k *container, size yarn.Resources, increased bool) {
	r := k.resizing
	c.setSize(k, size)
	c.holdExcess(k)
	k.version++
	r.untold, r.increased = true, increased
	if s := k.app.attempt.session; s != nil {
		s.resized = append(s.resized, k)
	}
	c.awaitIncrease(k)
}

// awaitIncrease starts the time within which the node must list the size granted, unless it has.
func (c *Cluster) awaitIncrease(k *container) {
	if r := k.resizing; k.grant.Size.FitsIn(r.onNode) {
		c.timers.Stop(&r.unapplied)
	} else {
		c.timers.Set(&r.unapplied, c.now.Add(c.config.GrantExpiry))
	}
}

func (c *Cluster) setSize(k *container, size yarn.Resources) {
	k.app.meter.stop(k.grant.Size, k.sized, c.now)
	k.app.meter.start(size, c.now)
	k.sized = c.now
	c.scheduler.Resize(k.grant, size)
}

func (c *Cluster) holdExcess(k *container) {
	r := k.resizing
	excess := r.onNode.Minus(k.grant.Size).Max(yarn.Resources{})
	c.scheduler.Occupy(&k.node.Node, excess.Minus(r.excess))
	r.excess = excess
}

func (c *Cluster) tellResized(k *container) Resized {
	k.resizing.untold = false
	c.awaitIncrease(k)
	return Resized{c.describeResized(k), k.resizing.increased}
}

func (c *Cluster) describeResized(k *container) Grant {
	grant := c.describe(k)
	grant.Expires = c.now.Add(c.config.GrantExpiry)
	return grant
}

// takeSize notes the size that a node lists, and reports whether to send it the one granted.
func (c *Cluster) takeSize(k *container, listed yarn.Resources) bool {
	r := k.resizing
	if r == nil || listed.MemoryMiB <= 0 {
		return false
	}
	r.onNode = listed.Min(maxNodeCapacity)
	c.holdExcess(k)
	// The node may have only now taken a decrease that an increase has since overtaken.
	if k.grant.Size.FitsIn(listed) || !r.unapplied.IsSet() {
		c.awaitIncrease(k)
	}
	return !listed.FitsIn(k.grant.Size) || c.config.AutoUpdate && listed != k.grant.Size
}
