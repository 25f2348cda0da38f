// Package logread lists and reads containers' logs: from a Bobbin node, from Hadoop's NodeManager,
// or from anything else that is a [Source]. A log is streamed, and never held whole.
package logread

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Source has some containers' logs.
//
// Its errors are [fs.ErrNotExist] for logs that it does not have, which is also [ErrDeleted] if it knows that it once had them,
// [yarn.ErrAccessDenied] if they are kept from the user, and [ErrNoAnswer] if it is worth asking again.
type Source interface {
	List(context.Context, yarn.ContainerID) (Listing, error)
	Open(ctx context.Context, id yarn.ContainerID, name string, span Span) (*Reader, error)
}

// Kinds of error.
var (
	ErrDeleted  = errors.New("the logs were deleted")
	ErrNoAnswer = errors.New("did not answer")
)

// A File is one log.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Modified is zero if the node does not say.
	Modified time.Time `json:"modified,omitzero"`

	// Upload names the aggregated file that holds the log, and Order is the log's place in that. It is empty for a log on its node.
	Upload string `json:"upload,omitempty"`
	Order  int64  `json:"-"`
	// Original is the container's name for it, if a later log has that name too.
	Original string `json:"original,omitempty"`
	// Sent is how much of a log that is still on its node has gone in rolled uploads too, each with what followed the last.
	Sent int64 `json:"sent,omitempty"`
}

// OwnName is the name that the container gave it.
func (f File) OwnName() string { return cmp.Or(f.Original, f.Name) }

// A Listing is a container's logs: those that are aggregated in the order of their uploads, and then the rest by name.
type Listing struct {
	Files []File
	// Growing means that the container has not ended. If it had, the sizes are final.
	Growing bool
	// Doubt is why there may be more, if there may.
	Doubt error
}

// Rest is the length of a Span that goes on to the end of the log.
const Rest = math.MaxInt64

// A Span is a part of a log. What lies outside the log is left out.
type Span struct {
	// From counts from the end if it is negative.
	From, Length int64
}

// Within gives the part of a log of some size that the span covers.
func (s Span) Within(size int64) (offset, length int64) {
	if offset = min(s.From, size); offset < 0 {
		offset = max(size+offset, 0)
	}
	return offset, min(s.Length, size-offset)
}

// A Reader gives Length bytes from Offset of a log that had Size when it was opened, or else an error.
type Reader struct {
	io.ReadCloser
	Offset, Length, Size int64
}

// A missing is a node's own account of why it has no such log.
type missing struct {
	why     string
	deleted bool
}

// Missing is an error that is [fs.ErrNotExist], and perhaps [ErrDeleted], and says only why.
func Missing(why string, deleted bool) error { return missing{why, deleted} }

func (m missing) Error() string { return m.why }

func (m missing) Is(kind error) bool {
	return kind == fs.ErrNotExist || m.deleted && kind == ErrDeleted
}
