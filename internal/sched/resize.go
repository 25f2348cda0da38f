package sched

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Growth is a wish to make a grant larger where it is. Growths are served in turn, ahead of new containers.
type Growth struct {
	Grant *Grant
	To    yarn.Resources
	// Container is the owner's name for the grant.
	Container yarn.ContainerID

	queued, wanted bool
}

// Resize changes a grant's size at once, whether or not it fits.
func (s *Scheduler) Resize(grant *Grant, to yarn.Resources) {
	s.account(*grant, to.Minus(grant.Size))
	grant.Size = to
}

// Grow starts to wait for room, or goes on waiting with a new To.
func (s *Scheduler) Grow(growth *Growth) {
	if !growth.queued {
		s.growths = append(s.growths, growth)
	}
	growth.queued, growth.wanted, s.askedAnew = true, true, true
}

// Abandon stops waiting for room.
func (g *Growth) Abandon() { g.wanted = false }

// ScheduleGrowths hands each growth that fits to grow, which must Resize it and must not call Grow. Call it before each Schedule.
func (s *Scheduler) ScheduleGrowths(grow func(*Growth)) {
	if !s.Due() || s.paused {
		return
	}
	s.growths = slices.DeleteFunc(s.growths, func(growth *Growth) bool {
		if _, refused := s.refuseGrowth(growth); growth.wanted && !refused {
			growth.wanted = false
			grow(growth)
		}
		growth.queued = growth.wanted
		return !growth.queued
	})
}

func (s *Scheduler) refuseGrowth(growth *Growth) (Refusal, bool) {
	node, more := growth.Grant.Node, growth.To.Minus(growth.Grant.Size)
	refusal := Refusal{Rule: NoRoom, Ask: growth.Grant.Ask, Count: 1, Need: more, Limit: node.free(), Node: node.ID}
	if node.silent || !node.offered {
		refusal.Rule = NodeSilent
		return refusal, true
	}
	return refusal, !s.fits(more, node.free())
}

// WhyNotGrown says why a growth still waits, if it does.
func (s *Scheduler) WhyNotGrown(growth *Growth) (Refusal, bool) {
	if !growth.wanted {
		return Refusal{}, false
	}
	return s.refuseGrowth(growth)
}
