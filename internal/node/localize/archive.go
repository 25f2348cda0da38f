package localize

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// unpacker goes by the source's suffix alone, as Hadoop does. Nil means a plain copy.
func (f *fetch) unpacker() func(tree, *os.File) error {
	name := strings.ToLower(f.Source)
	switch {
	case f.Type == yarn.ResourceFile:
		return nil
	case f.Type == yarn.ResourcePattern && strings.HasSuffix(name, ".jar"):
		return f.unpackPattern
	case strings.HasSuffix(name, ".jar"), strings.HasSuffix(name, ".zip"):
		return func(t tree, archive *os.File) error { return unzip(t, archive, nil) }
	case strings.HasSuffix(name, ".tar"):
		return func(t tree, archive *os.File) error { return untar(t, bufio.NewReader(archive)) }
	case strings.HasSuffix(name, ".tgz"), strings.HasSuffix(name, ".tar.gz"):
		return untarGzip
	default:
		return nil
	}
}

// unpackPattern unpacks the matching entries, and puts the jar itself beside them.
func (f *fetch) unpackPattern(t tree, jar *os.File) error {
	var only *regexp.Regexp
	if f.Pattern != "" {
		var err error
		if only, err = regexp.Compile(`^(?:` + f.Pattern + `)$`); err != nil {
			return fmt.Errorf("the pattern %q is not supported: %w", f.Pattern, err)
		}
	}
	if err := unzip(t, jar, only); err != nil {
		return err
	}
	return t.file(filepath.Base(f.Source), jar, time.Time{})
}

// unzip writes a symbolic link as a file that holds its target, as Java does.
func unzip(t tree, archive *os.File, only *regexp.Regexp) error {
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	entries, err := zip.NewReader(archive, info.Size())
	if err != nil {
		return err
	}
	for _, entry := range entries.File {
		if only != nil && !only.MatchString(entry.Name) {
			continue
		}
		if err := unzipEntry(t, entry); err != nil {
			return fmt.Errorf("entry %q: %w", entry.Name, err)
		}
	}
	return nil
}

func unzipEntry(t tree, entry *zip.File) error {
	if strings.HasSuffix(entry.Name, "/") {
		return t.dir(entry.Name)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	return errors.Join(t.file(entry.Name, content, entry.Modified), content.Close())
}

func untarGzip(t tree, archive *os.File) error {
	content, err := gzip.NewReader(archive)
	if errors.Is(err, io.EOF) {
		return errors.New("the archive is an empty file")
	}
	if err != nil {
		return err
	}
	if err := untar(t, content); err != nil {
		return err
	}
	// Only the end of the stream shows whether its checksum is right. What
	// follows the last entry is padding, of one tar record at most. Some tools
	// pad the compressed stream as well, which gzip(1) lets pass.
	if _, err := io.CopyN(io.Discard, content, copyChunk); !errors.Is(err, io.EOF) && !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

func untar(t tree, archive io.Reader) error {
	entries := tar.NewReader(archive)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch entry.Typeflag {
		case tar.TypeDir:
			err = t.dir(entry.Name)
		case tar.TypeReg, tar.TypeGNUSparse:
			err = t.file(entry.Name, entries, entry.ModTime)
		case tar.TypeSymlink:
			err = t.symlink(entry.Name, entry.Linkname)
		case tar.TypeLink:
			err = t.hardLink(entry.Name, entry.Linkname)
		case tar.TypeXGlobalHeader: // git archive's note of its commit
		default:
			err = errors.New("devices, FIFOs and other special files are not supported")
		}
		if err != nil {
			return fmt.Errorf("entry %q: %w", entry.Name, err)
		}
	}
}
