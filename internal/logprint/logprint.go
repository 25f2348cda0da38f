// Package logprint is the work of `bobbin logs` once it knows where the containers are: it lists their
// logs, streams the parts that are wanted, follows them, and keeps account of what it could not get.
//
// Memory grows with the number of files, and not with their size. A node that fails costs its own logs and no others.
package logprint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/logframe"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Container is one whose logs are wanted.
type Container struct {
	ID     yarn.ContainerID
	Node   yarn.NodeID
	Source logread.Source
	// Ended is the ResourceManager's word, which may come before the node's.
	Ended bool
	// Uploaded means that the Source has something even if the node does not answer.
	Uploaded bool
}

// needs is the node without which nothing can be had of the container, if there is one.
func (c Container) needs() (node yarn.NodeID) {
	if !c.Uploaded {
		node = c.Node
	}
	return node
}

// A Part is what is wanted of each log.
type Part struct {
	logread.Span
	// InLines makes the span count lines instead of bytes.
	InLines bool
}

// Whole is all of a log.
var Whole = Part{Span: logread.Span{Length: logread.Rest}}

// bounds gives the part's bytes in a log of some size.
func (p Part) bounds(ctx context.Context, log logread.Log, size int64) (offset, end int64, err error) {
	if !p.InLines {
		offset, length := p.Within(size)
		return offset, offset + length, nil
	}
	if p.From < 0 {
		offset, err = log.LastLines(ctx, size, -p.From)
	} else {
		offset, err = log.AfterLines(ctx, 0, size, p.From)
	}
	if err == nil {
		end, err = log.AfterLines(ctx, offset, size, p.Length)
	}
	return offset, end, err
}

// A Format is a way to print logs.
type Format int

// The formats.
const (
	// Framed is Hadoop's. While following, it is a line that names the file whenever that changes.
	Framed Format = iota
	Raw
	// JSON is an object for each line.
	JSON
)

// A Printer is one run of the command. Set its fields before the first call.
type Printer struct {
	Out    io.Writer
	Format Format
	// Wanted picks files by name.
	Wanted func(name string) bool
	Part   Part
	// Retries is how often a node that does not answer is asked again, after Pause. Negative is for ever.
	Retries int
	Pause   time.Duration

	mu     sync.Mutex
	silent map[yarn.NodeID]silence
	gaps   []Gap

	anyWanted, anyUnwanted bool
}

// AnyWanted reports whether a file that is wanted has been listed.
func (p *Printer) AnyWanted() bool { return p.anyWanted }

// AnyUnwanted reports whether one that is not has.
func (p *Printer) AnyUnwanted() bool { return p.anyUnwanted }

// Found is a container's logs that are wanted, or why they could not be listed.
type Found struct {
	Container
	logread.Listing
	Err error
}

// Place is Hadoop's name for where the logs are, and its word for that kind of place. It is for what Survey returns.
func (f Found) Place() (name, aggregation string) {
	if len(f.Files) > 0 && f.Files[0].Upload != "" {
		return f.Files[0].Upload, logframe.Aggregated
	}
	return f.Node.String(), logframe.Local
}

func (f Found) log(name string) logread.Log {
	return logread.Log{Source: f.Source, Container: f.ID, Name: name}
}

// Survey lists the containers' logs. Those that cannot be listed are left out, and become gaps.
// A container is there once for each place that has some: first the uploads, in their own order, and then the nodes.
func (p *Printer) Survey(ctx context.Context, containers []Container) []Found {
	var uploaded, local []Found
	for _, f := range p.list(ctx, containers, p.Retries) {
		if p.noteGap(f.Container, cmp.Or(f.Err, f.Doubt)); f.Err != nil {
			continue
		}
		rest := withoutRepeats(f.Files)
		for len(rest) > 0 && rest[0].Upload != "" {
			n := 1
			for n < len(rest) && rest[n].Upload == rest[0].Upload {
				n++
			}
			piece := f
			piece.Files, piece.Uploaded, rest = rest[:n], true, rest[n:]
			uploaded = append(uploaded, piece)
		}
		if len(rest) > 0 || len(f.Files) == 0 {
			f.Files, f.Uploaded = rest, false
			local = append(local, f)
		}
	}
	slices.SortStableFunc(uploaded, func(a, b Found) int {
		return cmp.Or(cmp.Compare(a.Files[0].Upload, b.Files[0].Upload), cmp.Compare(a.Files[0].Order, b.Files[0].Order))
	})
	return append(uploaded, local...)
}

