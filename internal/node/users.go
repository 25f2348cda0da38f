package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/node/accounts"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// users decides whom containers run as.
type users struct {
	switches  bool                // false keeps the node's own user
	only      *syscall.Credential // nil means the submitter
	directory *accounts.Directory
}

var errSharedUser = errors.New("with Kerberos, a node must run as root, to start each container as its submitter: " +
	"containers that ran as the node's own user could read its keytab, the cluster's keys and each other's tokens. " +
	"If every user may have those, set bobbin.security.shared-container-user=true")

func newUsers(settings config.Node, runAsCaller bool) (users, error) {
	switch {
	case runAsCaller:
		return users{}, nil
	case os.Geteuid() != 0 && settings.KeepApart:
		return users{}, errSharedUser
	case os.Geteuid() != 0:
		return users{}, nil
	}
	rules, err := accounts.ReadRules(settings.ConfDir)
	if err != nil {
		return users{}, err
	}
	if settings.KeepApart { // or a principal that is called yarn or hdfs would run as the owner of those daemons' keytabs
		rules = rules.OrDefaults()
	}
	u := users{switches: true, directory: accounts.NewDirectory(rules)}
	if settings.LimitUsers {
		if u.only, err = u.directory.Credential(context.Background(), settings.LocalUser); err != nil {
			return users{}, fmt.Errorf("yarn.nodemanager.linux-container-executor.nonsecure-mode.local-user: %w", err)
		}
	}
	return u, nil
}

// String says whom containers run as.
func (u users) String() string {
	switch {
	case !u.switches:
		return "the node's own user"
	case u.only != nil:
		return fmt.Sprint("uid ", u.only.Uid)
	}
	return "their submitters"
}

// runAs returns nil for the node's own user.
func (u users) runAs(ctx context.Context, submitter string) (*syscall.Credential, error) {
	if !u.switches || u.only != nil {
		return u.only, nil
	}
	return u.directory.Credential(ctx, submitter)
}

// A submitter's name becomes part of paths, which go into comma-separated lists
// and commands that a shell reads.
var userName = lazy.Compile(`^[\pL\pN_][\pL\pM\pN_.@+-]*\$?$`)

func checkUserName(name string) error {
	if len(name) > 255 || !userName.MatchString(name) {
		return yarn.ErrRefused.Withf("The user name %.300q cannot be used on a node: it may hold letters, digits and _ . @ + - only, within 255 bytes", name)
	}
	return nil
}
