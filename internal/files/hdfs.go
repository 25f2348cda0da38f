package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

// hdfs speaks HDFS's own protocols. The library cannot stripe, so erasure-coded content goes through WebHDFS, where a DataNode does that.
type hdfs struct {
	service config.HDFS
	id      *identity
	dialer  dialer
	web     *webHDFS
}

// encryptedFlag is HAS_CRYPT, which a directory in an encryption zone has too.
const encryptedFlag = 2

var errEncrypted = refuse(errors.ErrUnsupported, "it is in an encryption zone, which is not supported")

func status(info fs.FileInfo) *gohdfs.FileStatus { return info.Sys().(*gohdfs.FileStatus) }

func isEncrypted(info fs.FileInfo) bool {
	return status(info).GetFileEncryptionInfo() != nil || status(info).GetFlags()&encryptedFlag != 0
}

func isStriped(info fs.FileInfo) bool { return status(info).GetEcPolicy() != nil }

func hdfsInfo(info fs.FileInfo) Info {
	return Info{Name: info.Name(), Size: info.Size(), Modified: info.ModTime(), Mode: info.Mode(), Owner: status(info).GetOwner()}
}

func (h *hdfs) stat(ctx context.Context, name string) (found Info, err error) {
	err = h.with(ctx, name, func(_ *session, info fs.FileInfo) error {
		found = hdfsInfo(info)
		return nil
	})
	return found, err
}

func (h *hdfs) list(ctx context.Context, dir string) (infos []Info, err error) {
	err = h.with(ctx, dir, func(s *session, info fs.FileInfo) error {
		if !info.IsDir() {
			return errFile
		}
		entries, err := s.ReadDir(dir)
		for _, entry := range entries {
			infos = append(infos, hdfsInfo(entry))
		}
		return err
	})
	return infos, err
}