// withoutRepeats leaves out the uploaded pieces of a log that its node still has whole.
func withoutRepeats(files []logread.File) (kept []logread.File) {
	sent := map[string]int64{}
	for _, file := range slices.Backward(files) {
		name := file.OwnName()
		if file.Upload == "" {
			sent[name] = file.Sent
		} else if sent[name] > 0 {
			if sent[name] -= file.Size; sent[name] >= 0 {
				continue
			}
		}
		kept = append(kept, file)
	}
	slices.Reverse(kept)
	return kept
}

func (p *Printer) list(ctx context.Context, containers []Container, retries int) []Found {
	found := make([]Found, len(containers))
	atOnce(found, func(i int, f *Found) {
		f.Container = containers[i]
		f.Err = p.call(ctx, f.needs(), retries, func() (err error) {
			f.Listing, err = f.Source.List(ctx, f.ID)
			return err
		})
	})
	for i, f := range found {
		found[i].Files = slices.DeleteFunc(f.Files, func(file logread.File) bool { return !p.Wanted(file.OwnName()) })
		p.anyWanted, p.anyUnwanted = p.anyWanted || len(found[i].Files) > 0, p.anyUnwanted || len(found[i].Files) < len(f.Files)
	}
	return found
}

// Bytes is how much Print would read, if the part is in bytes.
func (p *Printer) Bytes(found []Found) (total int64) {
	for _, f := range found {
		for _, file := range f.Files {
			_, length := p.Part.Within(file.Size)
			total += length
		}
	}
	return total
}

// Print writes a container's logs to w. A log that cannot be read becomes a gap, so the error is w's or the context's.
func (p *Printer) Print(ctx context.Context, w io.Writer, f Found) error {
	out := &output{to: w}
	place, aggregation := f.Place()
	for _, file := range f.Files {
		frame := logframe.Frame{
			Container: f.ID.String(), Node: place, Aggregation: aggregation,
			File: file.OwnName(), Modified: file.Modified, Size: file.Size, Running: f.Growing,
		}
		log := f.log(file.Name)
		var offset, end int64
		err := p.call(ctx, f.needs(), p.Retries, func() (err error) {
			offset, end, err = p.Part.bounds(ctx, log, file.Size)
			return err
		})
		if err == nil {
			if p.Format == Framed {
				fmt.Fprint(out, frame.Header())
			}
			_, err = p.copy(ctx, out, f, log, offset, end, true, p.Retries)
			if p.Format == Framed {
				fmt.Fprint(out, frame.Footer())
			}
			if p.Format == Framed && aggregation == logframe.Local {
				fmt.Fprintln(out)
			}
		}
		if err := errors.Join(out.err, ctx.Err()); err != nil {
			return err
		}
		p.noteGap(f.Container, ofFile(file.Name, err))
	}
	return nil
}

// copy returns how far it got. Unless that is all there will be, JSON leaves an unfinished line for the next time.
func (p *Printer) copy(ctx context.Context, w io.Writer, f Found, log logread.Log, offset, end int64, final bool, retries int) (reached int64, err error) {
	var records *recorder
	if p.Format == JSON {
		records = newRecorder(w, f.Container, log.Name, offset)
		w = records
	}
	err = p.call(ctx, f.needs(), retries, func() error {
		n, err := log.Copy(ctx, w, offset, end)
		offset += n
		return err
	})
	if records == nil {
		return offset, err
	}
	if final && err == nil {
		err = records.flush()
	}
	return records.Offset, err
}

// An output keeps its first error, which tells a closed pipe from a failing node.
type output struct {
	to  io.Writer
	err error
}

func (o *output) Write(p []byte) (n int, _ error) {
	if o.err == nil {
		n, o.err = o.to.Write(p)
	}
	return n, o.err
}
