package explain

import (
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Wait is how an application that has not ended stands.
// The parts that cost a walk of applications or nodes are left out for its Diagnostics, which every listing makes.
type Wait struct {
	Sizing
	Now        time.Time
	App        yarn.ApplicationID
	User, Type string
	Submitted  time.Time
	Master     MasterFacts
	// Gang is the size of the gang that it still waits for, if any.
	Gang int
	// Tasks counts the containers that it holds besides the ApplicationMaster's, and Waiting all those that it wants.
	Tasks   int
	Waiting int64
	// Asks are the first few kinds, in the order of service.
	Asks  []WaitingAsk
	Fleet Fleet
}

// MasterFacts is how far the latest attempt's ApplicationMaster has got.
type MasterFacts struct {
	State     yarn.AttemptState
	Unmanaged bool
	Container yarn.ContainerID
	Node      yarn.NodeID
	// Listed means that its node has reported the container, and Preparing that the node has yet to start its command.
	Listed, Preparing bool
	// Restored means that it was launched before the ResourceManager restarted.
	Restored bool
	// Since is when this phase began, and Deadline when the attempt fails unless it is heard from.
	Since, Deadline time.Time
}

// WaitingAsk is some like containers, and what holds them back.
type WaitingAsk struct {
	sched.Pending
	// Asked is the size before rounding.
	Asked yarn.Resources
	// Limits has an entry for each of the Refusals.
	Limits []BindingLimit
	// Room is nil unless it was looked at.
	Room *Room
}

// BindingLimit is a refusal, with who is in the way.
type BindingLimit struct {
	sched.Refusal
	// Enough is a value of the Setting that would let the ask through, or zero if none is known.
	Enough float64
	// Holders and Ahead are the first few of HolderCount and AheadCount.
	Holders, Ahead          []Neighbour
	HolderCount, AheadCount int
}

// Neighbour is an application that holds what another waits for, or waits ahead of it.
type Neighbour struct {
	sched.Holder
	Submitted time.Time
	// Tasks and Waiting are as in Wait.
	Tasks   int
	Waiting int64
}

// Room is what the nodes that could take an ask have.
type Room struct {
	// Roomiest are the first few of Nodes, and Largest has the most memory of all.
	Roomiest []NodeFacts
	Largest  NodeFacts
	Nodes    int
	// Leaving is held by containers that have ended here, until their nodes have stopped them.
	Leaving yarn.Resources
	// By memory alone, the nodes would hold FitRounded such containers if they were empty, or FitAsked if sizes were not rounded.
	FitRounded, FitAsked int64
	// MoreAsAsked is how many more would fit now, had neither these nor the like ones that the application holds been rounded.
	MoreAsAsked int64
}

// NodeFacts is how a node stands.
type NodeFacts struct {
	yarn.NodeReport
	Spare yarn.Resources
	// Physical is what its host has. It is zero if the node did not say.
	Physical yarn.Resources
	// From is the address that it registered from, if that is another host's while its id names the loopback.
	From   string
	Silent bool
	// Since is when its state last changed, and Why the reason that it left or was refused.
	Since time.Time
	Why   string
}

// Fleet is the nodes that are out of use, or at fault.
type Fleet struct {
	// Dial is the address at which nodes must register.
	Dial string
	// Known counts the nodes that have registered since the ResourceManager started, or are awaited. Restarted means that it ran before.
	Known     int
	Restarted bool
	// Labelled means that the cluster has labels.
	Labelled bool

	Unhealthy, Lost, Left, Refused, Misnamed, Overstated SomeNodes
}

// SomeNodes is the first few of Count nodes.
type SomeNodes struct {
	First []NodeFacts
	Count int
}

// Demand is the most that an application has asked for. It outlives the application.
type Demand struct {
	// Containers of Each size, on average, waited at once, while all the nodes had Cluster.
	Containers    int64
	Each, Cluster yarn.Resources
	// UncountedVCores is the most that it asked for in one container, if that is over 1 and vcores were not counted.
	UncountedVCores int32
}
