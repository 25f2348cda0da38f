package shuffle

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func contents(t testing.TB, file *File) string {
	t.Helper()
	text, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
	must(t, err)
	return string(text)
}

func TestOnlyTheApplicationsOwnFilesAreOpened(t *testing.T) {
	top := t.TempDir()
	in := func(name string) string { return filepath.Join(top, name) }
	files := Files{in("gone"), in("empty"), in("app")}
	must(t, os.Mkdir(in("empty"), 0o700), os.MkdirAll(in("app/dir"), 0o700), os.Mkdir(in("app2"), 0o700),
		os.WriteFile(in("app/data"), []byte("mine"), 0o600), os.WriteFile(in("app2/data"), []byte("theirs"), 0o600),
		os.Symlink("data", in("app/alias")), os.Symlink("../app2/data", in("app/out")), os.Symlink(in("app2"), in("app/away")),
		syscall.Mkfifo(in("app/fifo"), 0o600))
	refused := []string{"out", "away/data", "../app2/data", "fifo", "dir", "dir/../../app2/data"}
	if os.Geteuid() == 0 {
		must(t, os.WriteFile(in("app/strangers"), nil, 0o644), os.Chown(in("app/strangers"), 12345, 12345))
		refused = append(refused, "strangers")
	}

	// What the other application has had opened is no nearer to this one.
	opener := NewOpener()
	theirs, err := opener.Open(Files{in("app2")}, in("app2/data"))
	must(t, err)
	theirs.Release()
	if _, err := opener.Open(files, in("app2/data")); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a directory whose name begins the same: %v", err)
	}

	for how, open := range map[string]func(string) (*File, error){
		"Find": func(name string) (*File, error) { return opener.Find(files, name) },
		"Open": func(name string) (*File, error) { return opener.Open(files, in("app")+"/"+name) },
	} {
		for _, name := range []string{"data", "alias"} {
			file, err := open(name)
			must(t, err)
			if text := contents(t, file); text != "mine" {
				t.Errorf("%s(%s) has %q", how, name, text)
			}
			file.Release()
		}
		for _, name := range refused {
			if _, err := open(name); err == nil || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s(%s) was not refused: %v", how, name, err)
			}
		}
		if _, err := open("absent"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s(absent): %v", how, err)
		}
	}

	for _, path := range []string{"app2/data", "app/away/data"} {
		if files.Remove(in(path)) == nil {
			t.Errorf("%s was removed", path)
		}
	}
	must(t, files.Remove(in("app/data")))
	if _, err := opener.Find(files, "data"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its removal: %v", err)
	}
}
