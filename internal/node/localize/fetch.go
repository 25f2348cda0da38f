package localize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A fetch copies one source into Dir, under the source's own name.
type fetch struct {
	Source    string
	Timestamp int64 // Unix milliseconds
	Type      yarn.ResourceType
	Pattern   string
	Public    bool
	Dir       string
}

type fetched struct {
	Path   string
	Bytes  int64
	Cached bool
}

func checkSource(source url.URL) error {
	switch {
	case source.Scheme == "":
		return fmt.Errorf("the resource %s has no scheme; this node reads only file: resources", source.Redacted())
	case !strings.EqualFold(source.Scheme, "file"):
		return fmt.Errorf("the scheme %q of %s is not supported; this node reads only file: resources", source.Scheme, source.Redacted())
	case source.Host != "":
		return fmt.Errorf("the resource %s names a host; a file: resource is read from the node's own file system", source.Redacted())
	case !filepath.IsAbs(source.Path) || filepath.Clean(source.Path) == "/":
		return fmt.Errorf("the resource %s is not the absolute path of a file or directory", source.Redacted())
	}
	return nil
}

func (f *fetch) do(ctx context.Context) (fetched, error) {
	name := filepath.Base(f.Source)
	result := fetched{Path: filepath.Join(f.Dir, name)}
	if _, err := os.Lstat(result.Path); err == nil {
		result.Cached = true
		return result, nil
	}
	source, err := f.stat()
	if err != nil {
		return fetched{}, err
	}
	if err := os.MkdirAll(filepath.Dir(f.Dir), 0o700); err != nil {
		return fetched{}, err
	}
	partial, err := os.MkdirTemp(filepath.Dir(f.Dir), "partial-")
	if err != nil {
		return fetched{}, err
	}
	defer os.RemoveAll(partial) //nolint:errcheck // what remains goes with the application
	if err := f.copyInto(ctx, partial, name, source); err != nil {
		return fetched{}, fmt.Errorf("copying file:%s: %w", f.Source, err)
	}
	awaitForks()
	// A source that was rewritten meanwhile may have been copied torn.
	if _, err := f.stat(); err != nil {
		return fetched{}, err
	}
	// A cancelled download of the same resource may have finished after all.
	if err := os.Rename(partial, f.Dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return fetched{}, err
	}
	result.Bytes = source.Size()
	return result, nil
}

// awaitForks waits out any child that is between fork and exec. It holds copies
// of the files that we had open for writing, and running one would fail with ETXTBSY.
func awaitForks() {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
}

// stat checks that the source is the one that the client described. The
// messages begin as FSDownload's do, which is what people search for.
func (f *fetch) stat() (fs.FileInfo, error) {
	info, err := os.Stat(f.Source)
	if errors.Is(err, fs.ErrNotExist) {
		host, _ := os.Hostname()
		return nil, fmt.Errorf("File file:%s does not exist on %s. A file: resource must be at the same path on every node", f.Source, host) //nolint:staticcheck // Hadoop's phrase
	}
	if err != nil {
		return nil, fmt.Errorf("uid %d cannot read file:%s: %w", os.Getuid(), f.Source, err)
	}
	if info.ModTime().UnixMilli() != f.Timestamp {
		const layout = "2006-01-02T15:04:05.000-0700"
		return nil, fmt.Errorf("Resource file:%s changed on src filesystem - expected: %q, was: %q", //nolint:staticcheck // Hadoop's phrase
			f.Source, time.UnixMilli(f.Timestamp).UTC().Format(layout), info.ModTime().UTC().Format(layout))
	}
	if !f.Public {
		return info, nil
	}
	for dir := f.Source; dir != "/"; {
		dir = filepath.Dir(dir)
		if above, err := os.Stat(dir); err != nil || above.Mode()&0o001 == 0 {
			return nil, notPublic(dir)
		}
	}
	return info, nil
}

func notPublic(path string) error {
	return fmt.Errorf("a PUBLIC resource is not publicly accessible: %s is closed to other users", path)
}

func (f *fetch) copyInto(ctx context.Context, dir, name string, source fs.FileInfo) error {
	into, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if unpack := f.unpacker(); unpack != nil && !source.IsDir() {
		archive, err := f.open(f.Source)
		if err != nil {
			return err
		}
		defer archive.Close() //nolint:errcheck // only read
		return f.write(ctx, filepath.Join(dir, name), func(t tree) error { return unpack(t, archive) })
	}
	return f.write(ctx, dir, func(t tree) error { return f.copyPath(t, f.Source, name, []fs.FileInfo{into}) })
}

// copyPath copies a file or directory, following symbolic links as Hadoop does.
// Meeting one of the directories in above again would make the copy endless.
func (f *fetch) copyPath(t tree, from, to string, above []fs.FileInfo) error {
	source, err := f.open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return t.file(to, source, time.Time{})
	}
	if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return fmt.Errorf("the directory %s contains itself", from)
	}
	children, err := source.Readdirnames(0)
	if err != nil {
		return err
	}
	if err := t.dir(to); err != nil {
		return err
	}
	for _, child := range children {
		if err := f.copyPath(t, filepath.Join(from, child), filepath.Join(to, child), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

// open refuses a FIFO or a device, whose reading might never end.
func (f *fetch) open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is neither a file nor a directory", path)
	case f.Public && (info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0):
		return nil, notPublic(path)
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// write lets fill create a tree at dir. The modes are FSDownload's: files are
// read-only, but directories stay writable, as Python's __pycache__ needs.
func (f *fetch) write(ctx context.Context, dir string, fill func(tree) error) error {
	t := tree{ctx: ctx, fileMode: 0o500, dirMode: 0o700}
	if f.Public {
		t.fileMode, t.dirMode = 0o555, 0o755
	}
	err := os.MkdirAll(dir, t.dirMode)
	if err != nil {
		return err
	}
	if t.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	return errors.Join(fill(t), t.root.Close())
}
