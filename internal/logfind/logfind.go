// Package logfind searches a log of any size for text, forwards or backwards.
//
// A search lasts a few seconds at most and says where it got to, so its caller goes on with another
// and the searcher keeps no state. Memory is a few MiB for each turn, and nobody holds a turn while a match is delivered.
package logfind

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	blockBytes = 1 << 20
	// margin is read on each side of a block. A match that is longer may be missed at a block's edge.
	margin = 4 << 10
	// excerptSide is how much of a match's line is quoted on each side of its start.
	excerptSide = 160

	// searchTime is how long a search goes on starting blocks.
	searchTime = 5 * time.Second
	// maxBlockTime ends an expression that reads a long line again for each match in it.
	maxBlockTime = 10 * time.Second
	// reportEvery is how often a search that finds nothing says where it is.
	reportEvery = 200 * time.Millisecond
)

var errTooSlow = errors.New("the regular expression takes too long on these lines; try one without .* or +")

// A Match is one place that has the text.
type Match struct {
	Offset int64 `json:"offset"`
	Length int   `json:"length"`
	// Text is its line, or the part of a long one that is round it.
	Text string `json:"text"`
}

// An Event is a match, or news of how far a search has got.
type Event struct {
	Match *Match `json:"match,omitempty"`
	// Next is the Query.From with which to go on from here.
	Next int64 `json:"next"`
	Size int64 `json:"size"`
	// Done means that nothing is left to search.
	Done bool `json:"done,omitempty"`
}

// A Finder makes searches, which take turns a block at a time.
type Finder struct {
	turns              chan *buffers
	maxTime, blockTime time.Duration
}

// buffers go with a turn. They are empty while no search has needed them.
type buffers struct{ text, folded []byte }

// New returns a Finder that works on at most atOnce blocks at a time.
func New(atOnce int) *Finder {
	f := &Finder{make(chan *buffers, atOnce), searchTime, maxBlockTime}
	for range atOnce {
		f.turns <- new(buffers)
	}
	return f
}

// Search tells of matches in the query's direction, until it has the query's limit, runs out of time or is done.
// Unless there is an error, the last event has no match.
func (f *Finder) Search(ctx context.Context, log io.ReaderAt, size int64, q Query, tell func(Event) error) error {
	matcher, err := q.compile()
	if err != nil {
		return err
	}
	inTime, cancel := context.WithTimeout(ctx, f.maxTime)
	defer cancel()
	at, end := q.bounds(size)
	for wanted, reported := q.Limit, time.Now(); at != end && wanted > 0; {
		start, stop := at, min(at+blockBytes, end)
		if q.Backward {
			start, stop = max(at-blockBytes, end), at
		}
		own := f.takeTurn(inTime)
		if own == nil {
			break
		}
		matches, err := own.search(ctx, f.blockTime, log, start, stop, size, matcher, q.Backward, wanted)
		f.turns <- own
		if err != nil {
			return err
		}
		for _, match := range matches {
			if at = match.Offset; !q.Backward {
				at++
			}
			if err := tell(Event{Match: &match, Next: at, Size: size}); err != nil {
				return err
			}
		}
		if wanted -= len(matches); wanted == 0 {
			break
		}
		if at = stop; q.Backward {
			at = start
		}
		if time.Since(reported) >= reportEvery {
			if err := tell(Event{Next: at, Size: size}); err != nil {
				return err
			}
			reported = time.Now()
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return tell(Event{Next: at, Size: size, Done: at == end})
}

// takeTurn returns nil once ctx has ended.
func (f *Finder) takeTurn(ctx context.Context) *buffers {
	if ctx.Err() != nil {
		return nil
	}
	select {
	case own := <-f.turns:
		return own
	case <-ctx.Done():
		return nil
	}
}

// search returns the first matches that start from start up to stop, or the last in reverse.
func (b *buffers) search(ctx context.Context, patience time.Duration, log io.ReaderAt, start, stop, size int64, m matcher, backward bool, wanted int) ([]Match, error) {
	base := max(start-margin, 0)
	length := int(min(stop+margin, size) - base)
	b.text = slices.Grow(b.text[:0], length)
	n, err := log.ReadAt(b.text[:length], base)
	if err != nil && !errors.Is(err, io.EOF) { // what was cut off the log has no match
		return nil, err
	}
	window := b.text[:n]

	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTooSlow)
	defer cancel()
	var places [][2]int
	for from, to := range m(ctx, window, min(int(start-base), n), &b.folded) {
		if from >= int(stop-base) || !backward && len(places) == wanted {
			break
		}
		if len(places) == 2*wanted {
			places = append(places[:0], places[wanted:]...)
		}
		places = append(places, [2]int{from, to})
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if backward {
		slices.Reverse(places)
	}
	matches := make([]Match, min(len(places), wanted))
	for i := range matches {
		from, to := places[i][0], places[i][1]
		matches[i] = Match{base + int64(from), to - from, excerpt(window, from)}
	}
	return matches, nil
}

func excerpt(window []byte, at int) string {
	before := window[max(at-excerptSide, 0):at]
	after, _, _ := bytes.Cut(window[at:min(at+excerptSide, len(window))], []byte("\n"))
	return strings.ToValidUTF8(string(before[bytes.LastIndexByte(before, '\n')+1:])+string(after), "?")
}