func (h *hdfs) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, string, error) {
	var file *gohdfs.FileReader
	s, err := h.begin(ctx, name, func(s *session, info fs.FileInfo) (err error) {
		switch {
		case info.IsDir():
			return errDirectory
		case isEncrypted(info):
			return errEncrypted
		case isStriped(info) && info.Size() > 0:
			defaults, err := s.ServerDefaults()
			if err != nil {
				return err
			}
			if h.webExposes(defaults) {
				return throughWeb(errExposed)
			}
		}
		if file, err = s.Open(name); err != nil {
			return err
		}
		// This asks where the blocks are, which is when the NameNode checks the right to read.
		if _, err := file.Read(nil); err != nil && err != io.EOF { //nolint:errorlint // only the bare one is the file's end
			return err
		}
		_, err = file.Seek(min(offset, file.Stat().Size()), io.SeekStart)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	info := file.Stat()
	version, length := hdfsVersion(status(info).GetFileId(), info.ModTime()), within(info.Size(), offset, length)
	if isStriped(info) && length > 0 {
		s.end()
		content, version, err := h.web.open(ctx, name, offset, length)
		return content, version, throughWeb(err)
	}
	return &sized{sessionFile{s, file}, length}, version, nil
}

func hdfsVersion(id uint64, modified time.Time) string { return fmt.Sprint(id, modified.UnixMilli()) }

var errExposed = refuse(errors.ErrUnsupported, "it would not be protected as the settings ask, unless dfs.http.policy is HTTPS_ONLY")

// webExposes reports whether WebHDFS would show the network a token, or content, that the site's settings or the NameNode's guard.
func (h *hdfs) webExposes(defaults gohdfs.ServerDefaults) bool {
	s := h.service
	return s.Kerberos != nil && !s.WebTLS &&
		(s.Encrypted || defaults.EncryptDataTransfer || s.Protection == "privacy" || s.Protection == "integrity" || len(s.Kerberos.Protection) > 0 && !slices.Contains(s.Kerberos.Protection, sasl.Authentication))
}

func throughWeb(err error) error {
	if err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrTokenDead) {
		return err
	}
	return fmt.Errorf("erasure-coded files go through WebHDFS (dfs.namenode.http-address): %w", err)
}

// sessionFile ends its session when it is closed.
type sessionFile struct {
	session *session
	file    *gohdfs.FileReader
}

func (f sessionFile) Read(p []byte) (n int, err error) {
	err = f.session.do(func() (err error) {
		n, err = f.file.Read(p)
		return err
	})
	if err != nil && !isRefusal(err) {
		err = fmt.Errorf("no DataNode gave a block of it: %w", err)
	}
	return n, err
}

func (f sessionFile) Close() error {
	f.session.end()
	return nil
}

func (h *hdfs) create(ctx context.Context, name string, mode fs.FileMode, fill func(io.Writer) error) error {
	var striped, mayDetour bool
	err := h.with(ctx, path.Dir(name), func(s *session, dir fs.FileInfo) error {
		switch striped = isStriped(dir); {
		case !dir.IsDir():
			return errFile
		case isEncrypted(dir):
			return errEncrypted
		}
		defaults, err := s.ServerDefaults()
		switch {
		case err != nil:
			return err
		case striped && h.webExposes(defaults):
			return throughWeb(errExposed)
		case striped:
			return nil
		}
		mayDetour = h.service.WebTLS || h.service.Protection == "" && !defaults.EncryptDataTransfer && !h.webExposes(defaults)
		return h.writeBlocks(ctx, s, defaults, name, mode, fill)
	})
	switch {
	case err == nil && striped:
		return throughWeb(h.web.create(ctx, name, mode, fill))
	case err != nil && mayDetour && !isRefusal(err) && ctx.Err() == nil:
		// A NameNode goes on offering a dead DataNode for ten minutes. The library cannot decline it, but another DataNode can.
		detourErr := h.web.create(ctx, name, mode, fill)
		if detourErr == nil || errors.Is(detourErr, errAbandoned) {
			return detourErr
		}
		return fmt.Errorf("%w; and through WebHDFS: %v", err, detourErr) //nolint:errorlint // a site need not have it
	}
	return err
}

func (h *hdfs) writeBlocks(ctx context.Context, s *session, defaults gohdfs.ServerDefaults, name string, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := s.RemoveAll(name); err != nil { // what an earlier try left
		return err
	}
	file, err := s.CreateFile(name, cmp.Or(h.service.Replication, defaults.Replication), cmp.Or(h.service.BlockSize, defaults.BlockSize), fs.FileMode(hdfsBits(mode)))
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err != nil {
		_ = file.Abandon() // stops the library's goroutines
		return err
	}
	// The NameNode may not yet have heard from the DataNodes.
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		if err = file.Close(); !gohdfs.IsErrReplicating(err) || pause > 2*lastPause || sleep(ctx, pause) != nil {
			return err
		}
	}
}

func (h *hdfs) rename(ctx context.Context, from, to string) error {
	return h.with(ctx, from, func(s *session, _ fs.FileInfo) error { return s.Rename(from, to) })
}

func (h *hdfs) makeDir(ctx context.Context, dir string, mode fs.FileMode) error {
	return h.with(ctx, path.Dir(dir), func(s *session, _ fs.FileInfo) error { return s.MkdirAll(dir, fs.FileMode(hdfsBits(mode))) })
}

func (h *hdfs) setGroup(ctx context.Context, name, group string) error {
	return h.with(ctx, name, func(s *session, _ fs.FileInfo) error { return s.Chown(name, "", group) })
}

func (h *hdfs) removeAll(ctx context.Context, name string) error {
	return h.with(ctx, name, func(s *session, _ fs.FileInfo) error { return s.RemoveAll(name) })
}

func (h *hdfs) close() { h.web.close() }

const stickyBit = 0o1000

// hdfsBits returns a mode as HDFS has it. That has no setuid or setgid.
func hdfsBits(mode fs.FileMode) uint32 {
	if mode&fs.ModeSticky != 0 {
		return uint32(mode.Perm()) | stickyBit
	}
	return uint32(mode.Perm())
}
