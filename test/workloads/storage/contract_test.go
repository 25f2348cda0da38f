// Package storage tests Bobbin's file systems against real HDFS and a real S3 server, and jobs whose resources lie on them.
package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// patient keeps a slow machine from passing for a server that hangs.
var patient = stock.Settings{"bobbin.files.stall-timeout-ms": "600000", "bobbin.files.retry-ms": "300000"}

var must = check.OK

func open(t testing.TB, site stock.Settings, user, root string) files.System {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Defaults: patient.With(site)})
	must(t, err)
	settings, err := loaded.FileSystems()
	must(t, err)
	on, err := url.Parse(root)
	must(t, err)
	system, err := files.Open(settings, files.User{Name: user}, *on)
	must(t, err)
	t.Cleanup(func() { must(t, system.Close()) })
	return system
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // never fails
	return content
}

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		for piece := range slices.Chunk(content, 100_000) {
			if _, err := to.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func put(t testing.TB, system files.System, name string, content []byte) files.Info {
	t.Helper()
	must(t, system.MakeDirs(t.Context(), path.Dir(name), 0o755))
	must(t, system.Write(t.Context(), name, 0o644, writing(content)))
	info, err := system.Stat(t.Context(), name)
	must(t, err)
	return info
}

func read(ctx context.Context, system files.System, name string, offset, length int64) ([]byte, error) {
	content, err := system.Read(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	all, err := io.ReadAll(content)
	return all, errors.Join(err, content.Close())
}

func wantContent(t testing.TB, system files.System, name string, offset, length int64, want []byte) {
	t.Helper()
	got, err := read(t.Context(), system, name, offset, length)
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes of %s from %d: got %d bytes and %v, want %d that match", length, name, offset, len(got), err, len(want))
	}
}

func wantNames(t testing.TB, system files.System, dir string, want ...string) {
	t.Helper()
	infos, err := system.List(t.Context(), dir)
	must(t, err)
	var got []string
	for _, info := range infos {
		if info.Mode.IsDir() {
			info.Name += "/"
		}
		got = append(got, info.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s lists %q, want %q", dir, got, want)
	}
}

func wantError(t testing.TB, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// testContract holds a file system to what files.System promises, in a directory that exists.
func testContract(t *testing.T, system files.System, root string, hasModes bool) {
	for name, test := range map[string]func(*testing.T, files.System, string){
		"ranges": testRanges, "names": testNames, "replacing": testReplacing, "absence": testAbsence, "removing": testRemoving,
	} {
		t.Run(name, func(t *testing.T) { test(t, system, root+"/"+name) })
	}
	if hasModes {
		t.Run("modes", func(t *testing.T) { testModes(t, system, root+"/modes") })
	}
}

func testRanges(t *testing.T, system files.System, dir string) {
	const size = 9<<20 + 123 // several blocks, stripes and parts
	content, name, began := noise(size), dir+"/large", time.Now()
	if info := put(t, system, name, content); info.Name != "large" || info.Size != size || !info.Mode.IsRegular() || info.Modified.Before(began.Add(-2*time.Second)) {
		t.Errorf("got %+v", info)
	}
	wantContent(t, system, name, 0, files.Rest, content)
	wantContent(t, system, name, 2<<20-7, 1<<20+9, content[2<<20-7:3<<20+2])
	wantContent(t, system, name, size-5, files.Rest, content[size-5:])
	wantContent(t, system, name, size-5, 6, content[size-5:])
	wantContent(t, system, name, 0, 1, content[:1])
	wantContent(t, system, name, 3, 0, nil)
	wantContent(t, system, name, size, 1, nil)
	wantContent(t, system, name, size+1, files.Rest, nil)
	put(t, system, dir+"/empty", nil)
	wantContent(t, system, dir+"/empty", 0, files.Rest, nil)
}

func testNames(t *testing.T, system files.System, dir string) {
	const odd = "a b+c%20;d=é&?#"
	put(t, system, dir+"/"+odd, []byte("odd"))
	put(t, system, dir+"/z/deep", []byte("deep"))
	must(t, system.MakeDirs(t.Context(), dir+"/z-/empty", 0o755))
	must(t, system.MakeDirs(t.Context(), dir+"/z-/empty", 0o755))
	wantNames(t, system, dir, odd, "z/", "z-/")
	wantNames(t, system, dir+"/z-/empty")
	wantContent(t, system, dir+"/"+odd, 0, files.Rest, []byte("odd"))
	listed, err := system.List(t.Context(), dir)
	must(t, err)
	if info, err := system.Stat(t.Context(), dir+"/"+odd); err != nil || info.Size != listed[0].Size || !info.Modified.Equal(listed[0].Modified) {
		t.Errorf("listed as %+v, but Stat gives %+v, %v", listed[0], info, err)
	}
	if _, err := read(t.Context(), system, dir+"/z", 0, files.Rest); err == nil {
		t.Error("a directory was read as a file")
	}
	if _, err := system.List(t.Context(), dir+"/z/deep"); err == nil {
		t.Error("a file was listed as a directory")
	}
	if err := system.MakeDirs(t.Context(), dir+"/z/deep", 0o755); err == nil {
		t.Error("a file passed for a directory")
	}
}

func testReplacing(t *testing.T, system files.System, dir string) {
	name := dir + "/file"
	put(t, system, name, []byte("the first"))
	put(t, system, name, []byte("second"))
	for _, size := range []int{0, 9 << 20} {
		own := fmt.Errorf("the writer's own failure, after %d bytes", size)
		wantError(t, "a write that is abandoned", system.Write(t.Context(), name, 0o644, func(to io.Writer) error {
			must(t, writing(noise(size))(to))
			return own
		}), own)
	}
	wantContent(t, system, name, 0, files.Rest, []byte("second"))
	wantNames(t, system, dir, "file")
}

func testAbsence(t *testing.T, system files.System, dir string) {
	put(t, system, dir+"/absentee", nil)
	_, err := system.Stat(t.Context(), dir+"/absent")
	wantError(t, "Stat", err, fs.ErrNotExist)
	_, err = system.List(t.Context(), dir+"/absent")
	wantError(t, "List", err, fs.ErrNotExist)
	_, err = system.Read(t.Context(), dir+"/absent", 0, 1)
	wantError(t, "Read", err, fs.ErrNotExist)
	must(t, system.RemoveAll(t.Context(), dir+"/absent/below"))
}

func testRemoving(t *testing.T, system files.System, dir string) {
	must(t, system.MakeDirs(t.Context(), dir, 0o755))
	for _, name := range []string{"/app_1/a/b", "/app_1/c", "/app_10/kept", "/file"} {
		put(t, system, dir+name, nil)
	}
	must(t, system.RemoveAll(t.Context(), dir+"/app_1"))
	must(t, system.RemoveAll(t.Context(), dir+"/file"))
	wantNames(t, system, dir, "app_10/")
	must(t, system.RemoveAll(t.Context(), dir+"/app_10"))
	wantNames(t, system, dir)
}

func testModes(t *testing.T, system files.System, dir string) {
	must(t, system.MakeDirs(t.Context(), dir+"/a/b", fs.ModeSticky|0o777))
	must(t, system.Write(t.Context(), dir+"/a/b/file", 0o640, writing([]byte("x"))))
	for name, want := range map[string]fs.FileMode{"/a": fs.ModeDir | fs.ModeSticky | 0o777, "/a/b": fs.ModeDir | fs.ModeSticky | 0o777, "/a/b/file": 0o640} {
		if info, err := system.Stat(t.Context(), dir+name); err != nil || info.Mode != want {
			t.Errorf("%s has the mode %v (%v), want %v", name, info.Mode, err, want)
		}
	}
	wantError(t, "a write with no directory", system.Write(t.Context(), dir+"/absent/file", 0o644, writing(nil)), fs.ErrNotExist)
}

func TestLocalContract(t *testing.T) { testContract(t, open(t, nil, "", "file:/"), t.TempDir(), true) }
