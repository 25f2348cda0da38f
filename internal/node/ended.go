package node

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// rememberFor is how long the ids of forgotten containers and finished
// applications are kept at least. It is the life of a stock container token.
const rememberFor = 10 * time.Minute

// An endedContainer has its record on disk, and almost nothing in memory.
type endedContainer struct {
	reported bool               // a heartbeat has delivered its end
	forget   bool               // the RM has no more interest in it
	unsaved  *records.Container // set only if the store was failing when it ended
}

// read returns an ended container's record. With an error it returns one that
// says so, as the RM must hear of the end all the same.
func (n *Node) read(id yarn.ContainerID, ended endedContainer) (*records.Container, error) {
	if ended.unsaved != nil {
		return ended.unsaved, nil
	}
	record := &records.Container{}
	value, err := n.db.Get(containerKeys + id.String())
	if err == nil {
		err = proto.Unmarshal(value, record)
	}
	if err != nil {
		return &records.Container{
			Grant: &pb.ContainerTokenIdentifier{ContainerId: pb.FromContainerID(id)},
			End:   newEnding(exitLost, "Container lost: the node cannot read how it ended: "+err.Error()),
		}, err
	}
	return record, nil
}

// statusOf describes a container. end is nil for a live one, which is RUNNING
// from its admission, as in Hadoop.
func statusOf(grant *pb.ContainerTokenIdentifier, end *records.Ending) yarn.ContainerStatus {
	status := yarn.ContainerStatus{
		ID:         grant.GetContainerId().Yarn(),
		State:      yarn.ContainerRunning,
		Size:       grant.GetResource().Yarn(),
		ExitStatus: yarn.ExitInvalid,
	}
	if end != nil {
		status.State, status.ExitStatus, status.Diagnostics = yarn.ContainerComplete, yarn.ExitStatus(end.ExitStatus), end.Diagnostics
	}
	return status
}

// forgetSettled drops the ended containers that the RM has heard of and no
// longer needs, keeping only that their tokens are spent.
func (n *Node) forgetSettled() {
	settled := map[yarn.ContainerID]endedContainer{}
	n.mu.Lock()
	for id, ended := range n.ended {
		if ended.reported && (ended.forget || n.applications[id.Attempt.Application] == nil) {
			settled[id] = ended
		}
	}
	n.mu.Unlock()
	for id, ended := range settled {
		record, _ := n.read(id, ended)
		until := max(record.Grant.GetExpiryTimeStamp(), time.Now().Add(rememberFor).UnixMilli())
		n.mu.Lock()
		delete(n.ended, id)
		n.spent[id] = until
		n.journal.Append(store.Delete(containerKeys+id.String()), put(spentKeys+id.String(), &records.Spent{UntilMillis: until}))
		n.mu.Unlock()
	}
}

// knownLocked reports whether a container has been started here.
func (n *Node) knownLocked(id yarn.ContainerID) bool {
	_, ended := n.ended[id]
	return ended || n.live[id] != nil || n.spent[id] != 0
}
