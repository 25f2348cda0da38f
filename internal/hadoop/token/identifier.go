package token

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The kinds of token.
const (
	KindAMRM      = "YARN_AM_RM_TOKEN"
	KindNM        = "NMToken"
	KindContainer = "ContainerToken"
	KindClient    = "YARN_CLIENT_TOKEN"
)

// maxIdentifier is far above real use: a stock ResourceManager adds log patterns and tags.
const maxIdentifier = 64 << 10

// These bytes hold most identifiers and their passwords.
const usualNM, usualContainer = 112, 192

// AMRM lets an ApplicationMaster talk to the ResourceManager.
type AMRM struct {
	Attempt yarn.AttemptID
	KeyID   int32
}

// Sign mints the token, with the key's id. Its service is for the holder to fill in.
func (a AMRM) Sign(key Key) yarn.Token {
	return sign(key, KindAMRM, "", &pb.AMRMTokenIdentifier{AppAttemptId: pb.FromAttemptID(a.Attempt), KeyId: &key.ID})
}

// ParseAMRM reads an identifier. It does not show that the token is genuine.
func ParseAMRM(identifier []byte) (AMRM, error) {
	var m pb.AMRMTokenIdentifier
	if err := parse(KindAMRM, identifier, &m); err != nil {
		return AMRM{}, err
	}
	if m.GetAppAttemptId().GetApplicationId() == nil {
		return AMRM{}, fmt.Errorf("the %s names no attempt", KindAMRM)
	}
	return AMRM{Attempt: m.GetAppAttemptId().Yarn(), KeyID: m.GetKeyId()}, nil
}

// NM lets an attempt talk to one node.
type NM struct {
	Attempt yarn.AttemptID
	Node    yarn.NodeID
	User    string
	KeyID   int32
}

// Sign mints the token, with the key's id. The service is the node's ip:port.
func (n NM) Sign(key Key, service string) yarn.Token {
	w := pb.WriteAttemptID(make(fields.Writer, 0, usualNM), 1, n.Attempt)
	return seal(key, KindNM, service, pb.WriteNodeID(w, 2, n.Node).String(3, n.User).Int(4, int64(key.ID)))
}

// ParseNM reads an identifier. It does not show that the token is genuine.
func ParseNM(identifier []byte) (NM, error) {
	var m pb.NMTokenIdentifier
	if err := parse(KindNM, identifier, &m); err != nil {
		return NM{}, err
	}
	if m.GetAppAttemptId().GetApplicationId() == nil || m.GetNodeId() == nil {
		return NM{}, fmt.Errorf("the %s lacks its attempt or node", KindNM)
	}
	return NM{Attempt: m.GetAppAttemptId().Yarn(), Node: m.GetNodeId().Yarn(), User: m.GetAppSubmitter(), KeyID: m.GetKeyId()}, nil
}

// Container lets its holder start one container, and tells the node what was granted.
type Container struct {
	ID        yarn.ContainerID
	Node      string // the node's id, host:port
	User      string
	Resources yarn.Resources
	// Expires and Created keep whole milliseconds.
	Expires, Created time.Time
	KeyID            int32
	RMIdentifier     int64 // the ResourceManager's start time in milliseconds
	Priority         int32
	IsAM             bool
	Opportunistic    bool
	Version          int32 // rises with each resize
	RequestID        int64
	Label            string // that of the nodes asked for; a node repeats it to a restarted ResourceManager
	// Logs is the submission's choice of the logs to upload, or nil.
	Logs *pb.LogAggregationContext
}

