package node

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// learn takes in what the RM has sent. Nil means no change.
func (n *Node) learn(rmIdentifier *int64, containerKey, nmKey *pb.MasterKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.registration
	next := &records.Registration{
		RmIdentifier:  old.RmIdentifier,
		ContainerKeys: roll(old.ContainerKeys, containerKey),
		NmKeys:        roll(old.NmKeys, nmKey),
	}
	if rmIdentifier != nil {
		next.RmIdentifier = *rmIdentifier
	}
	if !proto.Equal(old, next) {
		n.registration = next
		n.journal.Append(put(registrationKey, next))
	}
}

// roll makes next the current key, and the current one the previous.
func roll(keys []*pb.MasterKey, next *pb.MasterKey) []*pb.MasterKey {
	if next == nil || len(keys) > 0 && keys[0].GetKeyId() == next.GetKeyId() && bytes.Equal(keys[0].Bytes, next.Bytes) {
		return keys
	}
	return append([]*pb.MasterKey{next}, keys[:min(len(keys), 1)]...)
}

// findKey returns nil if no key has the id.
func findKey(id int32, keys ...*pb.MasterKey) *pb.MasterKey {
	if i := slices.IndexFunc(keys, func(k *pb.MasterKey) bool { return k != nil && k.GetKeyId() == id }); i >= 0 {
		return keys[i]
	}
	return nil
}

func signer(key *pb.MasterKey) token.Key {
	return token.Key{ID: key.GetKeyId(), Secret: key.GetBytes()}
}

// authenticate finds the password of an NM token, which the peer then has to prove that it holds.
func (n *Node) authenticate(identifier []byte) (password []byte, user string, identity any, err error) {
	nm, err := token.ParseNM(identifier)
	if err != nil {
		return nil, "", nil, err
	}
	if nm.Node != n.id {
		return nil, "", nil, yarn.ErrInvalidToken.Withf("Given NMToken for application : %s is not valid for current node manager: expected %s, found %.300s", nm.Attempt, n.id, nm.Node)
	}
	lookUp := func() *pb.MasterKey {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.nmKeyLocked(nm)
	}
	key := lookUp()
	if key == nil {
		// The RM's first call can overtake its reply to the registration.
		n.registering.RLock()
		key = lookUp()
		n.registering.RUnlock()
	}
	if key == nil {
		return nil, "", nil, yarn.ErrInvalidToken.Withf("Given NMToken for application : %s seems to have been generated illegally: this node does not have its key", nm.Attempt)
	}
	return signer(key).Password(identifier), nm.Attempt.String(), nm, nil
}

// nmKeyLocked also tries the key under which the attempt last started a
// container, as an AM keeps using that NM token to stop it, however old.
func (n *Node) nmKeyLocked(nm token.NM) *pb.MasterKey {
	key := findKey(nm.KeyID, n.registration.NmKeys...)
	if app := n.applications[nm.Attempt.Application]; key == nil && app != nil {
		key = findKey(nm.KeyID, app.record.AttemptKeys[nm.Attempt.Number])
	}
	return key
}

// verify returns what a container token grants, if the RM made it for this node.
func (n *Node) verify(t yarn.Token) (*pb.ContainerTokenIdentifier, error) {
	grant := &pb.ContainerTokenIdentifier{}
	if t.IsZero() || proto.Unmarshal(t.Identifier, grant) != nil {
		return nil, yarn.ErrRefused.Withf("Invalid ContainerToken")
	}
	id := grant.GetContainerId().Yarn()
	n.mu.Lock()
	key := findKey(grant.GetMasterKeyId(), n.registration.ContainerKeys...)
	n.mu.Unlock()
	switch {
	case grant.GetNmHostAddr() != n.id.String():
		return nil, yarn.ErrInvalidToken.Withf("Given Container %s identifier is not valid for current Node manager. Expected : %s Found : %.300s", id, n.id, grant.GetNmHostAddr())
	case key == nil:
		return nil, yarn.ErrInvalidToken.Withf("Given Container %s seems to have an illegally generated token: this node does not have its key", id)
	case !signer(key).Signed(t):
		return nil, yarn.ErrInvalidToken.Withf("Invalid container token used for starting container on : %s", n.id)
	}
	return grant, nil
}
