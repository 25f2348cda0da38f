package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// ErrUnreachable is the kind of error for a ResourceManager or node that gave
// no answer. The request may or may not have taken effect.
var ErrUnreachable = errors.New("cannot reach")

const (
	// contactTimeout is all the time that a server gets to show that it is there.
	contactTimeout = 4 * time.Second
	// maxFirstContact is how long an ApplicationMaster tries to register.
	maxFirstContact = 10 * time.Second
	// callTimeout allows for a long listing, or a JVM's pause.
	callTimeout = time.Minute
)

// peer is one port of a ResourceManager or node.
type peer struct {
	*ipc.Client
	name string
}

func newPeer(name string, config ipc.ClientConfig) peer {
	config.ConnectTimeout = contactTimeout
	return peer{ipc.NewClient(config), name}
}

func resourceManagerAt(address config.Address) string {
	return fmt.Sprintf("the ResourceManager at %s (%s)", address, address.Source())
}

// call sends a request once.
func call[Request, Response proto.Message](ctx context.Context, p peer, timeout time.Duration,
	method protocol.Method[Request, Response], request Request,
) (Response, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := method.Call(limited, p.Client, request)
	exception, answered := errors.AsType[*ipc.Error](err)
	switch {
	case err == nil, errors.Is(err, net.ErrClosed):
		return response, err
	case answered && turnedAway.MatchString(exception.Message):
		return response, fmt.Errorf("%s does not take this kind of caller; is that the right port? It said: %w", p.name, plain(err))
	case answered && !isTransient(exception, err):
		return response, plain(err)
	case answered:
		err = errors.New(plain(err).Error()) // no longer a refusal
	case ctx.Err() != nil:
		return response, fmt.Errorf("waiting for %s: %w", p.name, ctx.Err())
	case limited.Err() != nil:
		err = fmt.Errorf("no answer in %v", timeout)
	default:
		err = errors.Unwrap(err) // drops the address, which the name has
	}
	return response, unreachable(p.name, err)
}

// turnedAway matches what a port says to the callers of another.
var turnedAway = regexp.MustCompile(`^(SIMPLE authentication is not enabled|Unknown protocol)`)

// isTransient picks the exceptions by which a server says to come back later.
func isTransient(exception *ipc.Error, err error) bool {
	return exception.Class == ipc.RetriableException || exception.Class == ipc.StandbyException || errors.Is(err, yarn.ErrNodeNotReady)
}

func unreachable(name string, cause error) error {
	if failure, ok := errors.AsType[*net.OpError](cause); ok {
		cause = failure.Err
	}
	// The cause stays text, lest a time-out of ours pass for the caller's deadline.
	return fmt.Errorf("%w %s: %s", ErrUnreachable, name, cause.Error())
}

// plain keeps a refusal's kind and message, without the Java stack trace that Hadoop appends.
func plain(err error) error {
	kind, ok := errors.AsType[yarn.ErrorKind](err)
	if !ok {
		return err
	}
	message, _, _ := strings.Cut(err.Error(), "\n\tat ")
	return kind.Withf("%s", strings.TrimSpace(message))
}

// retry repeats try for as long as it finds nobody there, up to the limit.
func retry(ctx context.Context, limit time.Duration, try func() error) error {
	var last error
	for began := time.Now(); ; {
		err := try()
		if last != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return fmt.Errorf("%w (%w)", last, ctx.Err())
		}
		if !errors.Is(err, ErrUnreachable) || time.Since(began) >= limit {
			return err
		}
		last = err
		pause(ctx, began, nil)
	}
}

// pause waits for a time that grows with how long nothing has happened, so
// that a quick change is seen quickly and a long wait costs little.
func pause(ctx context.Context, quietSince time.Time, wake <-chan struct{}) {
	select {
	case <-time.After(min(max(time.Since(quietSince)/8, 4*time.Millisecond), 500*time.Millisecond)):
	case <-wake:
	case <-ctx.Done():
	}
}
