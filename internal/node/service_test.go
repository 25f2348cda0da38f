package node

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// mustBe checks the exception as a Java client would see it.
func (r *rig) mustBe(err error, class, phrase string) {
	r.Helper()
	exception, ok := errors.AsType[*ipc.Error](err)
	if !ok || !strings.HasSuffix(exception.Class, class) || !strings.Contains(exception.Message, phrase) {
		r.Errorf("got %v (%v), want %s with %q", err, exception, class, phrase)
	}
}

func TestBadContainerTokens(t *testing.T) {
	r := newRig(t).startNode()
	am, launch := r.am(), bash("true")
	start := func(edit func(*token.Container)) refusal {
		grant := r.grant()
		edit(&grant)
		return r.tryStart(am, r.sign(grant), launch)
	}
	r.mustBe(start(func(c *token.Container) { c.Node = "elsewhere:1" }).call, "$InvalidToken", "not valid for current Node manager")
	r.mustBe(start(func(c *token.Container) { c.Expires = time.Now().Add(-time.Second) }).container, ".YarnException", "This token is expired")
	r.mustBe(start(func(c *token.Container) { c.RMIdentifier-- }).container, ".InvalidContainerException", "previous RM")
	r.mustBe(start(func(c *token.Container) { c.ID.Attempt.Application.Sequence++ }).container, ".YarnException", "was used for starting container")
	r.mustBe(start(func(c *token.Container) { c.Opportunistic = true }).container, "NotEnabledException", "Opportunistic")
	for _, name := range []string{"", "..", "../x", "a/b", "a,b", "$(id)", "-rf", "a\n", strings.Repeat("a", 256)} {
		r.mustBe(start(func(c *token.Container) { c.User = name }).container, ".YarnException", "user name")
	}

	key, _ := r.keys()
	grant := r.grant()
	r.mustBe(r.tryStart(am, grant.Sign(token.NewKey(key.ID), ""), launch).call, "$InvalidToken", "Invalid container token")
	r.mustBe(r.tryStart(am, grant.Sign(token.Key{ID: 99}, ""), launch).call, "$InvalidToken", "illegally generated")
	r.mustBe(r.tryStart(am, yarn.Token{}, launch).call, ".YarnException", "Invalid ContainerToken")
	larger := grant
	larger.Resources.MemoryMiB *= 2
	edited := r.sign(larger)
	edited.Password = r.sign(grant).Password
	r.mustBe(r.tryStart(am, edited, launch).call, "$InvalidToken", "Invalid container token")

	must(t, r.tryStart(am, r.sign(grant), launch).err())
	r.mustEnd(grant.ID, 0)
	r.with(func(rm *fakeRM) {
		if len(rm.ends) != 1 {
			t.Errorf("refused containers ran: %v", rm.ends)
		}
	})
}

func TestUsualUserNamesPass(t *testing.T) {
	for _, name := range []string{"ann", "dr.who", "_svc-etl", "1000", "ann@EXAMPLE.COM", "host$", "zoë"} {
		must(t, checkUserName(name))
	}
}

func TestBadNMTokens(t *testing.T) {
	r := newRig(t).startNode()
	id := r.idle("")
	_, key := r.keys()
	nm := token.NM{Attempt: attempt, Node: r.id}
	r.mustBe(r.tryStop(r.dial(nm, token.NewKey(key.ID)), id).call, "SaslException", "")
	r.mustBe(r.tryStop(r.dial(nm, token.NewKey(99)), id).call, "$InvalidToken", "generated illegally")
	nm.Node.Port++
	r.mustBe(r.tryStop(r.dial(nm, key), id).call, "$InvalidToken", "not valid for current node manager")

	stranger := attempt
	stranger.Application.Sequence++
	r.mustBe(r.tryStop(r.amOf(stranger), id).container, ".YarnException", "attempted to stop non-application container")
	_, refused := r.status(r.amOf(stranger), id)
	r.mustBe(refused.container, ".YarnException", "attempted to get status for non-application container")

	// A later attempt takes over the containers of an earlier one.
	status, refused := r.status(r.amOf(yarn.AttemptID{Application: app, Number: 2}), id)
	if want := (yarn.ContainerStatus{ID: id, State: yarn.ContainerRunning, Size: size, ExitStatus: yarn.ExitInvalid}); status != want {
		t.Errorf("got %+v, %v", status, refused.err())
	}
	r.mustBe(r.tryStop(r.am(), r.grant().ID).container, ".YarnException", "is not handled by this NodeManager")
}

