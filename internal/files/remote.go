package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	firstPause, lastPause = 100 * time.Millisecond, 5 * time.Second
	// tidyTime is how long a write that was cancelled may spend on removing what it left.
	tidyTime = 5 * time.Second
)

// A driver makes one try at each call. It marks the errors that are not worth another, with refuse.
type driver interface {
	stat(ctx context.Context, path string) (Info, error)
	list(ctx context.Context, dir string) ([]Info, error)
	// open's content fails if it is cut short. The version is empty if the server gives none.
	open(ctx context.Context, path string, offset, length int64) (content io.ReadCloser, version string, err error)
	// create replaces a file. Unless the driver is a renamer, that appears whole or not at all.
	create(ctx context.Context, path string, mode fs.FileMode, fill func(io.Writer) error) error
	// makeDir is given a directory whose parent exists.
	makeDir(ctx context.Context, dir string, mode fs.FileMode) error
	setGroup(ctx context.Context, path, group string) error
	removeAll(ctx context.Context, path string) error
	close()
}

// A renamer has real directories, and shows files while they are written.
type renamer interface {
	// rename replaces a file that is there.
	rename(ctx context.Context, from, to string) error
}

// remote makes a System of a driver, by adding retries and the words of errors.
type remote struct {
	driver   driver
	root     url.URL
	user     string // "" if the server is not told
	patience time.Duration
	maxTries int // zero leaves it to patience
}

// tries counts the failures since a call last made progress.
type tries struct {
	*remote
	count int
	began time.Time
}

// again returns nil, after a pause, if a call that failed so should be made again.
func (t *tries) again(ctx context.Context, err error) error {
	if t.count++; t.count == 1 {
		t.began = time.Now()
	}
	switch spent := time.Since(t.began); {
	case ctx.Err() != nil:
		return ctx.Err()
	case !MayPass(err):
		return err
	case isUnknownHost(err) || spent >= t.patience || t.count == t.maxTries:
		return fmt.Errorf("%w at try %d, after %v: %w", ErrUnavailable, t.count, spent.Round(time.Second), err)
	}
	// Every node meets the same outage, and they should not all come back at once.
	longest := min(firstPause<<min(t.count, 16), lastPause)
	if sleep(ctx, longest/2+mathrand.N(longest/2)) != nil { //nolint:gosec // no secret
		return fmt.Errorf("%w, after: %v", ctx.Err(), err) //nolint:errorlint // only the context's is the cause
	}
	return nil
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (r *remote) retry(ctx context.Context, verb, name string, call func() error) error {
	if !path.IsAbs(name) {
		return r.failure(verb, "/"+name, refuse(fs.ErrInvalid, "%q is not an absolute path", name))
	}
	for t := (tries{remote: r}); ; {
		err := call()
		if err == nil {
			return nil
		}
		if err = t.again(ctx, err); err != nil {
			return r.failure(verb, name, err)
		}
	}
}

func (r *remote) failure(verb, name string, cause error) error {
	as := ""
	if r.user != "" {
		as = " as " + r.user
	}
	return fmt.Errorf("cannot %s %s://%s%s%s: %w", verb, r.root.Scheme, r.root.Host, name, as, cause)
}

func (r *remote) Stat(ctx context.Context, name string) (info Info, err error) {
	err = r.retry(ctx, "look at", name, func() (err error) {
		info, err = r.driver.stat(ctx, path.Clean(name))
		return err
	})
	info.Name = path.Base(name)
	return info, err
}

func (r *remote) List(ctx context.Context, dir string) (infos []Info, err error) {
	err = r.retry(ctx, "list", dir, func() (err error) {
		infos, err = r.driver.list(ctx, path.Clean(dir))
		return err
	})
	infos = slices.DeleteFunc(infos, func(info Info) bool { return !isName(info.Name) })
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, err
}

// isName is false for what a bucket can hold but no path can name.
func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func (r *remote) Write(ctx context.Context, name string, mode fs.FileMode, fill func(io.Writer) error) error {
	target := path.Clean(name)
	mover, moves := r.driver.(renamer)
	written := target
	if moves {
		written += "." + rand.Text()[:10] + Unfinished
	}
	var fillErr error // the caller's own, which is neither retried nor reworded
	err := r.retry(ctx, "write", name, func() error {
		return r.driver.create(ctx, written, mode, func(to io.Writer) error {
			watched := &watchedWriter{to: to}
			if err := fill(watched); watched.err == nil && err != nil {
				fillErr = err
				return errAbandoned
			}
			return watched.err
		})
	})
	if err == nil && moves {
		repeated := false
		err = r.retry(ctx, "write", name, func() error {
			err := mover.rename(ctx, written, target)
			if repeated && errors.Is(err, fs.ErrNotExist) { // only the reply may have been lost
				_, err = r.driver.stat(ctx, target)
			}
			repeated = true
			return err
		})
	}
	if err != nil && moves {
		ctx, cancel := forTidying(ctx)
		defer cancel()
		_ = r.driver.removeAll(ctx, written) // which also ends its lease
	}
	if fillErr != nil {
		return fillErr
	}
	return err
}

// forTidying returns a context that outlasts ctx by tidyTime.
func forTidying(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(tidyTime, cancel) })
	return longer, func() { stop(); cancel() }
}

// A watchedWriter remembers its first error, which its user may wrap or drop.
type watchedWriter struct {
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, _ error) {
	if w.err == nil && len(p) > 0 {
		n, w.err = w.to.Write(p)
	}
	return n, w.err
}

func (r *remote) MakeDirs(ctx context.Context, dir string, mode fs.FileMode) error {
	return r.retry(ctx, "make", dir, func() error { return r.makeDirs(ctx, path.Clean(dir), mode) })
}

// makeDirs goes one level at a time, as HDFS would give those above a mode of its own choosing.
func (r *remote) makeDirs(ctx context.Context, dir string, mode fs.FileMode) error {
	switch info, err := r.driver.stat(ctx, dir); {
	case err == nil && !info.Mode.IsDir():
		return refuse(syscall.ENOTDIR, "%s is not a directory", dir)
	case !errors.Is(err, fs.ErrNotExist) || dir == "/":
		return err
	}
	if _, hasDirs := r.driver.(renamer); hasDirs {
		if err := r.makeDirs(ctx, path.Dir(dir), mode); err != nil {
			return err
		}
	}
	return r.driver.makeDir(ctx, dir, mode)
}

func (r *remote) SetGroup(ctx context.Context, name, group string) error {
	return r.retry(ctx, "set the group of", name, func() error { return r.driver.setGroup(ctx, path.Clean(name), group) })
}

func (r *remote) RemoveAll(ctx context.Context, name string) error {
	return r.retry(ctx, "remove", name, func() error {
		if path.Clean(name) == "/" {
			return refuse(fs.ErrInvalid, "it is the whole file system")
		}
		if err := r.driver.removeAll(ctx, path.Clean(name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (r *remote) Close() error {
	r.driver.close()
	return nil
}
