package localize

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// zipOf and tarOf take names, each of which is also its file's text. In a tar,
// "a -> b" is a symbolic link and "a => b" a hard one.
func zipOf(t *testing.T, names ...string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range names {
		file, err := w.Create(name)
		if err == nil && !strings.HasSuffix(name, "/") {
			_, err = io.WriteString(file, name)
		}
		must(t, err)
	}
	must(t, w.Close())
	return b.Bytes()
}

var packed = time.Unix(1_600_000_000, 0)

func tarOf(t *testing.T, names ...string) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, name := range names {
		header := &tar.Header{Name: name, Size: int64(len(name)), Mode: 0o6777, ModTime: packed}
		if from, to, ok := strings.Cut(name, " -> "); ok {
			header = &tar.Header{Name: from, Linkname: to, Typeflag: tar.TypeSymlink}
		} else if from, to, ok := strings.Cut(name, " => "); ok {
			header = &tar.Header{Name: from, Linkname: to, Typeflag: tar.TypeLink}
		} else if strings.HasSuffix(name, "/") {
			header = &tar.Header{Name: name, Typeflag: tar.TypeDir}
		}
		must(t, w.WriteHeader(header))
		_, err := io.WriteString(w, name[:header.Size])
		must(t, err)
	}
	must(t, w.Close())
	return b.Bytes()
}

func gzipped(t *testing.T, content []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(content)
	must(t, err, w.Close())
	return b.Bytes()
}

func TestUnpackingGoesByTypeAndSuffix(t *testing.T) {
	s := newSite(t, nil)
	names := []string{"./", "a", "empty/", "lib/b"}
	unpacked := map[string]string{"a": "a", "lib/b": "lib/b"}
	jar, tarball := zipOf(t, names...), tarOf(t, names...)
	for name, content := range map[string][]byte{
		"x.zip": jar, "X.JAR": jar, "x.tar": tarball, "x.tgz": gzipped(t, tarball), "x.tar.gz": gzipped(t, tarball),
		"padded.tgz": append(gzipped(t, tarball), make([]byte, 512)...),
	} {
		path := s.write(name, content)
		s.mustFetch(s.resource(path, yarn.ResourceArchive), unpacked)
		s.mustFetch(s.resource(path, yarn.ResourceFile), map[string]string{".": string(content)})
	}
	s.mustFetch(s.resource(s.write("x.whl", jar), yarn.ResourceArchive), map[string]string{".": string(jar)})

	pattern := s.resource(s.write("job.jar", jar), yarn.ResourcePattern)
	pattern.Pattern = "(?:classes/|lib/).*|ib"
	s.mustFetch(pattern, map[string]string{"lib/b": "lib/b", "job.jar": string(jar)})
	pattern.Pattern = "lib"
	s.mustFetch(pattern, map[string]string{"job.jar": string(jar)})
	s.mustFetch(s.resource(filepath.Join(s.dir, "x.zip"), yarn.ResourcePattern), unpacked)

	s.write("tree.zip/sub/f", []byte("f"))
	must(t, os.Symlink("sub/f", filepath.Join(s.dir, "tree.zip/link")))
	s.mustFetch(s.resource(filepath.Join(s.dir, "tree.zip"), yarn.ResourceArchive), map[string]string{"sub/f": "f", "link": "f"})
}

func TestTarKeepsLinksAndTimes(t *testing.T) {
	s := newSite(t, nil)
	archive := s.write("env.tar", tarOf(t, "bin/python -> /usr/bin/python3", "lib/a", "lib64 -> lib", "lib64/b", "copy => lib/a", "/rooted"))
	dir := s.mustFetch(s.resource(archive, yarn.ResourceArchive), map[string]string{
		"bin/python": "-> /usr/bin/python3", "lib64": "-> lib", "lib/a": "lib/a", "lib/b": "lib64/b", "copy": "lib/a", "rooted": "/rooted",
	})
	info, err := os.Stat(filepath.Join(dir, "lib/a"))
	must(t, err)
	if !info.ModTime().Equal(packed) || info.Mode() != 0o500 {
		t.Errorf("lib/a has time %v and mode %v", info.ModTime(), info.Mode())
	}
}

func TestArchivesCannotWriteOutside(t *testing.T) {
	s := newSite(t, nil)
	victim := s.write("outside/victim", []byte("untouched"))
	outside, up := filepath.Dir(victim), "../../../../../../outside"
	for name, archive := range map[string][]byte{
		"dots.zip":     zipOf(t, "fine", up+"/new"),
		"dir.zip":      zipOf(t, up+"/new/"),
		"dots.tar":     tarOf(t, "a/../"+up+"/victim"),
		"absolute.tar": tarOf(t, "link -> "+outside, "link/new"),
		"relative.tar": tarOf(t, "link -> "+up, "link/victim"),
		"chain.tar":    tarOf(t, "a -> .", "a/b -> ..", "b/new"),
		"hard.tar":     tarOf(t, "link => "+up+"/victim"),
		"through.tar":  tarOf(t, "dir -> "+outside, "link => dir/victim"),
	} {
		s.mustRefuse(s.resource(s.write(name, archive), yarn.ResourceArchive), "entry ")
	}
	s.mustFetch(s.resource(s.write("over.tar", tarOf(t, "f -> "+victim, "f")), yarn.ResourceArchive), map[string]string{"f": "f"})
	s.mustFetch(s.resource(s.write("rooted.zip", zipOf(t, victim)), yarn.ResourceArchive), map[string]string{victim[1:]: victim})
	if diff := cmp.Diff(map[string]string{"victim": "untouched"}, contents(t, outside)); diff != "" {
		t.Error(diff)
	}
}

func TestAnEmptyArchiveIsNamed(t *testing.T) {
	s := newSite(t, nil)
	s.mustRefuse(s.resource(s.write("a.tgz", nil), yarn.ResourceArchive), "a.tgz: the archive is an empty file")
}

func TestUnpackingIsLimited(t *testing.T) {
	s := newSite(t, nil).restarted(func(o *Options) { o.Limits = Limits{Bytes: 1 << 20, Entries: 4} })
	var huge bytes.Buffer // its header alone refuses it
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "f", Size: 1 << 40}))
	s.write("wide/a", make([]byte, 1<<19))
	s.write("wide/b", make([]byte, 1<<19+1))
	s.mustRefuse(s.resource(filepath.Join(s.dir, "wide"), yarn.ResourceFile), "more than 1 MiB", "max-unpacked-mb")
	s.mustRefuse(s.resource(s.write("huge.tar", huge.Bytes()), yarn.ResourceArchive), "max-unpacked-mb")
	for name, archive := range map[string][]byte{
		"many.zip":    zipOf(t, "a", "b", "c", "d", "e"),
		"listing.zip": zipOf(t, slices.Repeat([]string{strings.Repeat("n", 60_000) + "/"}, 80)...),
		"links.tar":   tarOf(t, "a", "b -> a", "c => a", "d/", "a"),
		"implied.tar": tarOf(t, "a/b/c/d/e"),
	} {
		s.mustRefuse(s.resource(s.write(name, archive), yarn.ResourceArchive), "more than 4 entries", "max-unpacked-entries")
	}
	s.mustFetch(s.resource(s.write("fits.tar", tarOf(t, "a/b/c/d")), yarn.ResourceArchive), map[string]string{"a/b/c/d": "a/b/c/d"})
	s.use(s.resource(s.write("plain", make([]byte, 2<<20)), yarn.ResourceFile))
}
