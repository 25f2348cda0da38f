package pb

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The long lists of the two busiest replies are written directly, and ride as a message's unknown fields.
// So they show once it has been encoded and read again, and not in its getters.

// AllocateBulk is the lists of an AllocateResponse that have an element for each container.
type AllocateBulk struct{ w fields.Writer }

// NewAllocateBulk has room for what is usual.
func NewAllocateBulk(granted, completed int) AllocateBulk {
	return AllocateBulk{make(fields.Writer, 0, 448*granted+48*completed)}
}

// Granted adds to allocated_containers.
func (b *AllocateBulk) Granted(c yarn.Container) { b.w = writeContainer(b.w, 3, c) }

// Completed adds to completed_container_statuses.
func (b *AllocateBulk) Completed(s yarn.ContainerStatus) { b.w = writeContainerStatus(b.w, 4, s) }

// NodeToken adds to nm_tokens.
func (b *AllocateBulk) NodeToken(node yarn.NodeID, t yarn.Token) {
	b.w = writeNodeToken(b.w, 9, node, t)
}

// AddTo is for one response, once.
func (b *AllocateBulk) AddTo(m *AllocateResponse) { m.unknownFields = b.w }

// AddContainersToForget adds to containers_to_be_removed_from_nm.
func (m *HeartbeatResponse) AddContainersToForget(ids []yarn.ContainerID) {
	w := slices.Grow(fields.Writer(m.unknownFields), 32*len(ids))
	for _, id := range ids {
		w = WriteContainerID(w, 9, id)
	}
	m.unknownFields = w
}
