package sched

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/timers"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// RootPath is the path of the queue above all others.
	RootPath = "root"
	// maxMadeQueues bounds the queues that are made on demand, and idleQueueLife is how long an empty one stays.
	maxMadeQueues = 10_000
	idleQueueLife = 5 * time.Minute
)

// Queue is a queue as it runs. It stays the same one through a refresh.
type Queue struct {
	Path string

	policy   *QueuePolicy
	parent   *Queue
	children []*Queue
	origin   origin
	serial   int64
	idle     timers.Timer
	// unsettled means that the shares below it must be worked out again.
	unsettled, removed bool

	accounts map[*lane]*queueAccount
	// apps and byUser are a leaf's own. total and running count those below too.
	apps           map[*App]bool
	byUser         map[string]int
	total, running int
}

type origin uint8

const (
	declared origin = iota
	onDemand
	// A shelter stands in for a queue that was gone from the settings when its applications were restored.
	shelter
)

// Policy is the queue's present settings.
func (q *Queue) Policy() *QueuePolicy { return q.policy }

// Parent is nil for the root.
func (q *Queue) Parent() *Queue { return q.parent }

// Children lists the declared queues in their order, and then the others by age.
func (q *Queue) Children() []*Queue { return slices.Clone(q.children) }

// MayUse reports whether the queue's applications may ask for a label.
func (q *Queue) MayUse(label string) bool {
	return label == "" || slices.Contains(q.policy.Labels, "*") || slices.Contains(q.policy.Labels, label)
}

// IsUnder reports whether the queue is the ancestor, or somewhere below it.
func (q *Queue) IsUnder(ancestor *Queue) bool {
	for q != nil && q != ancestor {
		q = q.parent
	}
	return q != nil
}

func (q *Queue) walk(visit func(*Queue)) {
	visit(q)
	for _, child := range q.children {
		child.walk(visit)
	}
}

// applications lists those here and below, oldest first.
func (q *Queue) applications() (apps []*App) {
	q.walk(func(below *Queue) { apps = slices.AppendSeq(apps, maps.Keys(below.apps)) })
	slices.SortFunc(apps, byAge)
	return apps
}

func byAge(a, b *App) int { return a.ID.Compare(b.ID) }

// Applications lists those here and below, oldest first.
func (q *Queue) Applications() (ids []yarn.ApplicationID) {
	for _, app := range q.applications() {
		ids = append(ids, app.ID)
	}
	return ids
}

// Queue finds a queue by its path, or by its name if no other has that. The fair scheduler's paths may leave out the root.
func (s *Scheduler) Queue(name string) *Queue {
	if q := s.byPath[name]; q != nil {
		return q
	}
	if s.config.Fair {
		return s.byPath[RootPath+"."+name]
	}
	if named := s.byName[name]; len(named) == 1 {
		return named[0]
	}
	return nil
}

// Find is Queue, for the rules that place applications.
func (s *Scheduler) Find(name string) (path string, leaf, found bool) {
	if q := s.Queue(name); q != nil {
		return q.Path, q.policy.Leaf, true
	}
	return "", false, false
}

// CanCreate says why Leaf would fail, if it would.
func (s *Scheduler) CanCreate(path string) error {
	_, _, err := s.plan(path)
	return err
}

// Leaf returns the leaf with this full path, making it and its parents if need be. One that stays empty goes away again.
func (s *Scheduler) Leaf(path string) (*Queue, error) {
	q, missing, err := s.plan(path)
	if err != nil {
		return nil, err
	}
	for _, policy := range missing {
		q = s.addQueue(q, q.Path+"."+policy.Name, policy, onDemand)
	}
	return q, nil
}

// Unmake removes at once a queue that Leaf has made in vain, and the parents that were made with it.
func (s *Scheduler) Unmake(q *Queue) {
	for ; q.origin != declared && q.total == 0 && len(q.children) == 0; q = q.parent {
		s.removeQueue(q)
	}
}

