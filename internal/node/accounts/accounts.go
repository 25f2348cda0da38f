// Package accounts turns a user's name into the ids that a root node runs their
// containers under, unless the site's rules keep that user out. It never returns uid 0.
package accounts

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	lookUpTimeout = 10 * time.Second
	// An account is remembered for as long as Hadoop remembers groups. A failure is not remembered.
	rememberFor   = 5 * time.Minute
	maxRemembered = 1024
	// getent's exit statuses.
	noSuchDatabase, noSuchKey = 1, 2
)

type account struct {
	name       string // as the directory spells it
	credential *syscall.Credential
	expires    time.Time
}

// A Directory finds users wherever the machine's name service does. It is safe for concurrent use.
type Directory struct {
	rules   Rules
	timeout time.Duration
	lookUps singleflight.Group

	mu    sync.Mutex
	known map[string]account
}

// NewDirectory returns a Directory that applies the rules.
func NewDirectory(rules Rules) *Directory {
	return &Directory{rules: rules, timeout: lookUpTimeout, known: map[string]account{}}
}

// Credential returns a user's ids, which the caller must not change. Callers who
// ask at once share one look-up, under the first one's context.
func (d *Directory) Credential(ctx context.Context, name string) (*syscall.Credential, error) {
	shared, err, _ := d.lookUps.Do(name, func() (any, error) { return d.find(ctx, name) })
	if err != nil {
		return nil, fmt.Errorf("looking up the user %q: %w", name, err)
	}
	found := shared.(account)
	if err := d.rules.check(name, found); err != nil {
		return nil, err
	}
	return found.credential, nil
}

func (d *Directory) find(ctx context.Context, name string) (account, error) {
	d.mu.Lock()
	found := d.known[name]
	d.mu.Unlock()
	if time.Now().Before(found.expires) {
		return found, nil
	}

	ctx, cancel := context.WithTimeoutCause(ctx, d.timeout, fmt.Errorf("getent did not answer within %s", d.timeout))
	defer cancel()
	found, err := lookUp(ctx, name)
	if err != nil {
		return account{}, err
	}
	found.expires = time.Now().Add(rememberFor)
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.known) == maxRemembered {
		clear(d.known)
	}
	d.known[name] = found
	return found, nil
}

var errUnknown = errors.New("this machine knows no such user")

// lookUp asks getent, as a binary without cgo can itself read only the local files.
func lookUp(ctx context.Context, name string) (account, error) {
	entry, err := passwd(ctx, name)
	if err != nil {
		return account{}, err
	}
	groups, err := groupsOf(ctx, entry)
	if err != nil {
		return account{}, fmt.Errorf("its groups: %w", err)
	}
	var ids []uint32
	for _, text := range append([]string{entry.Uid, entry.Gid, entry.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return account{}, fmt.Errorf("the id %q is not a number", text)
		}
		if len(ids) < 3 || uint32(id) != ids[1] {
			ids = append(ids, uint32(id))
		}
	}
	return account{name: entry.Username, credential: &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

func passwd(ctx context.Context, name string) (*user.User, error) {
	line, status, err := getent(ctx, "passwd", name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return user.Lookup(name)
	case status == noSuchKey:
		return nil, errUnknown
	case err != nil:
		return nil, err
	}
	fields := strings.Split(line, ":")
	if len(fields) < 4 {
		return nil, errors.New("getent's answer is not a passwd entry")
	}
	if _, err := strconv.Atoi(name); err == nil && fields[0] != name { // getent took it for a uid
		return user.Lookup(name)
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3]}, nil
}

func groupsOf(ctx context.Context, entry *user.User) ([]string, error) {
	line, status, err := getent(ctx, "initgroups", entry.Username)
	if errors.Is(err, exec.ErrNotFound) || status == noSuchDatabase { // musl's has none, and no directory either
		return entry.GroupIds()
	}
	return strings.Fields(strings.TrimPrefix(line, entry.Username)), err
}

// getent returns the first line of the answer.
func getent(ctx context.Context, database, key string) (line string, status int, err error) {
	if strings.HasPrefix(key, "-") {
		return "", noSuchKey, errUnknown
	}
	cmd := exec.CommandContext(ctx, "getent", database, key)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		return "", -1, context.Cause(ctx)
	}
	if err != nil {
		return "", cmd.ProcessState.ExitCode(), fmt.Errorf("getent %s: %w", database, err)
	}
	line, _, _ = strings.Cut(string(out), "\n")
	return line, 0, nil
}
