package rm

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestOnlyALiveAttemptsOwnTokenIsAccepted(t *testing.T) {
	f := newFixture(t)
	attempt, amrm, _ := f.unmanagedAM()
	refusal := func(amrm yarn.Token) string {
		_, err := protocol.Allocate.Call(t.Context(), f.dialAsAM(amrm), &pb.AllocateRequest{})
		if err == nil {
			return "none"
		}
		return protocol.Exception(err).Class
	}
	key := f.keys.amrm.current()
	for name, test := range map[string]struct {
		token yarn.Token
		want  string
	}{
		"genuine":         {amrm, "none"},
		"absent":          {yarn.Token{}, ipc.AccessControlException},
		"forged":          {token.AMRM{Attempt: attempt}.Sign(token.NewKey(key.ID)), ipc.SaslException},
		"unknown key":     {token.AMRM{Attempt: attempt}.Sign(token.NewKey(key.ID + 1)), ipc.InvalidToken},
		"another attempt": {token.AMRM{Attempt: yarn.AttemptID{Application: attempt.Application, Number: 2}}.Sign(key), ipc.InvalidToken},
	} {
		if got := refusal(test.token); got != test.want {
			t.Errorf("%s: refused with %s, want %s", name, got, test.want)
		}
	}
	f.end(attempt.Application)
	if got := refusal(amrm); got != ipc.InvalidToken {
		t.Errorf("after the end: refused with %s", got)
	}
}

func TestOnlyTheSubmitterIsGivenAnUnmanagedToken(t *testing.T) {
	f := newFixture(t)
	request := &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(f.run(yarn.Submission{Unmanaged: true}))}
	if call(t, protocol.GetApplication, f.dialAs("bob"), request).GetApplicationReport().GetAmRmToken() != nil {
		t.Error("bob was given alice's token")
	}
}

// Each half of a roll is reached by a restart with one of the two waits made short, so that nothing races a clock.
func TestKeysRoll(t *testing.T) {
	f := newFixture(t)
	first := f.join(someNode)
	_, oldToken, _ := f.unmanagedAM()
	for _, r := range f.keyrings() {
		aged := archive.Keys{Ring: r.ring(), NewestMade: time.Now().Add(-r.interval)}
		must(t, store.Commit(f.state, archive.SaveKeys(r.kind, aged)))
	}
	allRings := func(holds func(token.Ring) bool) func() bool {
		return func() bool {
			return holds(f.keys.amrm.ring()) && holds(f.keys.nm.ring()) && holds(f.keys.container.ring())
		}
	}

	f.restart()
	stock.Await(t, "the next keys to be made", allRings(func(r token.Ring) bool { return !r.Next.IsZero() }))
	f.join(someNode)
	beat := func(id int32, container, nm *pb.MasterKey) *pb.HeartbeatResponse {
		return call(t, protocol.Heartbeat, f.tracker, &pb.HeartbeatRequest{
			NodeStatus: &pb.NodeStatus{NodeId: pb.FromNodeID(someNode), ResponseId: &id}, LastKnownContainerTokenMasterKey: container, LastKnownNmTokenMasterKey: nm,
		})
	}
	next := beat(0, first.GetContainerTokenMasterKey(), first.GetNmTokenMasterKey())
	if next.GetContainerTokenMasterKey() == nil || next.GetNmTokenMasterKey() == nil {
		t.Fatal("the node was not given the next keys")
	}
	if again := beat(1, next.GetContainerTokenMasterKey(), next.GetNmTokenMasterKey()); again.GetContainerTokenMasterKey() != nil || again.GetNmTokenMasterKey() != nil {
		t.Error("the node was given keys that it has")
	}
	am := f.dialAsAM(oldToken)
	call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})
	reply := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()})
	if old := (token.Key{Secret: first.GetContainerTokenMasterKey().GetBytes()}); !old.Signed(reply.GetAllocatedContainers()[0].Yarn().Token) {
		t.Error("the next key signs before every node can have it")
	}
	newToken := reply.GetAmRmToken().Yarn()
	if call(t, protocol.Allocate, f.dialAsAM(newToken), &pb.AllocateRequest{ResponseId: reply.ResponseId}).GetAmRmToken() != nil {
		t.Error("the new token was replaced too")
	}

	f.stop()
	usual := f.settings
	f.settings.AMExpiry, f.settings.NodeExpiry = time.Millisecond, time.Millisecond
	f.start()
	stock.Await(t, "the next keys to be current", allRings(func(r token.Ring) bool { return r.Next.IsZero() }))
	f.stop()
	f.settings = usual
	f.start()

	if got := f.join(someNode).GetContainerTokenMasterKey(); got.GetKeyId() != next.GetContainerTokenMasterKey().GetKeyId() {
		t.Errorf("a node is given the key %d", got.GetKeyId())
	}
	attempt, _, _ := f.unmanagedAM()
	claim, err := token.ParseAMRM(oldToken.Identifier)
	must(t, err)
	_, err = protocol.Allocate.Call(t.Context(), f.dialAsAM(token.AMRM{Attempt: attempt}.Sign(token.NewKey(claim.KeyID))), &pb.AllocateRequest{})
	wantRefusal(t, err, yarn.ErrInvalidToken, "its key is not in use")

	for _, secret := range [][]byte{first.GetNmTokenMasterKey().GetBytes(), next.GetContainerTokenMasterKey().GetBytes(), oldToken.Password, newToken.Password} {
		for _, form := range []string{fmt.Sprintf("%x", secret), fmt.Sprintf("%d", secret), base64.StdEncoding.EncodeToString(secret)} {
			if strings.Contains(f.logs.String(), form) {
				t.Errorf("a secret is in the log:\n%s", f.logs.String())
			}
		}
	}
}
