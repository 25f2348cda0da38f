package logstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/tfile"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The keys that come before the containers'.
const (
	versionKey = "VERSION"
	aclKey     = "APPLICATION_ACL"
	ownerKey   = "APPLICATION_OWNER"
)

// The keys of Header.ACLs.
const (
	ViewACL   = "VIEW_APP"
	ModifyACL = "MODIFY_APP"
)

// maxContainers is how many a file's listing may have.
const maxContainers = 1 << 20

// A Header says whose logs a file holds. Whoever could write the file chose it.
type Header struct {
	Owner string
	ACLs  map[string]string // in the syntax of package acl
}

// A File is one upload of one node, open for one goroutine. Its errors are the file system's, tfile.ErrCorrupt,
// or errors.ErrUnsupported for a compression such as lzo.
type File struct {
	Header
	path    string
	records *tfile.Reader
}

// OpenFile reads the index and the header of a file that has this size. The context bounds all reading of it.
func OpenFile(ctx context.Context, system files.System, path string, size int64) (*File, error) {
	f := &File{path: path, Header: Header{ACLs: map[string]string{}}}
	var err error
	f.records, err = tfile.Open(func(offset, length int64) (io.ReadCloser, error) { return system.Read(ctx, path, offset, length) }, size)
	if err != nil {
		return nil, f.wrap(err)
	}
	if err = f.readHeader(); err != nil {
		_ = f.Close()
		return nil, f.wrap(err)
	}
	return f, nil
}

// Close may be called whatever has been read.
func (f *File) Close() error { return f.records.Close() }

func (f *File) wrap(err error) error {
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // only a value's own end
		err = fmt.Errorf("%w: a value ends too soon", tfile.ErrCorrupt)
	}
	return fmt.Errorf("reading %s: %w", f.path, err)
}

func textOf(key []byte) string {
	text, _ := readText(bytes.NewReader(key)) // one that is no text is nobody's
	return text
}

func (f *File) readHeader() error {
	var hasOwner, hasACLs bool
	for record, err := range f.records.Records(func([]byte) bool { return true }) {
		if err != nil {
			return err
		}
		switch textOf(record.Key) {
		case versionKey:
		case ownerKey:
			f.Owner, err = readText(record)
			hasOwner = true
		case aclKey:
			err, hasACLs = f.readACLs(record), true
		default:
			return nil
		}
		if err != nil || hasOwner && hasACLs {
			return cutShort(err)
		}
	}
	return nil
}

func (f *File) readACLs(from io.Reader) error {
	for {
		access, err := readText(from)
		if err == io.EOF { //nolint:errorlint // only the value's own end
			return nil
		}
		var list string
		if err == nil {
			list, err = readText(from)
		}
		if err != nil {
			return err
		}
		if access == ViewACL || access == ModifyACL {
			f.ACLs[access] = list
		}
	}
}

// Containers returns those that the file has, in its order. Of Bobbin's files that reads nothing more,
// and of Hadoop's about 256 KiB for each long log.
func (f *File) Containers() (ids []yarn.ContainerID, _ error) {
	collect := func(id yarn.ContainerID) bool {
		if len(ids) == maxContainers {
			return true
		}
		ids = append(ids, id)
		return false
	}
	for _, err := range f.recordsOf(collect) {
		if err == nil {
			err = fmt.Errorf("%w: it has over %d containers", tfile.ErrCorrupt, maxContainers)
		}
		return ids, f.wrap(err)
	}
	return ids, nil
}

func (f *File) recordsOf(wanted func(yarn.ContainerID) bool) iter.Seq2[*tfile.Record, error] {
	return f.records.Records(func(key []byte) bool {
		id, err := yarn.ParseContainerID(textOf(key))
		return err == nil && (wanted == nil || wanted(id))
	})
}

// Logs yields each log of the wanted containers, or of all if that is nil, in the file's order. A log can be read
// until the next is asked for. After an error it goes on with the next container, if it can and the caller does.
func (f *File) Logs(wanted func(yarn.ContainerID) bool) iter.Seq2[*Log, error] {
	return func(yield func(*Log, error) bool) {
		for record, err := range f.recordsOf(wanted) {
			if err == nil {
				err = f.yieldLogs(record, yield)
			}
			if err == errEnough || err != nil && !yield(nil, f.wrap(err)) { //nolint:errorlint // it is never wrapped
				return
			}
		}
	}
}

func (f *File) yieldLogs(record *tfile.Record, yield func(*Log, error) bool) error {
	id, _ := yarn.ParseContainerID(textOf(record.Key))
	for {
		name, err := readText(record)
		if err == io.EOF { //nolint:errorlint // only the value's own end
			return nil
		}
		var digits string
		if err == nil {
			digits, err = readText(record)
		}
		if err != nil {
			return cutShort(err)
		}
		size, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || size < 0 {
			return fmt.Errorf("%w: a log of %s has the size %.20q", tfile.ErrCorrupt, id, digits)
		}
		log := &Log{Container: id, Name: name, Size: size, file: f, record: record, left: size}
		if !yield(log, nil) {
			return errEnough
		}
		if err := log.skip(size); err != nil {
			return err
		}
	}
}

// A Log is one of a container's files. Its Name is the writer's choice, and so may not be fit for a path.
type Log struct {
	Container yarn.ContainerID
	Name      string
	Size      int64

	file   *File
	record *tfile.Record
	left   int64
}

func (l *Log) Read(p []byte) (int, error) {
	if l.left == 0 {
		return 0, io.EOF
	}
	n, err := l.record.Read(p[:min(int64(len(p)), l.left)])
	if l.left -= int64(n); err != nil {
		err = l.file.wrap(cutShort(err))
	}
	return n, err
}

// Skip passes over n bytes, or all that are left. Unless the file is compressed, it does not read them.
func (l *Log) Skip(n int64) error {
	if err := l.skip(n); err != nil {
		return l.file.wrap(err)
	}
	return nil
}

func (l *Log) skip(n int64) error {
	n = min(n, l.left)
	skipped, err := l.record.Skip(n)
	if l.left -= skipped; err == nil && skipped < n {
		return io.ErrUnexpectedEOF
	}
	return err
}

var errEnough = errors.New("the caller has seen enough")
