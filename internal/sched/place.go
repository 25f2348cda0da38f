package sched

import "github.com/bobbin-cluster/bobbin/yarn"

// Rule names a reason for which an ask waits.
type Rule uint8

// The rules, in the order in which they are checked.
const (
	// Paused: the owner has stopped granting.
	Paused Rule = iota + 1
	// NoNodes: no node is usable.
	NoNodes
	// AMShare: ApplicationMasters hold Held, and may hold Limit.
	AMShare
	// LargerThanAnyNode: Need exceeds every node's capacity. Limit is the most that any has.
	LargerThanAnyNode
	// NoRoom: no node has Need free. Node is the roomiest, and has Limit free.
	NoRoom
	// NodeSilent: Node has room, but is not answering, and neither is any other that has.
	NodeSilent
	// Blacklisted: Node has room, but the application keeps off it and off every other that has.
	Blacklisted
	// StrictLocality: Node has room, but the ask allows neither it nor any other that has.
	StrictLocality
)

// Refusal is why an ask waits, with the numbers that decided it.
type Refusal struct {
	Rule  Rule
	Ask   AskKey
	Count int32
	// Need is the size of one container, after rounding.
	Need        yarn.Resources
	Limit, Held yarn.Resources
	Node        yarn.NodeID
}

// Refusals says why each of an application's asks waits, in the order of service.
func (s *Scheduler) Refusals(app *App) []Refusal {
	var refusals []Refusal
	for _, ask := range app.inOrder() {
		if ask.anywhere.count == 0 {
			continue
		}
		if node, refusal := s.place(app, ask); node == nil {
			if refusal.Rule == NoRoom {
				refusal = s.blameSilence(ask.size, refusal)
			}
			refusal.Ask, refusal.Count, refusal.Need = ask.key, ask.anywhere.count, ask.size
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}

// place finds the node for one container of an ask, or says why there is none.
// It takes the roomiest that the ask names, and otherwise the roomiest, which spreads the load.
func (s *Scheduler) place(app *App, k *ask) (*Node, Refusal) {
	if s.paused {
		return nil, Refusal{Rule: Paused}
	}
	if s.NodeCount() == 0 {
		return nil, Refusal{Rule: NoNodes}
	}
	if k.isAM && s.amUsed.MemoryMiB > 0 {
		if limit := s.amLimit(); !s.fits(s.amUsed.Plus(k.size), limit) {
			return nil, Refusal{Rule: AMShare, Limit: limit, Held: s.amUsed}
		}
	}

	memory := k.size.MemoryMiB
	hasRoom := func(node *Node) bool { return !node.silent && s.fits(k.size, node.free()) }
	roomy := s.nodes.roomiest(memory, hasRoom)
	if roomy == nil {
		return nil, s.refuseForRoom(k.size)
	}

	blacklist := s.blacklistFor(app, k)
	open := func(node *Node) bool { return hasRoom(node) && !blacklist[node.ID.Host] && !blacklist[node.Rack] }
	opened := s.nodes.roomiest(memory, open)
	if opened == nil {
		return nil, Refusal{Rule: Blacklisted, Node: roomy.ID}
	}

	if node := s.namedHost(k, open); node != nil {
		return node, Refusal{}
	}
	if k.allowsAnyOf(s.nodes.racks) {
		if node := s.nodes.roomiest(memory, func(node *Node) bool { return open(node) && k.allowsRack(node.Rack) }); node != nil {
			return node, Refusal{}
		}
	}
	return nil, Refusal{Rule: StrictLocality, Node: opened.ID}
}

func (s *Scheduler) refuseForRoom(size yarn.Resources) Refusal {
	for shape := range s.nodes.shapes {
		if s.fits(size, shape) {
			roomiest := s.nodes.byRoom[0]
			return Refusal{Rule: NoRoom, Limit: roomiest.free(), Node: roomiest.ID}
		}
	}
	return Refusal{Rule: LargerThanAnyNode, Limit: s.nodes.largest()}
}

// blameSilence looks at every node, so it is left until someone asks why.
func (s *Scheduler) blameSilence(size yarn.Resources, otherwise Refusal) Refusal {
	for _, node := range s.nodes.byRoom {
		if node.silent && s.fits(size, node.free()) {
			return Refusal{Rule: NodeSilent, Node: node.ID}
		}
	}
	return otherwise
}

func (s *Scheduler) blacklistFor(app *App, k *ask) map[string]bool {
	if !k.isAM {
		return app.blacklist
	}
	if float64(len(app.amAvoids)) < s.config.AMAvoidShare*float64(len(s.nodes.byHost)) {
		return app.amAvoids
	}
	return nil
}

func (s *Scheduler) namedHost(k *ask, open func(*Node) bool) (best *Node) {
	for place := range k.places {
		for _, node := range s.nodes.byHost[place] {
			if open(node) && node.roomierThan(best) {
				best = node
			}
		}
	}
	return best
}

// allowsRack reports whether a container may go on a host of the rack that the ask does not name.
func (k *ask) allowsRack(rack string) bool {
	if row, named := k.places[rack]; named {
		return !row.strict
	}
	return !k.anywhere.strict
}

// allowsAnyOf spares an ask that only names hosts a search of all the others.
func (k *ask) allowsAnyOf(racks map[string]int) bool {
	for rack := range racks {
		if k.allowsRack(rack) {
			return true
		}
	}
	return false
}
