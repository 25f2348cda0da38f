package safedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	if must(t, err); info.Mode().Perm() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
	}
}

func TestOnlyTheLeafIsPrivate(t *testing.T) {
	dir := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, os.Mkdir(dir+"/disk", 0o700), os.Symlink(dir+"/disk", dir+"/far"), os.Symlink("far/../disk", dir+"/near"))
	must(t, Make(dir+"/near/a/b", 0o700))
	wantMode(t, dir+"/disk", 0o700)
	wantMode(t, dir+"/disk/a", 0o755)
	wantMode(t, dir+"/disk/a/b", 0o700)

	must(t, os.Symlink("loop", dir+"/loop"), os.WriteFile(dir+"/file", nil, 0o600))
	wantError(t, Make(dir+"/loop", 0o700), "too many levels")
	wantError(t, Make(dir+"/file/a", 0o700), "file is not a directory")
}

// described is a directory that only root could really make.
type described struct {
	fs.FileInfo
	mode fs.FileMode
	stat syscall.Stat_t
}

func (d described) Mode() fs.FileMode { return d.mode }
func (d described) IsDir() bool       { return true }
func (d described) Sys() any          { return &d.stat }

func TestOnlyDangerIsRefused(t *testing.T) {
	const root, ann, bob = 0, 1000, 1001
	private := t.TempDir()
	must(t, os.Chmod(private, 0o700))
	for name, c := range map[string]struct {
		daemon       int
		path         string
		owner, group uint32
		mode         fs.FileMode
		last         bool
		want         string
	}{
		"sticky":                   {root, "/tmp", root, root, fs.ModeSticky | 0o777, false, ""},
		"not sticky":               {root, "/scratch", root, root, 0o777, false, "chmod"},
		"not sticky, unprivileged": {ann, "/scratch", root, root, 0o777, false, "chmod"},
		"out of others' reach":     {root, filepath.Join(private, "a"), root, bob, 0o777, false, ""},
		"root under umask 002":     {root, "/data", root, root, 0o775, true, ""},
		"root and a group":         {root, "/data", root, bob, 0o775, true, "chmod"},
		"Ubuntu's logs":            {root, "/var/log", root, 104, 0o775, false, ""},
		"root below a user":        {root, "/data", bob, bob, 0o755, false, "chown -h 0"},
		"a user's own tree":        {ann, "/home/ann", ann, bob, 0o777, false, ""},
		"below a colleague":        {ann, "/data", bob, bob, 0o775, false, ""},
		"a colleague's":            {ann, "/data", bob, bob, 0o775, true, "chown -h 1000"},
		"made first":               {ann, "/tmp/hadoop-ann", bob, bob, 0o755, false, "uid 1001"},
	} {
		t.Run(name, func(t *testing.T) {
			info := described{mode: c.mode, stat: syscall.Stat_t{Uid: c.owner, Gid: c.group}}
			wantError(t, check(c.path, info, c.last, c.daemon), c.want)
		})
	}
}

func TestFilesArePrivateAndNoLinks(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/file", nil, 0o600), os.Chmod(dir+"/file", 0o644), os.Symlink("file", dir+"/link"))
	_, err := OpenFile(dir+"/link", os.O_RDWR|os.O_CREATE, 0o600)
	wantError(t, err, "link is a symbolic link")
	file, err := OpenFile(dir+"/file", os.O_RDWR, 0o600)
	must(t, err, file.Close())
	wantMode(t, dir+"/file", 0o600)
}
