package rm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/access"
	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/internal/web/rest"
)

const (
	// maxTurnedAway bounds the callers that a standby remembers.
	maxTurnedAway = 200_000
	// complaintPause separates the log's lines about one spell of trouble, whose cause may change.
	complaintPause = 5 * time.Second
)

// A standby sends every caller on, with one exception.
//
// Nodes and ApplicationMasters end their work if no ResourceManager answers for long. So while etcd cannot
// elect one, the last leader gives their heartbeats empty answers. It first turns each away once, so that
// the caller tries the others: it may be the only one that has lost etcd. The next leader has them all
// register again, with whatever they said meanwhile. An empty answer leaves the response id as it was,
// or a caller's next call could pass for the receipt of a leader's reply that it never had.
type standby struct {
	id        string
	version   string
	log       *slog.Logger
	heartbeat time.Duration
	policy    *access.Policy
	kerberos  bool

	mu sync.Mutex
	// leader is its name, if there is one, and trouble why none can be elected here.
	leader  string
	trouble error
	// complaint is the trouble as it was last logged.
	complaint  string
	complained time.Time
	// last is what remains of this one's term, until another is seen to lead.
	last       *lastTerm
	turnedAway map[any]bool
}

type lastTerm struct {
	amrmKeys token.Ring
	nodes    int32
}

// newStandby takes the RM that has just closed, or nil.
func newStandby(options Options, closed *RM) *standby {
	s := &standby{id: options.Settings.HAID, version: options.Version, log: options.Logger, heartbeat: options.Settings.HeartbeatInterval, turnedAway: map[any]bool{}}
	s.policy, s.kerberos = access.New(options.Settings.Access, options.Settings.Security, options.Logger), options.Settings.Security.Kerberos()
	if closed != nil {
		s.last = &lastTerm{amrmKeys: closed.keys.amrm.ring()}
		closed.step(func(core *cluster.Cluster) { s.last.nodes = int32(core.NodeCount()) })
	}
	return s
}

// note takes the outcome of a look at etcd.
func (s *standby) note(leader string, trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case trouble != nil && (s.trouble == nil || trouble.Error() != s.complaint && time.Since(s.complained) > complaintPause):
		s.complaint, s.complained = trouble.Error(), time.Now()
		s.log.Error("cannot take part in the election; trying again", "error", trouble)
	case leader != "" && leader != s.leader:
		s.log.Info("another ResourceManager is active", "leader", leader)
		s.last = nil
	}
	s.leader, s.trouble = leader, trouble
}

func (s *standby) health() web.Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	health := web.Health{State: web.Standby, ID: s.id, Leader: webAddressOf(s.leader)}
	if s.trouble != nil {
		health.Problems = []string{fmt.Sprintf("The ResourceManager cannot take over: %v.", s.trouble)}
	} else if s.leader == "" && s.last == nil {
		health.Problems = []string{"The ResourceManager has yet to find a leader in etcd, or to become one."}
	}
	return health
}

func (s *standby) service() service {
	offered := service{
		clients: func(*ipc.Server) {},
		masters: func(server *ipc.Server) { protocol.Allocate.Handle(server, s.allocate) },
		nodes:   func(server *ipc.Server) { protocol.Heartbeat.Handle(server, s.answerNode) },
		admins: func(server *ipc.Server) {
			handleAvailability(server, s.health, func(ipc.Caller, *pb.TransitionRequest) error { return nil })
		},
		authenticate: s.authenticate,
		authorize:    s.authorize,
		gate: func(_ context.Context, called, method string) error {
			if called == protocol.Availability || method == protocol.Allocate.Name || method == protocol.Heartbeat.Name {
				return nil
			}
			return s.refusal()
		},
		web: web.Backend{
			Health: s.health, ActFor: actFor(s.policy), IsAdmin: s.policy.IsAdmin, StandbyRoutes: map[string]http.Handler{rest.InfoPath: rest.Standby(s.version)},
			Metrics: metrics.NewMeters("rm").Handler(s.version, func(scrape *metrics.Scrape) { scrapeHealth(scrape, s.health()) }),
		},
	}
	if s.kerberos {
		// It has no tokens' keys, and a client that is told so tries the next.
		offered.delegated = func([]byte) ([]byte, string, any, error) { return nil, "", nil, s.refusal() }
	}
	return offered
}

// authorize sends on a node or a master that it would refuse. Its rules may be older than the active one's,
// and a caller stays with whichever gives it any other answer.
func (s *standby) authorize(ctx context.Context, caller ipc.Caller, called, method string) error {
	err := s.policy.Authorize(ctx, caller, called, method)
	if err != nil && called != protocol.Availability {
		return s.refusal()
	}
	return err
}

func (s *standby) refusal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.trouble != nil:
		return notActive(s.id, s.trouble)
	case s.leader != "":
		return notActive(s.id, fmt.Errorf("%s is the leader", s.leader))
	}
	return notActive(s.id, errors.New("an election is under way"))
}

// reason marks an empty answer, so that Bobbin's own callers say it all again to an active ResourceManager.
func (s *standby) reason() *string {
	refusal, _ := errors.AsType[*ipc.Error](s.refusal())
	return &refusal.Message
}

// caretaking is nil unless heartbeats are to be answered.
func (s *standby) caretaking() *lastTerm {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble == nil {
		return nil
	}
	return s.last
}

// hasTriedOthers is true at every second call of a caller.
func (s *standby) hasTriedOthers(caller any) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turnedAway[caller] {
		delete(s.turnedAway, caller)
		return true
	}
	if len(s.turnedAway) == maxTurnedAway {
		clear(s.turnedAway)
	}
	s.turnedAway[caller] = true
	return false
}

func (s *standby) authenticate(identifier []byte) (password []byte, user string, identity any, err error) {
	claim, err := token.ParseAMRM(identifier)
	if last := s.caretaking(); err == nil && last != nil {
		if key, known := last.amrmKeys.Find(claim.KeyID); known {
			return key.Password(identifier), claim.Attempt.String(), claim, nil
		}
	}
	return nil, "", nil, s.refusal()
}

func (s *standby) allocate(_ context.Context, caller ipc.Caller, request *pb.AllocateRequest) (*pb.AllocateResponse, error) {
	last := s.caretaking()
	if last == nil || !s.hasTriedOthers(claimOf(caller).Attempt) {
		return nil, s.refusal()
	}
	return &pb.AllocateResponse{ResponseId: new(request.GetResponseId()), NumClusterNodes: &last.nodes, StandbyReason: s.reason()}, nil
}

func (s *standby) answerNode(ctx context.Context, caller ipc.Caller, request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
	status := request.GetNodeStatus()
	node := status.GetNodeId().Yarn()
	if s.caretaking() == nil || s.policy.CheckNode(ctx, caller, node) != nil || !s.hasTriedOthers(fmt.Sprintf("%.300s", node)) {
		return nil, s.refusal()
	}
	return &pb.HeartbeatResponse{
		NodeAction:            pb.NodeAction_NODE_ACTION_NORMAL.Enum(),
		ResponseId:            new(status.GetResponseId()),
		NextHeartBeatInterval: new(s.heartbeat.Milliseconds()),
		StandbyReason:         s.reason(),
	}, nil
}
