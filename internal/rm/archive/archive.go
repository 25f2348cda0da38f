// Package archive lays out the ResourceManager's records in two stores.
// It makes the changes that save them, and reads them back; it never commits.
//
// The state store holds what a restart needs, and the applications that are over:
//
//	era                   EraRecord
//	keys/KIND             KeysRecord
//	node/HOST:PORT        NodeRecord, for each node on the roster
//	stretch               StretchRecord, while heartbeats are slowed
//	holdings/HOST:PORT    HoldingsRecord, written behind
//	label/NAME            LabelRecord
//	labelled/HOST         HostLabelsRecord
//	live/APP              ApplicationRecord
//	launch/APP            the LaunchContext, while the application is live
//	tokens/APP            TokensRecord, under Kerberos, until its tokens are cancelled
//	delegation/HASH       DelegationRecord
//	done/APP              ApplicationRecord
//	diagnostics/APP       text
//	attempt/APP/N         AttemptReport, once the attempt has ended
//	ended/SERIAL/APP      nothing: the order in which applications came to be over
//	last-ended            the highest such serial, in decimal
//	backup, unfinished    see BackupKey and UnfinishedKey
//
// The history store holds only detail, and may be deleted while the ResourceManager is stopped:
//
//	container/APP/N/ID    ContainerReport, once the container has ended
//	evidence/APP/N/ID     Evidence, once its node has reported the end
//
// Numbers in keys have a fixed width, so that keys sort by age.
package archive

//go:generate go tool protogen

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The formats of the two stores.
var (
	StateFormat   = store.Format{Name: "resourcemanager", Version: 1}
	HistoryFormat = store.Format{Name: "history", Version: 1}
)

// The files in a ResourceManager's directory. The state store gets the last name once its records are in etcd.
const (
	StateFile   = "state.db"
	HistoryFile = "history.db"
	MovedFile   = "state.db.moved"
)

// Archive is the pair of stores.
type Archive struct {
	State   store.Reader
	History *store.DB
}

// OpenState opens or creates the embedded state store in dir.
func OpenState(dir string) (*Embedded, error) {
	path, moved := filepath.Join(dir, StateFile), filepath.Join(dir, MovedFile)
	if _, err := os.Stat(moved); err == nil && !HasState(dir) {
		return nil, fmt.Errorf("the store %s was moved to etcd. Set bobbin.store.etcd.endpoints, or remove %s to start with no applications", path, moved)
	}
	if _, err := os.Stat(path + store.DraftSuffix); err == nil && !HasState(dir) {
		return nil, fmt.Errorf("`bobbin state restore` has not finished. If it was interrupted, run it again, or remove %s to start with no applications", path+store.DraftSuffix)
	}
	db, err := store.Open(path, StateFormat)
	if err != nil {
		return nil, err
	}
	if err := CheckNotBackup(db, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Embedded{db}, nil
}

// HasState reports whether dir has an embedded state store.
func HasState(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, StateFile))
	return err == nil
}

// Embedded calls nothing durable that the next start would not find.
type Embedded struct{ *store.DB }

// CommitBatches fails once the file is gone.
func (e Embedded) CommitBatches(batches [][]store.Change) (int, error) {
	if err := e.Check(); err != nil {
		return 0, err
	}
	return e.DB.CommitBatches(batches)
}

// OpenHistory opens or creates the history store in dir.
func OpenHistory(dir string) (*store.DB, error) {
	history, err := store.Open(filepath.Join(dir, HistoryFile), HistoryFormat)
	if errors.Is(err, store.ErrCorrupt) {
		err = fmt.Errorf("%w (removing that file loses only the history of containers)", err)
	}
	return history, err
}

func applicationKey(id yarn.ApplicationID) string { return string(appendApplicationKey(nil, id)) }

func appendApplicationKey(b []byte, id yarn.ApplicationID) []byte {
	return appendPadded(append(appendPadded(b, id.ClusterTimestamp, 19), '-'), int64(id.Sequence), 10)
}

// appendPadded is %0*d, at a fraction of the cost.
func appendPadded(b []byte, number int64, width int) []byte {
	const zeros = "0000000000000000000"
	digits := strconv.AppendInt(make([]byte, 0, len(zeros)+1), number, 10)
	padding := zeros[:max(width-len(digits), 0)]
	if number < 0 {
		b, digits = append(b, '-'), digits[1:]
	}
	return append(append(b, padding...), digits...)
}

// parseApplicationKey gives no application's id for anything but a key.
func parseApplicationKey(key string) (id yarn.ApplicationID) {
	_, _ = fmt.Sscanf(key, "%d-%d", &id.ClusterTimestamp, &id.Sequence)
	return id
}

func attemptKey(id yarn.AttemptID) string { return string(appendAttemptKey(nil, id)) }

func appendAttemptKey(b []byte, id yarn.AttemptID) []byte {
	return appendPadded(append(appendApplicationKey(b, id.Application), '/'), int64(id.Number), 10)
}

func put(key string, record proto.Message) store.Change {
	// The only error is a missing required field, which this allows.
	value, _ := proto.MarshalOptions{AllowPartial: true}.Marshal(record)
	return store.Put(key, value)
}

// message is a pointer to a generated struct.
type message[M any] interface {
	*M
	proto.Message
}

func decode[M any, P message[M]](record store.Record, err error) (P, error) {
	if err != nil {
		return nil, err
	}
	decoded := P(new(M))
	if err := proto.Unmarshal(record.Value, decoded); err != nil {
		return nil, undecodableError{record.Key, err}
	}
	return decoded, nil
}

func get[M any, P message[M]](db store.Reader, key string) (P, error) {
	value, err := db.Get(key)
	return decode[M, P](store.Record{Key: key, Value: value}, err)
}

// scan yields an error for each record that is damaged, and goes on.
func scan[M any, P message[M], V any](db store.Reader, prefix string, convert func(P) V) iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		for record, err := range db.Scan(prefix) {
			decoded, err := decode[M, P](record, err)
			if !yield(convert(decoded), err) {
				return
			}
		}
	}
}
