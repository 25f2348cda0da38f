package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// surveyPatience is how long the listing of an application's directories may take.
	surveyPatience = 30 * time.Second
	// filesAtOnce is how many of an application's files, or users' directories, are looked into at a time.
	filesAtOnce = 8
)

// A Source reads one application's aggregated logs. It remembers where logs lie in each file, and none of their text. It is safe to share.
type Source struct {
	// Whole says that most containers will be read, so that each file is best indexed in one pass. Set it before the first call.
	Whole bool

	settings config.Aggregation
	systems  systems
	owner    string
	app      yarn.ApplicationID
	// turns bound the work of indexing and seeking. onlyOwners refuses a file that names another owner.
	turns      chan struct{}
	onlyOwners bool
	// howToAllow follows HDFS's refusal of a directory.
	howToAllow string

	open      context.Context
	close     context.CancelFunc
	surveying sync.WaitGroup

	mu     sync.Mutex
	latest *survey
	// known has the files of the latest survey that worked.
	known  []*upload
	parked []*cursor
}

// NewSource returns one that reads as a user, who need not be the owner. It makes no call.
func NewSource(settings config.Aggregation, as files.User, owner string, app yarn.ApplicationID) *Source {
	s := &Source{settings: settings, systems: systems{settings: settings.FileSystems, user: as}, owner: owner, app: app, turns: make(chan struct{}, filesAtOnce)}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Close comes after that of every log that was opened.
func (s *Source) Close() error {
	s.close()
	s.surveying.Wait()
	for s.unpark(func(*cursor) bool { return true }).discard() {
	}
	return s.systems.close()
}

// Dir is the URL of the directory that the application's files are written to.
func (s *Source) Dir() string { return appURL(s.settings.Place, s.owner, s.app) }

// systems are one user's file systems, each opened when it is first needed.
type systems struct {
	settings config.FileSystems
	user     files.User

	mu   sync.Mutex
	open map[string]files.System
}

func (s *systems) of(place config.LogPlace) (_ files.System, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := place.Root.Scheme + "://" + place.Root.Host
	if s.open[key] == nil {
		system, err := files.Open(s.settings, s.user, place.Root)
		if err != nil {
			return nil, err
		}
		if s.open == nil {
			s.open = map[string]files.System{}
		}
		s.open[key] = system
	}
	return s.open[key], nil
}

func (s *systems) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, system := range s.open {
		err = errors.Join(err, system.Close())
		delete(s.open, key)
	}
	return err
}

// A survey is one listing of the application's directories. All but began is set by the time that done is closed.
type survey struct {
	began, ended time.Time
	done         chan struct{}
	// uploads are by name, which puts each node's in the order of time.
	uploads []*upload
	// exists means that there is a directory, though it may be empty.
	exists bool
	// doubts are the directories that could not be listed, and what is in the others and is no node's file.
	doubts []error
	// err is set if nothing was found, and that may be wrong.
	err error
}

func (v *survey) over() bool {
	select {
	case <-v.done:
		return true
	default:
		return false
	}
}

// serves reports whether one that is over answers for a time. A failure stands for twice as long as it took.
func (v *survey) serves(since time.Time) bool {
	return !v.began.Before(since) || v.err != nil && time.Since(v.ended) < 2*v.ended.Sub(v.began)
}

// surveySince returns a listing that began no earlier than since, which callers share. It stops waiting for one that has taken patience.
func (s *Source) surveySince(ctx context.Context, since time.Time, patience time.Duration) (*survey, error) {
	for {
		s.mu.Lock()
		if s.latest == nil || s.latest.over() && !s.latest.serves(since) {
			v := &survey{began: time.Now(), done: make(chan struct{})}
			s.latest = v
			s.surveying.Go(func() { s.take(v) })
		}
		v := s.latest
		s.mu.Unlock()
		if !v.over() {
			select {
			case <-v.done:
			case <-ctx.Done():
				return nil, fmt.Errorf("listing %s: %w", s.Dir(), ctx.Err())
			case <-time.After(time.Until(v.began.Add(patience))):
				return nil, s.tooSlow(patience)
			}
		}
		if v.serves(since) {
			return v, v.err
		}
	}
}

func (s *Source) tooSlow(patience time.Duration) error {
	return fmt.Errorf("%s could not be listed in %v", s.Dir(), patience)
}

