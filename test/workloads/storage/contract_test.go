package storage

import (
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/files"
)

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
