// Package getent finds users and groups wherever the machine's name service does. It asks
// the program of that name, as a binary without cgo can itself read only the local files.
// It remembers nothing, and takes as long as the caller's context allows.
package getent

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// getent's exit statuses.
const noSuchDatabase, noSuchKey = 1, 2

// ErrUnknown is the answer for a name that is no user's.
var ErrUnknown = errors.New("this machine knows no such user")

// An Account is a user, with ids in decimal.
type Account struct {
	Name string // as the directory spells it
	UID  string
	GIDs []string // the primary group first
}

// User looks up a user by name.
func User(ctx context.Context, name string) (Account, error) {
	entry, err := passwd(ctx, name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		err = fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	if err != nil {
		return Account{}, err
	}
	others, err := groupsOf(ctx, entry)
	if err != nil {
		return Account{}, fmt.Errorf("its groups: %w", err)
	}
	others = slices.DeleteFunc(others, func(gid string) bool { return gid == entry.Gid })
	return Account{entry.Username, entry.Uid, append([]string{entry.Gid}, others...)}, nil
}

// GroupNames names groups, in order. One that has no name is left out, as in Hadoop.
func GroupNames(ctx context.Context, gids []string) (names []string, err error) {
	entries, status, err := run(ctx, "group", gids...)
	if errors.Is(err, exec.ErrNotFound) {
		for _, gid := range gids {
			if group, err := user.LookupGroupId(gid); err == nil {
				names = append(names, group.Name)
			}
		}
		return names, nil
	}
	if err != nil && status != noSuchKey {
		return nil, err
	}
	for entry := range strings.Lines(entries) {
		name, _, _ := strings.Cut(entry, ":")
		names = append(names, name)
	}
	return names, nil
}

// number is what strtoul takes, of any length: getent cuts a long one down to a uid.
var number = lazy.Compile(`^\s*[+-]?\d+$`)

func passwd(ctx context.Context, name string) (*user.User, error) {
	if name == "" || strings.HasPrefix(name, "-") || strings.ContainsRune(name, 0) {
		return nil, ErrUnknown
	}
	entry, status, err := run(ctx, "passwd", name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return user.Lookup(name)
	case status == noSuchKey:
		return nil, ErrUnknown
	case err != nil:
		return nil, err
	}
	fields := strings.Split(firstLine(entry), ":")
	if len(fields) < 4 {
		return nil, errors.New("getent's answer is not a passwd entry")
	}
	if number.MatchString(name) && fields[0] != name { // getent took it for a uid
		return user.Lookup(name)
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3]}, nil
}

func groupsOf(ctx context.Context, entry *user.User) ([]string, error) {
	answer, status, err := run(ctx, "initgroups", entry.Username)
	if errors.Is(err, exec.ErrNotFound) || status == noSuchDatabase { // musl's has none, and no directory either
		return entry.GroupIds()
	}
	return strings.Fields(strings.TrimPrefix(firstLine(answer), entry.Username)), err
}

// run returns what getent printed, which is the keys that it found even if it missed some.
func run(ctx context.Context, database string, keys ...string) (answer string, status int, err error) {
	cmd := exec.CommandContext(ctx, "getent", append([]string{database}, keys...)...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		return "", -1, context.Cause(ctx)
	}
	if err != nil {
		return string(out), cmd.ProcessState.ExitCode(), fmt.Errorf("getent %s: %w", database, err)
	}
	return string(out), 0, nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