func (s *Source) take(v *survey) {
	ctx, cancel := context.WithTimeout(s.open, surveyPatience)
	defer cancel()
	listed := map[url.URL]bool{}
	for _, place := range readableFirst(s.settings.Places) {
		on := place.Root
		for _, on.Path = range AppDirs(place, s.settings.IncludeOlder, s.owner, s.app) {
			if listed[on] || ctx.Err() != nil {
				continue
			}
			listed[on] = true
			err := s.listDir(ctx, v, place, on)
			if err != nil && ctx.Err() != nil {
				err = s.tooSlow(surveyPatience)
			}
			if errors.Is(err, fs.ErrPermission) && s.howToAllow != "" && files.HasUsers(on.Scheme) {
				err = fmt.Errorf("%w. %s", err, s.howToAllow)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				v.doubts = append(v.doubts, err)
				break // the rest of this place would fail alike, and as slowly
			}
		}
	}
	slices.SortStableFunc(v.uploads, func(a, b *upload) int { return strings.Compare(a.Name, b.Name) })
	if len(v.uploads) == 0 && len(v.doubts) > 0 {
		v.err = v.doubts[0]
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	indexed := map[string]*upload{}
	for _, u := range s.known {
		indexed[u.url] = u
	}
	for i, u := range v.uploads {
		if old := indexed[u.url]; old != nil && old.Size == u.Size && old.Modified.Equal(u.Modified) {
			v.uploads[i] = old
		}
	}
	if v.err == nil {
		s.known = v.uploads
	}
	v.ended = time.Now()
	close(v.done)
}

// readableFirst matters where formats share a directory, as they did in the older layout.
func readableFirst(places []config.LogPlace) []config.LogPlace {
	are := func(tfile bool) []config.LogPlace {
		return slices.DeleteFunc(slices.Clone(places), func(p config.LogPlace) bool { return p.TFile != tfile })
	}
	return append(are(true), are(false)...)
}

func (s *Source) listDir(ctx context.Context, v *survey, place config.LogPlace, dir url.URL) error {
	system, err := s.systems.of(place)
	if err != nil {
		return err
	}
	infos, err := system.List(ctx, dir.Path)
	v.exists = v.exists || err == nil
	for _, info := range infos {
		at := dir
		at.Path = path.Join(dir.Path, info.Name)
		node, isNodes := parseFileName(info.Name)
		if strings.HasSuffix(info.Name, ".har") {
			v.doubts = append(v.doubts, fmt.Errorf("%s is a Hadoop archive, which Bobbin cannot read; Hadoop's own yarn logs can", urlText(at)))
		}
		if !isNodes {
			continue
		}
		u := &upload{Info: info, source: s, system: system, path: at.Path, url: urlText(at), node: node, turn: make(chan struct{}, 1)}
		if millis, err := strconv.ParseInt(strings.TrimPrefix(info.Name, FileName(node, time.Time{})+"_"), 10, 64); err == nil {
			u.rolled = time.UnixMilli(millis)
		}
		if !place.TFile {
			u.foreign = fmt.Errorf("%s is in the format %s, and Bobbin reads only TFile; Hadoop's own yarn logs can read it", u.url, place.Format)
		}
		v.uploads = append(v.uploads, u)
	}
	return err
}

// Contents are what has been uploaded.
type Contents struct {
	// Files are the names of the nodes' files, in order.
	Files []string
	// Containers are in the order of those files. One may be in several.
	Containers []Placed
	// Doubts are the reasons for which there may be more.
	Doubts []error
}

// Placed is a container in one node's file.
type Placed struct {
	ID   yarn.ContainerID `json:"container"`
	Node yarn.NodeID      `json:"node"`
	File string           `json:"upload"`
}

// Contents lists the directories afresh, and looks into the files of the nodes that are wanted, or of all if that is nil.
func (s *Source) Contents(ctx context.Context, wanted func(yarn.NodeID) bool) (c Contents, _ error) {
	v, err := s.surveySince(ctx, time.Now(), surveyPatience)
	if err != nil {
		return c, err
	}
	uploads := slices.DeleteFunc(slices.Clone(v.uploads), func(u *upload) bool { return wanted != nil && !wanted(u.node) })
	ids, failures := make([][]yarn.ContainerID, len(uploads)), make([]error, len(uploads))
	var reads errgroup.Group
	reads.SetLimit(filesAtOnce)
	for i, u := range uploads {
		reads.Go(func() error { ids[i], failures[i] = u.containers(ctx); return nil })
	}
	_ = reads.Wait() // none fails
	c.Doubts = slices.Clone(v.doubts)
	for i, u := range uploads {
		c.Files = append(c.Files, u.Name)
		for _, id := range ids[i] {
			c.Containers = append(c.Containers, Placed{id, u.node, u.Name})
		}
		if failures[i] != nil {
			c.Doubts = append(c.Doubts, failures[i])
		}
	}
	return c, ctx.Err()
}

// NodeOf finds the node that uploaded a container's logs. The error is [fs.ErrNotExist] only if every file could be read.
func (s *Source) NodeOf(ctx context.Context, id yarn.ContainerID) (yarn.NodeID, error) {
	contents, err := s.Contents(ctx, nil)
	if i := slices.IndexFunc(contents.Containers, func(p Placed) bool { return p.ID == id }); i >= 0 {
		return contents.Containers[i].Node, nil
	}
	if err = cmp.Or(append(contents.Doubts, err)...); err != nil {
		return yarn.NodeID{}, unreadable(err)
	}
	return yarn.NodeID{}, logread.Missing(fmt.Sprintf("%s is not among the logs in %s", id, s.Dir()), false)
}

// unreadable is never [fs.ErrNotExist]: whatever the cause, the logs are not merely absent.
func unreadable(cause error) error {
	if errors.Is(cause, fs.ErrPermission) {
		return yarn.ErrAccessDenied.Withf("cannot read the aggregated logs: %v", cause)
	}
	return errors.New("cannot read the aggregated logs: " + cause.Error())
}

// maxHeaders bounds the files whose access lists are tried.
const maxHeaders = 32

// Admits reports whether the view ACL in one of the files passes a test. Each node writes the list that it was given, and some are given none.
func (s *Source) Admits(ctx context.Context, passes func(list string) bool) (bool, error) {
	v, err := s.surveySince(ctx, time.Now(), surveyPatience)
	if err != nil {
		return false, err
	}
	for _, u := range v.uploads[:min(len(v.uploads), maxHeaders)] {
		if passes(u.viewACL(ctx)) {
			return true, nil
		}
	}
	return false, ctx.Err()
}