// plan returns the deepest queue of a path that exists, and the policies of those still to be made below it.
func (s *Scheduler) plan(path string) (deepest *Queue, missing []*QueuePolicy, err error) {
	existing := path
	for s.byPath[existing] == nil {
		dot := strings.LastIndexByte(existing, '.')
		if dot < 0 || dot == len(existing)-1 || s.policy.Create == nil {
			return nil, nil, yarn.ErrRefused.Withf("There is no queue %.200s, and none may be made by that name.", path)
		}
		if s.made+len(missing) >= maxMadeQueues {
			return nil, nil, yarn.ErrRefused.Withf("The queue %.200s cannot be made: %d have been made on demand, which is the most.", path, s.made)
		}
		policy, err := s.policy.Create(existing, existing == path)
		if err != nil {
			return nil, nil, err
		}
		missing, existing = append(missing, policy), existing[:dot]
	}
	slices.Reverse(missing)
	deepest = s.byPath[existing]
	switch {
	case len(missing) == 0 && !deepest.policy.Leaf:
		return nil, nil, yarn.ErrRefused.Withf("%s is not a leaf queue.", path)
	case len(missing) > 0 && deepest.policy.Leaf:
		return nil, nil, yarn.ErrRefused.Withf("The queue %.200s cannot be made, because %s is a leaf.", path, deepest.Path)
	}
	return deepest, missing, nil
}

// Shelter is Leaf for an application that must go on. If the settings no longer allow the path,
// it returns a stopped queue of that name, which is guaranteed nothing and goes when it is empty.
func (s *Scheduler) Shelter(path string) *Queue {
	if q, err := s.Leaf(path); err == nil {
		return q
	}
	if at := slices.IndexFunc(s.root.children, func(q *Queue) bool { return q.origin == shelter && q.Path == path }); at >= 0 {
		return s.root.children[at]
	}
	policy := NewQueuePolicy(path[strings.LastIndexByte(path, '.')+1:])
	policy.Stopped = true
	return s.addQueue(s.root, path, policy, shelter)
}

func (s *Scheduler) addQueue(parent *Queue, path string, policy *QueuePolicy, from origin) *Queue {
	q := &Queue{
		Path: path, policy: policy, parent: parent, serial: s.nextSerial(),
		accounts: map[*lane]*queueAccount{}, apps: map[*App]bool{}, byUser: map[string]int{},
	}
	if parent != nil {
		parent.children = append(parent.children, q)
		s.reshareBelow(parent)
	}
	if from != shelter {
		s.byPath[path], s.byName[policy.Name] = q, append(s.byName[policy.Name], q)
	}
	for _, l := range s.allLanes() {
		q.open(l)
	}
	q.idle.Fire = func() { s.removeQueue(q) }
	s.setOrigin(q, from)
	return q
}

func (s *Scheduler) setOrigin(q *Queue, to origin) {
	if q.origin != declared {
		s.made--
	}
	q.origin = to
	if to != declared {
		s.made++
	}
	s.watchIdle(q)
}

// watchIdle starts or stops the time after which an empty queue that was made on demand is removed.
func (s *Scheduler) watchIdle(q *Queue) {
	if q.origin == declared || q.total > 0 || len(q.children) > 0 {
		s.timers.Stop(&q.idle)
	} else if !q.idle.IsSet() {
		s.timers.Set(&q.idle, s.now.Add(idleQueueLife))
	}
}

// removeQueue takes a queue that has no applications.
func (s *Scheduler) removeQueue(q *Queue) {
	for _, child := range q.Children() {
		s.removeQueue(child)
	}
	if q.origin != shelter {
		delete(s.byPath, q.Path)
		name := q.policy.Name
		s.byName[name] = without(s.byName[name], q)
		if len(s.byName[name]) == 0 {
			delete(s.byName, name)
		}
	}
	s.setOrigin(q, declared)
	q.parent.children = without(q.parent.children, q)
	s.watchIdle(q.parent)
	q.removed = true
	s.reshareBelow(q.parent)
}
