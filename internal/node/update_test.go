package node

import (
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (r *rig) resizeToken(id yarn.ContainerID, version int32, memoryMiB int64) token.Container {
	grant := r.grant()
	grant.ID, grant.Version, grant.Resources.MemoryMiB = id, version, memoryMiB
	return grant
}

func (r *rig) tryResize(am *ipc.Client, signed yarn.Token) refusal {
	reply, err := protocol.UpdateContainers.Call(r.Context(), am, &pb.UpdateContainersRequest{UpdateContainerToken: []*pb.Token{pb.FromToken(signed)}})
	return refusal{err, protocol.FirstFailure(reply.GetFailedRequests())}
}

func (r *rig) memoryOf(id yarn.ContainerID) int64 {
	status, refused := r.status(r.am(), id)
	must(r, refused.err())
	return status.Size.MemoryMiB
}

func TestOnlyANewerGenuineTokenResizes(t *testing.T) {
	r := newRig(t).startNode()
	id, am := r.idle(""), r.am()
	resize := func(edit func(*token.Container)) refusal {
		grant := r.resizeToken(id, 2, 4096)
		edit(&grant)
		return r.tryResize(am, r.sign(grant))
	}
	must(t, r.tryResize(am, r.sign(r.resizeToken(id, 1, 2048))).err())

	key, _ := r.keys()
	stranger := attempt
	stranger.Application.Sequence++
	r.mustBe(r.tryResize(am, r.resizeToken(id, 2, 4096).Sign(token.NewKey(key.ID), "")).call, "$InvalidToken", "Invalid container token")
	r.mustBe(r.tryResize(r.amOf(stranger), r.sign(r.resizeToken(id, 2, 4096))).container, ".YarnException", "non-application container")
	r.mustBe(resize(func(c *token.Container) { c.Version = 1 }).container, ".YarnException", "<= Current version [1]")
	r.mustBe(resize(func(c *token.Container) { c.Expires = time.Now().Add(-time.Second) }).container, ".YarnException", "expired")
	r.mustBe(resize(func(c *token.Container) { c.RMIdentifier-- }).container, ".InvalidContainerException", "previous RM")
	r.mustBe(resize(func(c *token.Container) { c.ID.Sequence += 100 }).container, ".YarnException", "not handled by this NodeManager")
	if got := r.memoryOf(id); got != 2048 {
		t.Errorf("the container has %d MiB", got)
	}

	r.awaitRM("the increase", func(rm *fakeRM) bool {
		return slices.ContainsFunc(rm.heartbeats, func(h *pb.HeartbeatRequest) bool {
			increased := h.GetNodeStatus().GetIncreasedContainers()
			return len(increased) == 1 && increased[0].Yarn().Size.MemoryMiB == 2048
		})
	})
}

func TestADecreaseComesByHeartbeatAndSurvivesAKill(t *testing.T) {
	r := newRig(t).lively()
	kill := r.startDaemon()
	id := r.idle("")
	decrease := yarn.Container{ID: id, Token: r.sign(r.resizeToken(id, 1, 512))}
	r.order(&pb.HeartbeatResponse{ContainersToUpdate: []*pb.Container{pb.FromContainer(decrease)}})
	r.await("the decrease", func() bool { return r.memoryOf(id) == 512 })
	// A stop is answered once all before it is saved.
	must(t, r.tryStop(r.am(), r.idle("")).err())

	kill()
	r.startNode()
	if got := r.memoryOf(id); got != 512 {
		t.Errorf("the container has %d MiB", got)
	}
}