func TestATokenWorksOnce(t *testing.T) {
	r := newRig(t).lively().startNode()
	grant := r.grant()
	again := func() {
		t.Helper()
		grant.Node = r.id.String()
		r.mustBe(r.tryStart(r.am(), r.sign(grant), bash("true")).container, ".YarnException", "Attempt to relaunch the same container")
	}
	must(t, r.tryStart(r.am(), r.sign(grant), bash("sleep 300")).err())
	again()
	must(t, r.tryStop(r.am(), grant.ID).err())
	r.mustEnd(grant.ID, yarn.ExitKilledByAM)
	again()

	r.order(&pb.HeartbeatResponse{ContainersToBeRemovedFromNm: ids(grant.ID)})
	_, refused := r.status(r.am(), grant.ID)
	r.mustBe(refused.container, ".YarnException", "was recently stopped")
	must(t, r.tryStop(r.am(), grant.ID).err())
	again()

	must(t, r.node.Close())
	r.startNode()
	r.node.expire(grant.Expires.UnixMilli())
	again()
	r.node.expire(grant.Expires.UnixMilli() + 1)
	r.mustBe(r.tryStop(r.am(), grant.ID).container, ".YarnException", "is not handled")
}

func TestKeyRolls(t *testing.T) {
	r := newRig(t).lively().startNode()
	firstContainerKey, firstNMKey := r.keys()
	roll := func() {
		r.with(func(rm *fakeRM) {
			rm.containerKey, rm.nmKey = token.NewKey(rm.containerKey.ID+1), token.NewKey(rm.nmKey.ID+1)
		})
		r.order(nil)
	}
	oldAM := func(number int32) *ipc.Client {
		return r.dial(token.NM{Attempt: yarn.AttemptID{Application: app, Number: number}, Node: r.id}, firstNMKey)
	}

	roll()
	grant := r.grant()
	must(t, r.tryStart(oldAM(1), grant.Sign(firstContainerKey, ""), bash("sleep 300")).err())
	connected := oldAM(2)
	_, refused := r.status(connected, grant.ID)
	must(t, refused.err())

	roll()
	r.mustBe(r.tryStart(r.am(), r.grant().Sign(firstContainerKey, ""), bash("true")).call, "$InvalidToken", "illegally generated")
	r.mustBe(r.tryStart(connected, r.sign(r.grant()), bash("true")).call, "$InvalidToken", "Older NMToken")
	r.mustBe(r.tryStop(oldAM(2), grant.ID).call, "$InvalidToken", "generated illegally")
	must(t, r.tryStop(oldAM(1), grant.ID).err())

	r.order(cleanUpOf(app))
	r.mustBe(r.tryStop(oldAM(1), grant.ID).call, "$InvalidToken", "generated illegally")
}

func TestWhatIsUnsupportedIsRefusedByName(t *testing.T) {
	r := newRig(t).startNode()
	am := r.am()
	start := func(launch *pb.LaunchContext) refusal { return r.tryStart(am, r.sign(r.grant()), launch) }
	r.mustBe(start(&pb.LaunchContext{ServiceData: map[string][]byte{"spark_shuffle": nil}}).container,
		".InvalidAuxServiceException", "The auxService:spark_shuffle does not exist")
	r.mustBe(start(&pb.LaunchContext{Environment: map[string]string{runtimeVariable: "docker"}}).container, "NotEnabledException", `"docker"`)
	r.mustBe(start(&pb.LaunchContext{ContainerRetryContext: &pb.RetryContext{RetryPolicy: pb.RetryPolicy_RETRY_POLICY_ON_ALL_ERRORS.Enum()}}).container,
		"NotEnabledException", "retry policy")
	r.mustBe(start(&pb.LaunchContext{LocalResources: map[string]*pb.LocalResource{"x": {}}}).container, ".YarnException", "Null resource URL")
	r.mustBe(start(&pb.LaunchContext{Command: []string{strings.Repeat(" ", protocol.MaxLaunchBytes)}}).container, ".YarnException", "larger than 16 MiB")
	r.mustBe(start(&pb.LaunchContext{Tokens: []byte("junk")}).call, ".YarnException", "cannot be read")
	r.mustBe(am.Call(t.Context(), "reInitializeContainer", &pb.Empty{}, &pb.Empty{}), ".RpcNoSuchMethodException", "reInitializeContainer")
}

func TestOneRefusalSparesTheRestOfTheCall(t *testing.T) {
	r := newRig(t).startNode()
	grants := []token.Container{r.grant(), r.grant(), r.grant()}
	grants[1].RMIdentifier++
	reply, err := protocol.StartContainers.Call(t.Context(), r.am(), &pb.StartContainersRequest{
		StartContainerRequest: pb.Map(grants, func(grant token.Container) *pb.ContainerStart {
			return &pb.ContainerStart{ContainerToken: pb.FromToken(r.sign(grant)), ContainerLaunchContext: bash("true")}
		}),
	})
	must(t, err)
	if len(reply.SucceededRequests) != 2 || len(reply.FailedRequests) != 1 || reply.FailedRequests[0].ContainerId.Yarn() != grants[1].ID {
		t.Errorf("got %v", reply)
	}
	r.mustEnd(grants[0].ID, 0)
	r.mustEnd(grants[2].ID, 0)
}
