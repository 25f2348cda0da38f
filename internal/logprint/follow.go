package logprint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// The nodes are asked at least this far apart, and the ResourceManager at least this. Either
	// is left alone for longer if it is slow, as it is for an application of thousands of containers.
	nodePause    = 250 * time.Millisecond
	managerPause = time.Second
	// maxTurnBytes is how much of one log is printed before the others get a turn.
	maxTurnBytes = 8 << 20
)

// A Locator gives the containers that there are now, and whether there will be no more. One that it leaves out has ended.
type Locator func(context.Context) (containers []Container, over bool, err error)

type followed struct {
	Container
	// old lasts until the files that it had at the start are known. The part applies only to those.
	old bool
	progress
	// failures are how the latest read of each file ended.
	failures map[string]error
	// failingSince is zero while its node answers.
	failingSince time.Time
}

type follower struct {
	*Printer
	out  *output
	warn func(format string, args ...any)
	// active has nil for a container that has been read to its end.
	active map[yarn.ContainerID]*followed
	// last is the title of the file that was printed last.
	last   string
	warned map[yarn.NodeID]bool
}

// Follow prints logs as they grow, until no more can come. It calls flush before each wait, and warn for trouble that may pass.
func (p *Printer) Follow(ctx context.Context, locate Locator, flush func() error, warn func(format string, args ...any)) error {
	f := &follower{Printer: p, out: &output{to: p.Out}, warn: warn, active: map[yarn.ContainerID]*followed{}, warned: map[yarn.NodeID]bool{}}
	var over, outage bool
	var nextLook time.Time
	for {
		if began := time.Now(); !over && began.After(nextLook) {
			containers, ended, err := locate(ctx)
			switch first := nextLook.IsZero(); {
			case err == nil:
				over = ended
				f.admit(containers, first, over)
			case first || !errors.Is(err, peer.ErrUnreachable):
				return err
			case !outage:
				warn("%v; still following the containers that are known", err)
			}
			outage, nextLook = err != nil, time.Now().Add(max(managerPause, 10*time.Since(began)))
		}
		began := time.Now()
		left, behind := f.round(ctx)
		if err := errors.Join(f.out.err, flush(), ctx.Err()); err != nil || over && left == 0 {
			return err
		}
		if !behind {
			peer.Sleep(ctx, max(nodePause, min(2*time.Since(began), 5*time.Second)), nil)
		}
	}
}

func (f *follower) admit(containers []Container, first, over bool) {
	for _, c := range f.active {
		if c != nil {
			c.Ended = true
		}
	}
	for _, c := range containers {
		c.Ended = c.Ended || over
		if known, met := f.active[c.ID]; !met {
			f.active[c.ID] = &followed{Container: c, old: first, progress: newProgress(), failures: map[string]error{}}
		} else if known != nil {
			known.Container = c
		}
	}
}

// round reads each container once. It returns how many are left to follow, and whether one has more already.
func (f *follower) round(ctx context.Context) (left int, behind bool) {
	var containers []Container
	for _, id := range slices.SortedFunc(maps.Keys(f.active), yarn.ContainerID.Compare) {
		if c := f.active[id]; c != nil {
			containers = append(containers, c.Container)
		}
	}
	for _, found := range f.list(ctx, containers, 0) {
		c, err, more := f.active[found.ID], found.Err, false
		if err == nil {
			more, err = f.catchUp(ctx, c, found)
			err = cmp.Or(err, found.Doubt)
		}
		if f.out.err != nil || ctx.Err() != nil {
			return 0, false
		}
		c.old = c.old && errors.Is(err, logread.ErrNoAnswer)
		if behind = behind || more; f.goesOn(c, err) || more || found.Growing && !errors.Is(err, logread.ErrNoAnswer) {
			left++
			continue
		}
		f.noteGap(c.Container, err)
		for _, name := range slices.Sorted(maps.Keys(c.failures)) {
			f.noteGap(c.Container, c.failures[name])
		}
		f.active[c.ID] = nil
	}
	return left, behind
}

// goesOn reports whether a container is worth asking about again, whatever its node says of it.
func (f *follower) goesOn(c *followed, err error) bool {
	if !errors.Is(err, logread.ErrNoAnswer) {
		c.failingSince = time.Time{}
		delete(f.warned, c.Node)
		return !c.Ended && (err == nil || errors.Is(err, fs.ErrNotExist))
	}
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	hope := !c.Ended || f.Retries < 0 || time.Since(c.failingSince) < time.Duration(f.Retries)*f.Pause
	if hope && !f.warned[c.Node] {
		f.warned[c.Node] = true
		f.warn("%v; still trying", err)
	}
	return hope
}

// catchUp fails only if the node does not answer. A file that cannot be read holds up no other.
func (f *follower) catchUp(ctx context.Context, c *followed, found Found) (behind bool, _ error) {
	for key, file := range keyed(found.Files) {
		more, err := f.advance(ctx, c, found, key, file)
		if errors.Is(err, logread.ErrNoAnswer) || f.out.err != nil || ctx.Err() != nil {
			return false, err
		}
		c.failures[file.Name], behind = ofFile(file.Name, err), behind || more
	}
	return behind, nil
}

// advance prints what is new in one file, or as much as a turn allows.
func (f *follower) advance(ctx context.Context, c *followed, found Found, key logKey, file logread.File) (more bool, err error) {
	log := found.log(file.Name)
	var start int64
	if _, met := c.offsets[key]; !met && c.old {
		if start, _, err = f.Part.bounds(ctx, log, file.Size); err != nil {
			return false, err
		}
	}
	offset := max(start, c.resume(key, file))
	if offset > file.Size {
		f.warn("%s of %s was cut short; printing it from its start", file.Name, c.ID)
		offset = 0
	}
	end := min(file.Size, offset+maxTurnBytes)
	var w io.Writer = f.out
	if f.Format == Framed {
		w = titled{f, fmt.Sprintf("==> %s/%s on %s <==\n", c.ID, file.Name, c.Node)}
	}
	whole := file.Upload != "" || c.Ended && !found.Growing
	c.offsets[key], err = f.copy(ctx, w, found, log, offset, end, whole && end == file.Size, 0)
	return err == nil && end < file.Size, err
}

// titled names a file before its text if the last text was another's, as tail does.
type titled struct {
	*follower
	title string
}

func (t titled) Write(p []byte) (int, error) {
	if t.last != t.title {
		if t.last != "" {
			fmt.Fprintln(t.out)
		}
		fmt.Fprint(t.out, t.title)
		t.last = t.title
	}
	return t.out.Write(p)
}
