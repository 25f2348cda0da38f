package runner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A stage holds copies of an application's files, for nodes to fetch:
//
//	ROOT/CLUSTER-APPLICATION-RANDOM/SECRET/N/FILE
//
// A node may read as another user, such as nobody, so the copies are readable
// by all. What keeps other users out is that they cannot list the directory
// above SECRET, nor guess it.
type stage struct {
	dir, secret string
	entries     int
}

const (
	modeOpen     = 0o755
	modeUnlisted = 0o711
)

// clusterTag tells apart the stages of clusters that share a root.
func clusterTag(address string) string {
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%x-", sum[:4])
}

func newStage(root, tag string, id yarn.ApplicationID) (*stage, error) {
	if err := makeDirs(root, modeUnlisted); err != nil {
		return nil, err
	}
	if err := checkRoot(root); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(root, tag+id.String()+"-")
	if err != nil {
		return nil, err
	}
	s := &stage{dir: dir, secret: filepath.Join(dir, rand.Text())}
	if err := errors.Join(os.Chmod(dir, modeUnlisted), makeDirs(s.secret, modeOpen)); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// makeDirs is os.MkdirAll, but whatever the umask.
func makeDirs(dir string, mode fs.FileMode) error {
	err := os.Mkdir(dir, mode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err = makeDirs(filepath.Dir(dir), mode); err == nil {
			err = os.Mkdir(dir, mode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}

// checkRoot refuses a directory in which another user could swap what is staged.
// In a shared /tmp, anyone could have made it first, or a link of its name.
func checkRoot(root string) error {
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(root)
		switch {
		case err != nil:
			return err
		case owner(info) != os.Geteuid() && owner(info) != 0:
			return fmt.Errorf("%s belongs to another user (uid %d)", root, owner(info))
		case info.IsDir() && info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0:
			return fmt.Errorf("other users may write to %s, and it is not sticky", root)
		}
	}
	return nil
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func (s *stage) remove() error { return os.RemoveAll(s.dir) }

// add lets write create a file or directory of the given name, and describes that.
func (s *stage) add(name string, write func(path string) error) (yarn.LocalResource, error) {
	s.entries++
	// The path has to pass through JSON and Java's strings.
	path := filepath.Join(s.secret, fmt.Sprint(s.entries), strings.ToValidUTF8(name, "_"))
	if err := makeDirs(filepath.Dir(path), modeOpen); err != nil {
		return yarn.LocalResource{}, err
	}
	if err := write(path); err != nil {
		return yarn.LocalResource{}, err
	}
	return client.LocalFile(path)
}

// addCopy keeps the source's name, by which a node knows how to unpack it.
func (s *stage) addCopy(ctx context.Context, source string) (yarn.LocalResource, error) {
	self, err := os.Stat(s.dir)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	return s.add(filepath.Base(source), func(path string) error { return copyTree(ctx, source, path, []fs.FileInfo{self}) })
}

// copyTree follows symbolic links, as a node does. Meeting one of the
// directories in above again would make the copy endless.
func copyTree(ctx context.Context, from, to string, above []fs.FileInfo) error {
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		source, err := os.Open(from)
		if err != nil {
			return err
		}
		defer source.Close() //nolint:errcheck // only read
		return writeFile(ctx, to, source)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a directory", from)
	case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return fmt.Errorf("%s would have to be copied into itself", from)
	}
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := makeDirs(to, modeOpen); err != nil {
		return err
	}
	for _, child := range children {
		if err := copyTree(ctx, filepath.Join(from, child.Name()), filepath.Join(to, child.Name()), append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(ctx context.Context, path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, modeOpen)
	if err != nil {
		return err
	}
	// In pieces, so that Ctrl-C need not wait for a large file.
	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(file, content, 64<<20)
		}
	}
	if errors.Is(err, io.EOF) {
		err = file.Chmod(modeOpen)
	}
	return errors.Join(err, file.Close())
}

// sweep removes this user's stages that nobody else could: those of detached
// applications that were killed, or whose AM ran as another user. Whatever
// fails is left to the next run.
func sweep(ctx context.Context, cluster *client.Client, root, tag string) {
	// Until then, an application that the cluster does not know may be about to be submitted.
	const stagingTime = 24 * time.Hour

	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), tag)
		name, _, _ := strings.Cut(rest, "-")
		id, err := yarn.ParseApplicationID(name)
		if !ours || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil || owner(info) != os.Geteuid() {
			continue
		}
		report, err := cluster.Application(ctx, id)
		unknown := errors.Is(err, yarn.ErrApplicationNotFound)
		if err != nil && !unknown {
			return
		}
		if report.State.Ended() || unknown && time.Since(info.ModTime()) > stagingTime {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}
