package localize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A fetch copies one source into its stage, under the source's own name.
type fetch struct {
	Server    *server // nil for the node's own file system
	Source    string
	Timestamp int64 // Unix milliseconds
	Type      yarn.ResourceType
	Pattern   string
	Public    bool
	Limits    Limits
	// If AppDir is set, the copy then moves to the path Into below it.
	AppDir, Into string
}

func checkSource(source url.URL, remote bool) error {
	source.User = nil // even a name alone may be a token
	switch {
	case !remote && source.Scheme == "":
		return fmt.Errorf("the resource %s has no scheme, such as file or hdfs", &source)
	case !remote && source.Host != "":
		return fmt.Errorf("the resource %s names a host; a file: resource is read from the node's own file system", &source)
	case !filepath.IsAbs(source.Path) || filepath.Clean(source.Path) == "/":
		return fmt.Errorf("the resource %s is not the absolute path of a file or directory", &source)
	}
	return nil
}

// do returns the size of the source.
func (f *fetch) do(ctx context.Context, stage string) (size int64, err error) {
	staged := filepath.Join(stage, stagedCopy)
	if err := os.Mkdir(staged, dirMode); err != nil {
		return 0, err
	}
	if f.Server != nil {
		size, err = f.copyRemote(ctx, stage, staged)
	} else {
		size, err = f.copyLocal(ctx, staged)
	}
	if err != nil {
		return 0, err
	}
	awaitForks()
	if f.AppDir != "" {
		err = f.moveToApplication(staged)
	}
	return size, err
}

// moveToApplication never creates the application's own directory, which may have just been deleted.
func (f *fetch) moveToApplication(staged string) error {
	app, err := os.OpenRoot(f.AppDir)
	if err != nil {
		return err
	}
	defer app.Close() //nolint:errcheck // holds no data
	if err := app.MkdirAll(filepath.Dir(f.Into), dirMode); err != nil {
		return err
	}
	if _, err := app.Lstat(filepath.Join(f.Into, filepath.Base(f.Source))); err == nil {
		return nil // a cancelled download of the same resource finished after all
	}
	target := filepath.Join(f.AppDir, f.Into)
	if err := moveOut(target, staged+".old"); err != nil {
		return err
	}
	return os.Rename(staged, target)
}

// awaitForks waits out any child that is between fork and exec. It holds copies
// of the files that we had open for writing, and running one would fail with ETXTBSY.
func awaitForks() {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
}

var errNotPublic = errors.New("a PUBLIC resource is not publicly accessible")

func notPublic(path string) error {
	return fmt.Errorf("%w: %s is closed to other users", errNotPublic, path)
}

func isPublic(mode fs.FileMode) bool { return mode&0o004 != 0 && (!mode.IsDir() || mode&0o001 != 0) }

// changedError is a source whose time is not the one that the client gave.
type changedError struct{ expected, was time.Time }

func (e *changedError) Error() string {
	const layout = "2006-01-02T15:04:05.000-0700"
	return fmt.Sprintf("expected: %q, was: %q", e.expected.UTC().Format(layout), e.was.UTC().Format(layout))
}
