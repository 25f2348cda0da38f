package yarn

// ApplicationState says how far an application has got. Whether it succeeded is its FinalStatus.
type ApplicationState string

// The states of an application.
const (
	ApplicationNew       ApplicationState = "NEW"
	ApplicationNewSaving ApplicationState = "NEW_SAVING"
	ApplicationSubmitted ApplicationState = "SUBMITTED"
	ApplicationAccepted  ApplicationState = "ACCEPTED"
	ApplicationRunning   ApplicationState = "RUNNING"
	ApplicationFinished  ApplicationState = "FINISHED"
	ApplicationFailed    ApplicationState = "FAILED"
	ApplicationKilled    ApplicationState = "KILLED"
)

// Ended reports whether the state is one that never changes again.
func (s ApplicationState) Ended() bool {
	return s == ApplicationFinished || s == ApplicationFailed || s == ApplicationKilled
}

// FinalStatus is the outcome that an ApplicationMaster declares when it
// unregisters, or that the ResourceManager declares in its absence.
type FinalStatus string

// The outcomes of an application.
const (
	FinalUndefined FinalStatus = "UNDEFINED"
	FinalSucceeded FinalStatus = "SUCCEEDED"
	FinalFailed    FinalStatus = "FAILED"
	FinalKilled    FinalStatus = "KILLED"
	FinalEnded     FinalStatus = "ENDED"
)

// AttemptState says how far an attempt has got.
type AttemptState string

// The states of an attempt.
const (
	AttemptNew             AttemptState = "NEW"
	AttemptSubmitted       AttemptState = "SUBMITTED"
	AttemptScheduled       AttemptState = "SCHEDULED"
	AttemptAllocatedSaving AttemptState = "ALLOCATED_SAVING"
	AttemptAllocated       AttemptState = "ALLOCATED"
	AttemptLaunched        AttemptState = "LAUNCHED"
	AttemptRunning         AttemptState = "RUNNING"
	AttemptFinishing       AttemptState = "FINISHING"
	AttemptFinished        AttemptState = "FINISHED"
	AttemptFailed          AttemptState = "FAILED"
	AttemptKilled          AttemptState = "KILLED"
)

// ContainerState says how far a container has got.
type ContainerState string

// The states of a container.
const (
	ContainerNew      ContainerState = "NEW"
	ContainerRunning  ContainerState = "RUNNING"
	ContainerComplete ContainerState = "COMPLETE"
)

// NodeState is a node's standing with the ResourceManager.
type NodeState string

// The states of a node.
const (
	NodeNew             NodeState = "NEW"
	NodeRunning         NodeState = "RUNNING"
	NodeUnhealthy       NodeState = "UNHEALTHY"
	NodeDecommissioning NodeState = "DECOMMISSIONING"
	NodeDecommissioned  NodeState = "DECOMMISSIONED"
	NodeLost            NodeState = "LOST"
	NodeRebooted        NodeState = "REBOOTED"
	NodeShutdown        NodeState = "SHUTDOWN"
)
