package pb

import (
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// epochShift is where the epoch starts in a container's number.
const epochShift = 40

// Map converts each element of a list.
func Map[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// Millis is a time as Hadoop writes it: Unix milliseconds, and 0 for none.
func Millis(t time.Time) *int64 {
	if t.IsZero() {
		return new(int64(0))
	}
	return new(t.UnixMilli())
}

// Time is the inverse of Millis.
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func FromApplicationID(id yarn.ApplicationID) *ApplicationID {
	return &ApplicationID{Id: &id.Sequence, ClusterTimestamp: &id.ClusterTimestamp}
}

func (m *ApplicationID) Yarn() yarn.ApplicationID {
	return yarn.ApplicationID{ClusterTimestamp: m.GetClusterTimestamp(), Sequence: m.GetId()}
}

func FromAttemptID(id yarn.AttemptID) *AttemptID {
	return &AttemptID{ApplicationId: FromApplicationID(id.Application), AttemptId: new(id.Number)}
}

func (m *AttemptID) Yarn() yarn.AttemptID {
	return yarn.AttemptID{Application: m.GetApplicationId().Yarn(), Number: m.GetAttemptId()}
}

func FromContainerID(id yarn.ContainerID) *ContainerID {
	return &ContainerID{AppAttemptId: FromAttemptID(id.Attempt), Id: new(containerNumber(id))}
}

func containerNumber(id yarn.ContainerID) int64 { return int64(id.Epoch)<<epochShift | id.Sequence }

func splitContainerNumber(number int64) (epoch int32, sequence int64) {
	return int32(number >> epochShift), number & (1<<epochShift - 1)
}

func (m *ContainerID) Yarn() yarn.ContainerID {
	epoch, sequence := splitContainerNumber(m.GetId())
	return yarn.ContainerID{Attempt: m.GetAppAttemptId().Yarn(), Epoch: epoch, Sequence: sequence}
}

func FromNodeID(id yarn.NodeID) *NodeID { return &NodeID{Host: &id.Host, Port: &id.Port} }

func (m *NodeID) Yarn() yarn.NodeID { return yarn.NodeID{Host: m.GetHost(), Port: m.GetPort()} }

func FromPriority(priority int32) *Priority { return &Priority{Priority: &priority} }

func (m *Priority) Yarn() int32 { return m.GetPriority() }

// FromToken gives nil for the zero token.
func FromToken(t yarn.Token) *Token {
	if t.IsZero() {
		return nil
	}
	// A nil password would count as a missing required field.
	return &Token{Identifier: t.Identifier, Password: append([]byte{}, t.Password...), Kind: &t.Kind, Service: &t.Service}
}

func (m *Token) Yarn() yarn.Token {
	return yarn.Token{Identifier: m.GetIdentifier(), Password: m.GetPassword(), Kind: m.GetKind(), Service: m.GetService()}
}

// enumTable pairs an enum's values with the yarn strings that are their names without the prefix.
type enumTable[Y ~string, E ~int32] struct {
	wire map[Y]E
	yarn map[E]Y
}

func newEnumTable[Y ~string, E ~int32](prefix string, numbers map[string]int32) enumTable[Y, E] {
	table := enumTable[Y, E]{map[Y]E{}, map[E]Y{}}
	for name, number := range numbers {
		value := Y(strings.TrimPrefix(name, prefix))
		table.wire[value], table.yarn[E(number)] = E(number), value
	}
	return table
}

// from leaves the field unset for a value that the wire does not have.
func (t enumTable[Y, E]) from(value Y) *E {
	if number, ok := t.wire[value]; ok {
		return &number
	}
	return nil
}

var (
	applicationStates = newEnumTable[yarn.ApplicationState, ApplicationState]("APPLICATION_STATE_", ApplicationState_value)
	attemptStates     = newEnumTable[yarn.AttemptState, AttemptState]("ATTEMPT_STATE_", AttemptState_value)
	containerStates   = newEnumTable[yarn.ContainerState, ContainerState]("CONTAINER_STATE_", ContainerState_value)
	nodeStates        = newEnumTable[yarn.NodeState, NodeState]("NODE_STATE_", NodeState_value)
	finalStatuses     = newEnumTable[yarn.FinalStatus, FinalStatus]("FINAL_STATUS_", FinalStatus_value)
	signals           = newEnumTable[yarn.Signal, Signal]("SIGNAL_", Signal_value)
	resourceTypes     = newEnumTable[yarn.ResourceType, ResourceType]("RESOURCE_TYPE_", ResourceType_value)
	visibilities      = newEnumTable[yarn.Visibility, Visibility]("VISIBILITY_", Visibility_value)
)

func FromApplicationState(s yarn.ApplicationState) *ApplicationState {
	return applicationStates.from(s)
}
func FromAttemptState(s yarn.AttemptState) *AttemptState       { return attemptStates.from(s) }
func FromContainerState(s yarn.ContainerState) *ContainerState { return containerStates.from(s) }
func FromNodeState(s yarn.NodeState) *NodeState                { return nodeStates.from(s) }
func FromFinalStatus(s yarn.FinalStatus) *FinalStatus          { return finalStatuses.from(s) }

func (s ApplicationState) Yarn() yarn.ApplicationState { return applicationStates.yarn[s] }
func (s AttemptState) Yarn() yarn.AttemptState         { return attemptStates.yarn[s] }
func (s ContainerState) Yarn() yarn.ContainerState     { return containerStates.yarn[s] }
func (s NodeState) Yarn() yarn.NodeState               { return nodeStates.yarn[s] }
func (s FinalStatus) Yarn() yarn.FinalStatus           { return finalStatuses.yarn[s] }

func FromSignal(s yarn.Signal) *Signal { return signals.from(s) }
func (s Signal) Yarn() yarn.Signal     { return signals.yarn[s] }
