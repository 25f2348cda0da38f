package access

import (
	"context"
	"slices"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
)

// A Subject is the caller of one call. Its groups are looked up once at most, and not at all
// where the name settles a question, so a name service that is down locks out few.
type Subject struct {
	name, proxy string
	isSelf      bool
	rules       *config.Access
	groups      func() ([]string, error)
	groupless   bool
}

// Subject holds a caller against the rules as they are now.
func (p *Policy) Subject(ctx context.Context, caller ipc.Caller) Subject {
	return Subject{
		name: caller.User, proxy: caller.RealUser, isSelf: p.self != "" && caller.User == p.self, rules: p.rules.Load(),
		groups: sync.OnceValues(func() ([]string, error) { return p.Groups(ctx, caller.User) }),
	}
}

// IsAdmin is [Subject.IsAdmin] for a caller of whom nothing else is asked.
func (p *Policy) IsAdmin(ctx context.Context, caller ipc.Caller) bool {
	return p.Subject(ctx, caller).IsAdmin()
}

// User has the groups too, or none if they cannot be found.
func (s Subject) User() acl.User {
	groups, _ := s.groups() // the memo has logged it
	return acl.User{Name: s.name, Groups: groups, Proxy: s.proxy}
}

// IsIn reports whether any of the lists is known to admit the subject.
func (s Subject) IsIn(lists ...acl.List) bool {
	admitted, _ := s.isIn(lists...)
	return admitted
}

// isIn returns an error if the answer might have been yes.
func (s Subject) isIn(lists ...acl.List) (admitted bool, unsure error) {
	user := acl.User{Name: s.name, Proxy: s.proxy}
	admits := func(list acl.List) bool { return list.Admits(user) }
	if slices.ContainsFunc(lists, admits) {
		return true, nil
	}
	if s.groupless || !slices.ContainsFunc(lists, func(list acl.List) bool { return len(list.Groups) > 0 }) {
		return false, nil
	}
	user.Groups, unsure = s.groups()
	return slices.ContainsFunc(lists, admits), unsure
}

// IsAdmin reports whether yarn.admin.acl admits the subject, or it is the daemon's own user. It does not depend on yarn.acl.enable.
func (s Subject) IsAdmin() bool { return s.isSelf || s.IsIn(s.rules.Admins) }

// MayOpen reports whether an application is open to the subject, by one of its lists or by the cluster's.
// That is all for logs. For the rest, the ResourceManager lets in the queue's administrators too.
func (s Subject) MayOpen(owner string, list acl.List) bool {
	return !s.rules.ACLs || s.isSelf || owner != "" && s.name == owner || s.IsIn(list, s.rules.Admins)
}
