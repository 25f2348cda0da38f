package spark

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A session is the state of one connection.
type session struct {
	*Service
	link
	opened    time.Time
	handshake handshake

	// These are set once it has an application.
	owner   yarn.ApplicationID
	account *account
	unwatch func() bool

	streams    map[int64]*stream
	lastStream int64
	held       int64 // bytes, by those streams
}

func newSession(s *Service, conn *net.TCPConn) *session {
	return &session{Service: s, link: newLink(conn), opened: time.Now(), streams: map[int64]*stream{}}
}

// trusted reports whether the connection may ask for more than to authenticate.
func (c *session) trusted() bool { return !c.settings.Authenticate || c.account != nil }

// join gives the connection to an application, whose end closes it.
func (c *session) join(app shuffle.Application) (err error) {
	if c.account, err = c.accountOf(app); err == nil {
		c.owner, c.unwatch = app.ID, context.AfterFunc(app.Life, func() { _ = c.tcp.Close() })
	}
	return err
}

func (c *session) leave() {
	if c.account != nil {
		c.unwatch()
		c.account.streams.Release(c.held)
	}
}

func (c *session) complain(what string, why error) {
	complaints, log := c.strangers, c.log
	if c.account != nil {
		complaints, log = c.account.complaints, log.With("application", c.owner)
	}
	complaints.Do(func() { log.Warn(what, "from", c.tcp.RemoteAddr(), "error", why) })
}

// serveOne fails only if the connection cannot go on.
func (c *session) serveOne(ctx context.Context) error {
	deadline, most := time.Now().Add(c.limits.idle), int64(maxFrame)
	if !c.trusted() {
		deadline, most = c.opened.Add(c.limits.handshake), smallFrame
	}
	size, err := c.awaitFrame(deadline, most)
	if err != nil {
		return err
	}
	r, err := c.answerFrame(ctx, size)
	if err != nil || r.head == nil {
		return err
	}
	return c.send(r)
}

// answerFrame is done with the frame's memory before the reply waits for the peer.
func (c *session) answerFrame(ctx context.Context, size int64) (reply, error) {
	if size > smallFrame {
		if err := c.largeFrames.Acquire(ctx, size); err != nil {
			return reply{}, err
		}
		defer c.largeFrames.Release(size)
	}
	frame, err := c.readFrame(size)
	if err != nil {
		return reply{}, err
	}
	request, err := wire.ParseRequest(frame)
	if err != nil {
		return reply{}, err
	}
	if _, isCall := request.(wire.Call); !isCall && !c.trusted() {
		return reply{}, errUnauthenticated
	}
	switch request := request.(type) {
	case wire.Call:
		return c.answerCall(ctx, request), nil
	case wire.Fetch:
		return c.answerFetch(request), nil
	case wire.Push:
		return reply{head: request.Decline()}, c.skip(request.Size)
	}
	return reply{}, nil
}

func (c *session) answerFetch(fetch wire.Fetch) reply {
	block, err := c.next(fetch)
	if err != nil {
		c.complain("a Spark block cannot be served", err)
		return reply{head: fetch.Refuse(err)}
	}
	return reply{head: fetch.Answer(block.length), body: block}
}

func (c *session) answerCall(ctx context.Context, call wire.Call) (r reply) {
	var answer []byte
	message, err := wire.ParseMessage(call.Body)
	switch {
	case err != nil:
	case !c.trusted():
		answer, r.cipher, err = c.authenticate(message)
	default:
		answer, err = c.perform(ctx, message)
	}
	if err != nil {
		c.complain("a Spark request was refused", err)
		return reply{head: call.Refuse(err)}
	}
	r.head = call.Answer(answer)
	return r
}

func (c *session) perform(ctx context.Context, message wire.Message) ([]byte, error) {
	switch message.(type) {
	case wire.SASL, wire.KeyOffer:
		if c.settings.Authenticate {
			return nil, errors.New("this connection has authenticated already")
		}
		return nil, errors.New("the application has spark.authenticate=true, and this node's shuffle service has it false: they must agree")
	}
	app, err := c.authorize(message)
	if err != nil {
		return nil, err
	}
	switch m := message.(type) {
	case wire.Register:
		return nil, c.register(ctx, app, m)
	case wire.Open:
		return c.open(app, m)
	case wire.Locate:
		return c.locate(app, m)
	case wire.Remove:
		return c.remove(app, m)
	case wire.Diagnose:
		return c.diagnose(app, m)
	}
	return nil, fmt.Errorf("a %T has no answer", message)
}

// authorize is the one way in which a message reaches an application's notes and files.
func (c *session) authorize(message wire.Message) (shuffle.Application, error) {
	if c.account != nil && message.Application() != c.owner.String() {
		return shuffle.Application{}, fmt.Errorf("a client for %s is not authorized for application %.100q", c.owner, message.Application())
	}
	app, err := c.find(message)
	if err == nil && c.account == nil {
		err = c.join(app)
	}
	return app, err
}

func (s *Service) find(message wire.Message) (shuffle.Application, error) {
	if id, err := yarn.ParseApplicationID(message.Application()); err == nil {
		if app, known := s.applications(id); known {
			return app, nil
		}
	}
	return shuffle.Application{}, fmt.Errorf("application %.100q has ended, or has started no executor for this shuffle service on this node", message.Application())
}
