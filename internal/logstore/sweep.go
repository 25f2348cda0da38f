package logstore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Sweep deletes the logs that are older than a cutoff. An ended application's go together, once all are that
// old, and a running one's file by file. It touches only what the bucketed layout has under the places' own
// suffixes, and does not mind if another sweep is ahead of it.
type Sweep struct {
	Settings config.Aggregation
	User     files.User
	Cutoff   time.Time
	Running  func(yarn.ApplicationID) bool
}

// Swept is what a sweep did. It goes on after a failure.
type Swept struct {
	Files, Failures int
	FirstFailure    error
}

// Run sweeps every place.
func (s Sweep) Run(ctx context.Context) (swept Swept) {
	for _, place := range s.Settings.Places {
		t, err := openTree(s.Settings.FileSystems, place.Root, s.User, -1)
		if !swept.note(err) {
			continue
		}
		sweeper{s, &swept, t, place}.run(ctx)
		_ = t.Close() // every call has been answered
	}
	return swept
}

func (s *Swept) note(err error) (ok bool) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Failures, s.FirstFailure = s.Failures+1, cmp.Or(s.FirstFailure, err)
	}
	return err == nil
}

type sweeper struct {
	Sweep
	*Swept
	tree  tree
	place config.LogPlace
}

var (
	bucketName = lazy.Compile(`^\d{4}$`)
	// logsName has a node's files with their temporary and checksum files, and the archive of mapred archive-logs.
	logsName = lazy.Compile(`^(.+_\d{1,5}(_\d{6,19})?(-checksum|(\.\w+)?\.tmp)?(\.crc)?|application_\d+_\d+\.har)$`)
)

func (s sweeper) run(ctx context.Context) {
	root := s.place.Root.Path
	for _, user := range s.directories(ctx, root) {
		buckets := path.Join(root, user.Name, bucketPrefix+s.place.Suffix)
		for _, bucket := range s.directories(ctx, buckets) {
			if !bucketName.MatchString(bucket.Name) {
				continue
			}
			for _, app := range s.directories(ctx, path.Join(buckets, bucket.Name)) {
				if id, err := yarn.ParseApplicationID(app.Name); err == nil && bucketOf(id) == bucket.Name && ctx.Err() == nil {
					s.sweepApplication(ctx, path.Join(buckets, bucket.Name, app.Name), app, s.Running(id))
				}
			}
		}
	}
}

func (s sweeper) directories(ctx context.Context, dir string) []files.Info {
	if ctx.Err() != nil {
		return nil
	}
	infos, err := s.tree.List(ctx, dir)
	s.note(err)
	return slices.DeleteFunc(infos, func(info files.Info) bool { return !info.Mode.IsDir() })
}

func (s sweeper) isNew(info files.Info) bool { return !info.Modified.Before(s.Cutoff) }

func (s sweeper) sweepApplication(ctx context.Context, dir string, app files.Info, running bool) {
	if !running && s.isNew(app) && s.place.Root.Scheme != "s3a" { // where a directory has no time
		return
	}
	infos, err := s.tree.List(ctx, dir)
	if !s.note(err) || !running && slices.ContainsFunc(infos, s.isNew) {
		return
	}
	for _, info := range infos {
		fits := logsName.MatchString(info.Name) && info.Mode.IsDir() == (path.Ext(info.Name) == ".har")
		if fits && !s.isNew(info) && s.note(s.tree.RemoveAll(ctx, path.Join(dir, info.Name))) {
			s.Files++
		}
	}
	if running || len(infos) == 0 && s.isNew(app) { // on s3a:, a file is not listed while it is written
		return
	}
	if left, err := s.tree.List(ctx, dir); s.note(err) && len(left) == 0 { // a node may have come late
		s.note(s.tree.RemoveAll(ctx, dir))
	}
}
