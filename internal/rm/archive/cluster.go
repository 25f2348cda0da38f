package archive

import (
	"errors"
	"iter"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	eraKey     = "era"
	keysPrefix = "keys/"
	nodePrefix = "node/"
	stretchKey = "stretch"

	holdingsPrefix = "holdings/"
)

// Era reads the latest era.
func (a *Archive) Era() (cluster.Era, error) {
	record, err := get[EraRecord](a.State, eraKey)
	return cluster.Era{Epoch: record.GetEpoch(), Timestamp: record.GetTimestamp()}, err
}

// SaveEra saves the latest era.
func SaveEra(era cluster.Era) store.Change {
	return put(eraKey, &EraRecord{Epoch: &era.Epoch, Timestamp: &era.Timestamp})
}

// NextEra is the era that follows the stored one, even if the clock has gone back, and the change that saves it.
func (a *Archive) NextEra(now time.Time) (cluster.Era, store.Change, error) {
	era := cluster.Era{Timestamp: now.UnixMilli()}
	last, err := a.Era()
	if err == nil {
		era = cluster.Era{Epoch: last.Epoch + 1, Timestamp: max(era.Timestamp, last.Timestamp+1)}
	} else if !errors.Is(err, store.ErrNotFound) {
		return cluster.Era{}, store.Change{}, err
	}
	return era, SaveEra(era), nil
}

// Keys are those of one kind of token.
type Keys struct {
	token.Ring
	NewestMade time.Time
}

// SaveKeys saves the keys of one kind of token.
func SaveKeys(kind string, keys Keys) store.Change {
	record := func(key token.Key) *KeyRecord { return &KeyRecord{Id: &key.ID, Secret: key.Secret} }
	return put(keysPrefix+kind, &KeysRecord{Current: record(keys.Current), Next: record(keys.Next), NewestMade: pb.Millis(keys.NewestMade)})
}

// Keys reads what SaveKeys saved.
func (a *Archive) Keys(kind string) (Keys, error) {
	record, err := get[KeysRecord](a.State, keysPrefix+kind)
	key := func(record *KeyRecord) token.Key { return token.Key{ID: record.GetId(), Secret: record.GetSecret()} }
	return Keys{token.Ring{Current: key(record.GetCurrent()), Next: key(record.GetNext())}, pb.Time(record.GetNewestMade())}, err
}

// SaveRoster puts a node on the roster, or takes it off.
func SaveRoster(change cluster.RosterChange) store.Change {
	key := nodePrefix + change.Node.String()
	if !change.Present {
		return store.Delete(key)
	}
	record := &NodeRecord{Host: &change.Node.Host, Port: &change.Node.Port}
	if drain := change.Drain; drain != nil {
		record.DrainSince, record.DrainTimeoutMillis = pb.Millis(drain.Since), new(drain.Timeout.Milliseconds())
	}
	return put(key, record)
}

// Roster yields the nodes that were registered.
func (a *Archive) Roster() iter.Seq2[cluster.RosterChange, error] {
	return scan(a.State, nodePrefix, func(record *NodeRecord) cluster.RosterChange {
		saved := cluster.RosterChange{Node: yarn.NodeID{Host: record.GetHost(), Port: record.GetPort()}, Present: true}
		if record.GetDrainSince() != 0 {
			saved.Drain = &cluster.Drain{Since: pb.Time(record.GetDrainSince()), Timeout: time.Duration(record.GetDrainTimeoutMillis()) * time.Millisecond}
		}
		return saved
	})
}

func saveStretch(interval time.Duration) store.Change {
	if interval == 0 {
		return store.Delete(stretchKey)
	}
	return put(stretchKey, &StretchRecord{IntervalMillis: new(interval.Milliseconds())})
}

// stretch yields what saveStretch saved, if anything.
func (a *Archive) stretch() iter.Seq2[time.Duration, error] {
	return scan(a.State, stretchKey, func(record *StretchRecord) time.Duration {
		return time.Duration(record.GetIntervalMillis()) * time.Millisecond
	})
}

// SaveHoldings saves what a node holds.
func SaveHoldings(h cluster.Holdings) store.Change {
	key := holdingsPrefix + h.Node.String()
	if len(h.Containers) == 0 {
		return store.Delete(key)
	}
	return put(key, &HoldingsRecord{Node: pb.FromNodeID(h.Node), Containers: pb.Map(h.Containers, pb.FromContainerID)})
}

// Holdings yields what SaveHoldings saved.
func (a *Archive) Holdings() iter.Seq2[cluster.Holdings, error] {
	return scan(a.State, holdingsPrefix, func(record *HoldingsRecord) cluster.Holdings {
		return cluster.Holdings{Node: record.GetNode().Yarn(), Containers: pb.Map(record.GetContainers(), (*pb.ContainerID).Yarn)}
	})
}
