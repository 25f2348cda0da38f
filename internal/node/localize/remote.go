package localize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
)

// stagedArchive is where in its stage a zip waits to be unpacked, as that takes random access.
const stagedArchive = "archive"

// A server is a file system other than the node's own, as one user sees it.
type server struct {
	Scheme, Host string
	Login        string // from the URL, and escaped as there
	User         files.User
	// Settings are only those for this server. They may hold the node's keys, which a child keeps from its user: see become.
	Settings config.FileSystems
}

// serverOf returns nil for a source on the node's own file system.
func (c *Cache) serverOf(client Client, source url.URL) *server {
	on := url.URL{Scheme: strings.ToLower(source.Scheme), Host: source.Host}
	if site := c.options.FileSystems.Default; on.Host == "" && (on.Scheme == "" || on.Scheme == site.Scheme) {
		on = site
	}
	if on.Scheme == "" || on.Scheme == "file" {
		return nil
	}
	return &server{
		Scheme: on.Scheme, Host: on.Host, Login: source.User.String(),
		User:     files.User{Name: client.User, Credentials: client.Credentials},
		Settings: c.options.FileSystems.For(on),
	}
}

// url leaves the login out.
func (s *server) url(name string) string { return s.Scheme + "://" + s.Host + name }

func (s *server) isWeb() bool { return s.Scheme == "http" || s.Scheme == "https" }

func (s *server) open() (files.System, error) {
	on := url.URL{Scheme: s.Scheme, Host: s.Host}
	if login, err := url.Parse("//" + s.Login + "@host"); err == nil && s.Login != "" {
		on.User = login.User
	}
	return files.Open(s.Settings, s.User, on)
}

// A remoteFetch is a fetch whose server is open.
type remoteFetch struct {
	*fetch
	ctx    context.Context
	system files.System
	bytes  int64 // read so far
}

// copyRemote copies a source on a server into staged, and returns how much it read.
func (f *fetch) copyRemote(ctx context.Context, stage, staged string) (_ int64, err error) {
	r := &remoteFetch{fetch: f, ctx: ctx}
	if r.system, err = f.Server.open(); err != nil {
		return 0, f.Server.explain(f.Source, err)
	}
	defer r.system.Close() //nolint:errcheck // only read
	source, err := r.stat()
	if err == nil && f.Public {
		err = r.checkAncestors()
	}
	if err == nil {
		err = r.copyInto(stage, staged, source)
	}
	if err == nil { // a source that was rewritten meanwhile may have been copied torn
		_, err = r.stat()
	}
	return r.bytes, f.Server.explain(f.Source, err)
}

// stat checks that the source is the one that the client described.
func (r *remoteFetch) stat() (files.Info, error) {
	if r.Server.isWeb() { // Hadoop gives every such source the time 0, without asking its server
		return files.Info{Size: -1, Mode: fs.ModePerm}, nil
	}
	info, err := r.system.Stat(r.ctx, r.Source)
	if err != nil {
		return info, err
	}
	same := info.Modified.UnixMilli() == r.Timestamp
	if r.Server.Scheme == "s3a" {
		// A prefix has no time. An object's comes in whole seconds, except in some servers' listings.
		same = info.Mode.IsDir() || info.Modified.Unix() == time.UnixMilli(r.Timestamp).Unix()
	}
	if !same {
		return info, &changedError{expected: time.UnixMilli(r.Timestamp), was: info.Modified}
	}
	return info, nil
}

// checkAncestors wants everyone let through to the source.
func (r *remoteFetch) checkAncestors() error {
	if r.Server.Login != "" && r.Server.isWeb() {
		return notPublic(r.Server.url(r.Source))
	}
	for dir := r.Source; dir != "/" && files.HasUsers(r.Server.Scheme); {
		dir = path.Dir(dir)
		above, err := r.system.Stat(r.ctx, dir)
		if err != nil {
			return err
		}
		if above.Mode&0o001 == 0 {
			return notPublic(r.Server.url(dir))
		}
	}
	return nil
}

func (r *remoteFetch) copyInto(stage, staged string, source files.Info) error {
	name, unpack := path.Base(r.Source), r.unpacker()
	if unpack == nil || source.Mode.IsDir() {
		limits := r.Limits
		if !source.Mode.IsDir() {
			limits = Limits{}
		}
		return write(r.ctx, staged, limits, func(t tree) error { return r.copyPath(t, r.Source, name, source) })
	}
	if untar := tarUnpacker(r.Source); untar != nil {
		return r.read(r.Source, source, func(content io.Reader) error {
			return write(r.ctx, filepath.Join(staged, name), r.Limits, func(t tree) error { return untar(t, content) })
		})
	}
	if err := write(r.ctx, stage, Limits{}, func(t tree) error { return r.copyPath(t, r.Source, stagedArchive, source) }); err != nil {
		return err
	}
	defer os.Remove(filepath.Join(stage, stagedArchive)) //nolint:errcheck // or else it goes with the stage
	return withFile(filepath.Join(stage, stagedArchive), func(archive *os.File) error {
		return write(r.ctx, filepath.Join(staged, name), r.Limits, func(t tree) error { return unpack(t, archive) })
	})
}

func (r *remoteFetch) copyPath(t tree, from, to string, info files.Info) error {
	if !info.Mode.IsDir() {
		return r.read(from, info, func(content io.Reader) error { return t.file(to, content, max(info.Size, 0), time.Time{}) })
	}
	if r.Public && !isPublic(info.Mode) {
		return notPublic(r.Server.url(from))
	}
	if err := t.dir(to); err != nil {
		return err
	}
	children, err := r.system.List(r.ctx, from)
	for i := 0; err == nil && i < len(children); i++ {
		err = r.copyPath(t, path.Join(from, children[i].Name), filepath.Join(to, children[i].Name), children[i])
	}
	return err
}

// read gives use a file's content, which fails unless it has the size that info gives.
func (r *remoteFetch) read(name string, info files.Info, use func(io.Reader) error) error {
	if r.Public && !isPublic(info.Mode) {
		return notPublic(r.Server.url(name))
	}
	content, err := r.system.Read(r.ctx, name, 0, files.Rest)
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // only read
	measured := &measuredReader{from: content, size: info.Size, limit: r.Limits.Bytes}
	err = use(measured)
	r.bytes += measured.count
	return err
}

// A measuredReader holds content to its size, or where that is negative to a limit.
type measuredReader struct {
	from               io.Reader
	size, limit, count int64
}

func (m *measuredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	switch m.count += int64(n); {
	case m.size >= 0 && (m.count > m.size || m.count < m.size && errors.Is(err, io.EOF)):
		return 0, files.ErrChanged
	case m.size < 0 && m.limit > 0 && m.count > m.limit:
		return 0, fmt.Errorf("it is larger than %d MiB (bobbin.localizer.max-unpacked-mb)", m.limit>>20)
	}
	return n, err
}

// A remoteSource is a file or directory on a server.
type remoteSource struct {
	Server *server
	Path   string
}

// checkReadable is as for the node's own files. A server that does not answer has not said yes.
func (s remoteSource) checkReadable(ctx context.Context) error {
	system, err := s.Server.open()
	if err != nil {
		return s.Server.explain(s.Path, err)
	}
	defer system.Close() //nolint:errcheck // only read
	content, err := system.Read(ctx, s.Path, 0, 0)
	if err == nil {
		return content.Close()
	}
	if errors.Is(err, syscall.EISDIR) {
		_, err = system.List(ctx, s.Path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.Server.explain(s.Path, err)
}
