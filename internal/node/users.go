package node

import (
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// users decides whom containers run as.
type users struct {
	switches bool                // false keeps the node's own user
	only     *syscall.Credential // nil means the submitter
}

func newUsers(settings config.Node, runAsCaller bool) (u users, err error) {
	u.switches = os.Geteuid() == 0 && !runAsCaller
	if u.switches && settings.LimitUsers {
		if u.only, err = lookUpUser(settings.LocalUser); err != nil {
			return users{}, fmt.Errorf("yarn.nodemanager.linux-container-executor.nonsecure-mode.local-user: %w", err)
		}
	}
	return u, nil
}

// runAs returns nil for the node's own user.
func (u users) runAs(submitter string) (*syscall.Credential, error) {
	if !u.switches || u.only != nil {
		return u.only, nil
	}
	return lookUpUser(submitter)
}

func lookUpUser(name string) (*syscall.Credential, error) {
	account, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("looking up the user %q: %w", name, err)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("looking up the groups of the user %q: %w", name, err)
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("looking up the user %q: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	if ids[0] == 0 {
		return nil, fmt.Errorf("the user %q has uid 0, and containers never run as root", name)
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// A submitter's name becomes part of paths, which go into comma-separated lists
// and commands that a shell reads.
var userName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@+-]*\$?$`)

func checkUserName(name string) error {
	if len(name) > 255 || !userName.MatchString(name) {
		return yarn.ErrRefused.Withf("The user name %.300q cannot be used on a node: it may hold letters, digits and _ . @ + - only, within 255 bytes", name)
	}
	return nil
}
