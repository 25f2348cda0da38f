package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/getent"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/tfile"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Hadoop's modes. All that is below the root has the root's group, whose members can thus read every log.
const (
	rootMode = fs.ModeSticky | 0o777
	dirMode  = 0o770
	fileMode = 0o640
)

// A tree is what changing a place takes of a files.System.
type tree interface {
	Stat(ctx context.Context, path string) (files.Info, error)
	List(ctx context.Context, dir string) ([]files.Info, error)
	Write(ctx context.Context, path string, mode fs.FileMode, fill func(io.Writer) error) error
	MakeDirs(ctx context.Context, dir string, mode fs.FileMode) error
	RemoveAll(ctx context.Context, path string) error
	io.Closer
}

func openTree(settings config.FileSystems, root url.URL, user files.User, owner int) (tree, error) {
	if root.Scheme == "file" {
		return sharedDir{top: root.Path, owner: owner}, nil
	}
	return files.Open(settings, user, root)
}

// An Uploader is one node, acting for one application.
type Uploader struct {
	Settings    config.Aggregation
	Node        yarn.NodeID
	Application yarn.ApplicationID
	User        files.User
	// UID is to own what is made on file:. It is -1 for the process's own user.
	UID int
	Log *slog.Logger
}

// An Upload is an application's directory, open for one node's files.
type Upload struct {
	Uploader
	tree tree
	dir  string
}

// Location returns the URL of the application's directory, as Hadoop would write it.
func (u Uploader) Location() string { return appURL(u.Settings.Place, u.User.Name, u.Application) }

// Open makes the application's directory as its user, and first the root as the node's, if that is missing.
func (u Uploader) Open(ctx context.Context) (*Upload, error) {
	root, dirs := u.Settings.Place.Root, AppDirs(u.Settings.Place, false, u.User.Name, u.Application)
	if dirs == nil {
		return nil, fmt.Errorf("no directory can be named %.100q: %w", u.User.Name, errors.ErrUnsupported)
	}
	t, err := openTree(u.Settings.FileSystems, root, u.User, u.UID)
	if err != nil {
		return nil, err
	}
	if _, err = t.Stat(ctx, root.Path); errors.Is(err, fs.ErrNotExist) {
		if err = u.makeRoot(ctx); err != nil {
			err = fmt.Errorf("making the directory of %s, which needs the mode 1777: %w", config.RemoteLogDirKey, err)
		}
	}
	if err == nil {
		err = t.MakeDirs(ctx, dirs[0], dirMode)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return &Upload{u, t, dirs[0]}, nil
}

func (u Uploader) makeRoot(ctx context.Context) error {
	root := u.Settings.Place.Root
	system, err := files.Open(u.Settings.FileSystems, files.Self(u.Settings.FileSystems), root)
	if err != nil {
		return err
	}
	defer system.Close() //nolint:errcheck // every call has been answered
	// This comes first, as what others make in the root before it has its group keeps the wrong one.
	group := u.Settings.Group
	if group == "" {
		own, _ := getent.GroupNames(ctx, []string{strconv.Itoa(os.Getegid())}) // as in Hadoop, it may have none
		group = strings.Join(own, "")
	}
	if root.Scheme == "file" {
		err = safedir.Make(root.Path, rootMode)
	} else if err = system.MakeDirs(ctx, path.Dir(root.Path), 0o755); err == nil {
		err = system.MakeDirs(ctx, root.Path, rootMode)
	}
	if err != nil {
		return err
	}
	if group != "" {
		if err := system.SetGroup(ctx, root.Path, group); err != nil {
			u.Log.Warn("made the directory for aggregated logs, but cannot give it its group", "directory", root.Path, "group", group, "error", err)
		}
	}
	return nil
}

// Close ends the use of the file system.
func (u *Upload) Close() error { return u.tree.Close() }

// NewName returns a free name for the node's next file. It has the time in it if the node
// is to write several, or if one is there already, as from Hadoop's node on the same port.
func (u *Upload) NewName(ctx context.Context, several bool) (string, error) {
	var stamp time.Time
	if several {
		stamp = time.Now()
	}
	for next := time.Now(); ; next = next.Add(time.Millisecond) {
		name := FileName(u.Node, stamp)
		if _, err := u.tree.Stat(ctx, path.Join(u.dir, name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		stamp = next
	}
}

// Write makes or replaces a file, whole or not at all. fill may be called more than once.
func (u *Upload) Write(ctx context.Context, name string, acls map[string]string, fill func(*Writer) error) error {
	return u.tree.Write(ctx, path.Join(u.dir, name), fileMode, func(to io.Writer) error {
		w, err := NewWriter(to, tfile.Compression(u.Settings.Compression), Header{Owner: u.User.Name, ACLs: acls})
		if err == nil {
			err = fill(w)
		}
		if err != nil {
			return err
		}
		return w.Close()
	})
}

// DropUnfinished removes what earlier tries at a file have left.
func (u *Upload) DropUnfinished(ctx context.Context, name string) error {
	infos, err := u.tree.List(ctx, u.dir)
	for _, info := range infos {
		if strings.HasPrefix(info.Name, name+".") && strings.HasSuffix(info.Name, files.Unfinished) {
			err = errors.Join(err, u.tree.RemoveAll(ctx, path.Join(u.dir, info.Name)))
		}
	}
	return err
}

// DropOldest leaves as many of the node's files as the settings allow.
func (u *Upload) DropOldest(ctx context.Context) error {
	infos, err := u.tree.List(ctx, u.dir)
	infos = slices.DeleteFunc(infos, func(info files.Info) bool { return !IsFileOf(info.Name, u.Node) })
	slices.SortFunc(infos, func(a, b files.Info) int { return strings.Compare(a.Name, b.Name) }) // which end in their times
	for _, info := range infos[:max(len(infos)-u.Settings.RolledFiles, 0)] {
		err = errors.Join(err, u.tree.RemoveAll(ctx, path.Join(u.dir, info.Name)))
	}
	return err
}