// Sign mints the token, with the key's id. The service is the node's ip:port.
func (c Container) Sign(key Key, service string) yarn.Token {
	role, execution := pb.ContainerType_CONTAINER_TYPE_TASK, pb.ExecutionType_EXECUTION_TYPE_GUARANTEED
	if c.IsAM {
		role = pb.ContainerType_CONTAINER_TYPE_APPLICATION_MASTER
	}
	if c.Opportunistic {
		execution = pb.ExecutionType_EXECUTION_TYPE_OPPORTUNISTIC
	}
	w := pb.WriteContainerID(make(fields.Writer, 0, usualContainer), 1, c.ID).String(2, c.Node).String(3, c.User)
	w = pb.WriteResources(w, 4, c.Resources).Int(5, *pb.Millis(c.Expires)).Int(6, int64(key.ID)).Int(7, c.RMIdentifier)
	w = pb.WritePriority(w, 8, c.Priority).Int(9, *pb.Millis(c.Created))
	if c.Logs != nil {
		w = w.Generated(10, c.Logs)
	}
	if c.Label != "" {
		w = w.String(11, c.Label)
	}
	return seal(key, KindContainer, service, w.Int(12, int64(role)).Int(13, int64(execution)).Int(14, int64(c.Version)).Int(15, c.RequestID))
}

// ParseContainer reads an identifier. It does not show that the token is genuine.
func ParseContainer(identifier []byte) (Container, error) {
	var m pb.ContainerTokenIdentifier
	if err := parse(KindContainer, identifier, &m); err != nil {
		return Container{}, err
	}
	if m.GetContainerId().GetAppAttemptId().GetApplicationId() == nil || m.GetResource() == nil {
		return Container{}, fmt.Errorf("the %s lacks its container or size", KindContainer)
	}
	return Container{
		ID:           m.GetContainerId().Yarn(),
		Node:         m.GetNmHostAddr(),
		User:         m.GetAppSubmitter(),
		Resources:    m.GetResource().Yarn(),
		Expires:      pb.Time(m.GetExpiryTimeStamp()),
		Created:      pb.Time(m.GetCreationTime()),
		KeyID:        m.GetMasterKeyId(),
		RMIdentifier: m.GetRmIdentifier(),
		Priority:     m.GetPriority().Yarn(),
		// The getter alone would not do: an absent enum reads as its first value.
		IsAM:          m.ContainerType != nil && m.GetContainerType() == pb.ContainerType_CONTAINER_TYPE_APPLICATION_MASTER,
		Opportunistic: m.GetExecutionType() == pb.ExecutionType_EXECUTION_TYPE_OPPORTUNISTIC,
		Version:       m.GetVersion(),
		RequestID:     m.GetAllocationRequestId(),
		Label:         m.GetNodeLabelExpression(),
		Logs:          m.GetLogAggregationContext(),
	}, nil
}

// Client lets a user talk to an ApplicationMaster, which has the key.
type Client struct {
	Attempt yarn.AttemptID
	User    string
}

// Sign mints the token. Its service is for the holder to fill in.
func (c Client) Sign(key Key) yarn.Token {
	return sign(key, KindClient, "", &pb.ClientTokenIdentifier{AppAttemptId: pb.FromAttemptID(c.Attempt), ClientName: &c.User})
}

// sign encodes an identifier and computes its password. Java checks a password
// against its own encoding of the parsed identifier, which has the fields in
// ascending order. Go's has too, and the tests hold it to that.
func sign(key Key, kind, service string, m proto.Message) yarn.Token {
	identifier, err := proto.Marshal(m)
	if err != nil {
		panic(err) // needs a missing required field or checked text, and no identifier has either
	}
	return seal(key, kind, service, identifier)
}

// seal keeps the password in the identifier's spare room.
func seal(key Key, kind, service string, identifier []byte) yarn.Token {
	password := key.appendPassword(identifier[len(identifier):], identifier)
	return yarn.Token{Identifier: slices.Clip(identifier), Password: password, Kind: kind, Service: service}
}

func parse(kind string, identifier []byte, m proto.Message) error {
	if len(identifier) > maxIdentifier {
		return fmt.Errorf("the %s has %d bytes, over the limit of %d", kind, len(identifier), maxIdentifier)
	}
	if err := proto.Unmarshal(identifier, m); err != nil {
		return fmt.Errorf("cannot read the %s: %w", kind, err)
	}
	return nil
}
