package rm

import (
	"context"
	"log/slog"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/rm/renewal"
	"github.com/bobbin-cluster/bobbin/yarn"
)

type forgetting struct {
	renewal.Store
	forgotten atomic.Bool
}

// Settle holds up any fetch.
func (f *forgetting) Settle(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (f *forgetting) Forget(yarn.ApplicationID) { f.forgotten.Store(true) }

func TestHeartbeatsCarryFetchedTokensAndKeepThemAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const linger = 10 * time.Minute
		id, store := yarn.ApplicationID{ClusterTimestamp: 1, Sequence: 1}, &forgetting{}
		rm := &RM{ctx: t.Context(), settings: config.ResourceManager{HeartbeatInterval: time.Second}}
		keeper := renewal.New(renewal.Options{Settings: config.Renewal{Linger: linger, FetchFrom: make([]url.URL, 1)}, Store: store, Logger: slog.New(slog.DiscardHandler), Version: 7})
		keeper.Restore(renewal.Record{ID: id, Fetched: []yarn.Token{{Identifier: []byte{1}}}})
		rm.delegation.keeper = keeper
		var launch cluster.Launch
		launch.ID.Attempt.Application, launch.Node = id, yarn.NodeID{Host: "a", Port: 1}
		beat := func(version int64, alive ...*pb.ApplicationID) *pb.HeartbeatResponse {
			response := &pb.HeartbeatResponse{}
			rm.exchangeTokens(launch.Node, &pb.HeartbeatRequest{TokenSequenceNo: &version, NodeStatus: &pb.NodeStatus{KeepAliveApplications: alive}}, response)
			return response
		}
		launchWaits := func() time.Duration {
			began := time.Now()
			rm.awaitFetchedTokens(launch, began.Add(launchPatience), func() bool { return true })
			return time.Since(began)
		}

		first := beat(0)
		if waited := launchWaits(); len(first.GetSystemCredentialsForApps()) != 1 || waited != launchPatience {
			t.Errorf("a new node gets %v, and a launch there waits for %v", first, waited)
		}
		if rm.awaitFetchedTokens(launch, time.Now().Add(launchPatience), func() bool { return false }) {
			t.Error("a launch that is no longer wanted goes ahead")
		}
		rm.exchangeTokens(launch.Node, nil, &pb.HeartbeatResponse{})
		if waited := launchWaits(); waited != 0 {
			t.Errorf("a node that never says which it has was sent them, yet a launch waits for %v", waited)
		}
		if second := beat(first.GetTokenSequenceNo()); len(second.GetSystemCredentialsForApps()) != 0 || launchWaits() != 0 {
			t.Errorf("one that has them gets %v, or a launch waits", second)
		}

		rm.endTokens(cluster.Effects{Applications: []cluster.Application{{Report: yarn.ApplicationReport{ID: id}, Over: true}}})
		go keeper.Run(t.Context())
		for range 3 {
			time.Sleep(linger - time.Second)
			beat(0, pb.FromApplicationID(id))
		}
		if store.forgotten.Load() {
			t.Error("the tokens went while a node needed them")
		}
		if time.Sleep(linger + time.Second); !store.forgotten.Load() || len(beat(0).GetSystemCredentialsForApps()) > 0 {
			t.Error("the tokens stay")
		}
	})
}
