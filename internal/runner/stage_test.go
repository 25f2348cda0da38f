package runner

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestAStageIsReadableButCannotBeFound(t *testing.T) {
	dir := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o077))
	source := filepath.Join(dir, "source")
	must(t, os.MkdirAll(filepath.Join(source, "sub"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "target"), []byte("text"), 0o600))
	must(t, os.Symlink("../../target", filepath.Join(source, "sub", "link")))

	root := filepath.Join(dir, "new", "root")
	area, err := openStagingArea(nil, peer.Caller{Site: config.Client{StagingDir: root}}, false)
	must(t, err)
	s, err := area.newStage(t.Context(), yarn.ApplicationID{})
	must(t, err)
	resource, err := s.addCopy(t.Context(), source)
	must(t, err)
	copied := filepath.Join(resource.URL.Path, "sub", "link")
	if text, err := os.ReadFile(copied); string(text) != "text" {
		t.Errorf("the copy holds %q (%v)", text, err)
	}
	for path := copied; path != dir; path = filepath.Dir(path) {
		want := fs.FileMode(0o711)
		if isWithin(path, s.secret) {
			want = 0o755
		}
		info, err := os.Lstat(path)
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s: got %v, want %v", path, info.Mode(), want)
		}
	}

	_, err = s.addCopy(t.Context(), dir)
	wantError(t, err, "into itself")
	must(t, syscall.Mkfifo(filepath.Join(source, "fifo"), 0o600))
	_, err = s.addCopy(t.Context(), source)
	wantError(t, err, "neither a file nor a directory")
}

func TestAStagingDirThatOthersControlIsRefused(t *testing.T) {
	root := t.TempDir()
	must(t, os.Chmod(root, 0o777))
	wantError(t, checkRoot(root), "other users may write")
	must(t, os.Chmod(root, fs.ModeSticky|0o777))
	must(t, checkRoot(root))

	if os.Geteuid() == 0 { // only root can make a link that is another user's
		link := filepath.Join(t.TempDir(), "link")
		must(t, os.Symlink(root, link))
		must(t, os.Lchown(link, 12345, 12345))
		wantError(t, checkRoot(link), "belongs to another user (uid 12345)")
	}
}

func TestTheNextRunSweepsUpAfterDetachedOnes(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, nil)
	detach := func() (id yarn.ApplicationID) {
		r := begin(t, cluster, script(1, "sleep 600"), func(o *Options) { o.Detach = true })
		r.wantStatus(t, 0)
		must(t, id.UnmarshalText([]byte(strings.TrimSpace(r.stdout.String()))))
		return id
	}
	killed, live := detach(), detach()
	must(t, connect(t, cluster.ConfDir).Kill(t.Context(), killed, ""))
	otherClusters := filepath.Join(cluster.StagingDir, clusterTag("elsewhere")+killed.String()+"-1")
	must(t, os.Mkdir(otherClusters, 0o700))

	begin(t, cluster, script(1, "true")).wantStatus(t, 0)
	must(t, os.Remove(otherClusters))
	if left, _ := os.ReadDir(cluster.StagingDir); len(left) != 1 || !strings.Contains(left[0].Name(), live.String()) {
		t.Errorf("still staged: %v, want only that of %s", left, live)
	}
}
