package ipc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// ClientConfig configures a Client. Each zero time-out takes its default.
type ClientConfig struct {
	Address  string // host:port
	Protocol string // the Java name of the protocol
	User     string // who to claim to be, on a port without tokens
	// Token is read for each new connection. It may be nil, or give a zero token.
	Token func() yarn.Token
	// Login is for when there is no token. Server is then
	// who that must prove to be, with kerberos.AnyHost for the host in Address.
	Login  *kerberos.Login
	Server kerberos.Principal
	// ServerPattern, if it is set, decides in place of Server which principals the server may have.
	ServerPattern *regexp.Regexp
	// OnBehalfOf is whom the holder of Login asks to act for, if anyone.
	OnBehalfOf string
	// FallBackToSimple lets a client with a Login talk to a server that proves nothing.
	FallBackToSimple bool
	// Protection applies to connections by token and by ticket.
	Protection sasl.Protections

	// ConnectTimeout bounds the dial and the handshake together: 20 s.
	ConnectTimeout time.Duration
	// IdleTimeout is how long after its last request an unused connection is
	// still trusted: 10 s. A busy stock server closes one after 20 s, and a call
	// that crossed with that would be lost.
	IdleTimeout time.Duration
}

// Client calls one protocol at one address. It connects when a call needs it
// to, and concurrent calls share the connection.
type Client struct {
	config  ClientConfig
	id      [maxClientID]byte
	calls   atomic.Uint32
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	current *clientConn // takes new calls; nil if none does
}

// NewClient returns a client that has not connected yet.
func NewClient(config ClientConfig) *Client {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 20*time.Second)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, 10*time.Second)
	c := &Client{config: config}
	rand.Read(c.id[:])
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// Call sends a request once and waits for the response, for as long as ctx
// allows. An exception from the server comes back as an *Error. After any other
// error, the server may or may not have run the call.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	r, err := c.roundTrip(ctx, method, request)
	return c.conclude(method, r, err, response)
}

// conclude turns the outcome of a round trip into a response, or the call's error.
func (c *Client) conclude(method string, r reply, err error, response proto.Message) error {
	if err == nil && r.exception != nil {
		err = r.exception
	}
	if err == nil {
		err = proto.Unmarshal(r.response, response)
	}
	if _, remote := errors.AsType[*Error](err); err == nil || remote {
		return err
	}
	return fmt.Errorf("%s at %s: %w", method, c.config.Address, err)
}

func (c *Client) roundTrip(ctx context.Context, method string, request proto.Message) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	header := requestHeader{callID: int32(c.calls.Add(1) & math.MaxInt32), clientID: c.id[:]}
	var scratch [256]byte
	frame, err := buildFrame(nil, measure(request),
		header.append(scratch[:0:64]), appendMethodHeader(scratch[64:64], c.config.Protocol, method))
	if err != nil {
		return reply{}, err
	}

	replied := make(chan reply, 1)
	conn, err := c.join(header.callID, replied)
	if err != nil {
		return reply{}, err
	}
	turn := conn.turn
	for {
		select {
		case open := <-turn:
			conn.send(open, frame)
			turn = nil
		case r := <-replied:
			return r, nil
		case <-conn.ctx.Done():
			if len(replied) > 0 { // it arrived just before the end
				return <-replied, nil
			}
			return reply{}, context.Cause(conn.ctx)
		case <-ctx.Done():
			c.abandon(conn, header.callID)
			return reply{}, ctx.Err()
		}
	}
}

// join enters a call on the current connection, starting one if need be.
func (c *Client) join(callID int32, replied chan<- reply) (*clientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	conn, now := c.current, time.Now()
	if conn != nil && len(conn.pending) == 0 && (now.Sub(conn.lastCall) > c.config.IdleTimeout || hungUp(conn.socket)) {
		conn.cancel(errIdle)
	}
	if conn == nil || conn.ctx.Err() != nil {
		conn = c.newConn()
		c.current = conn
		c.running.Go(conn.run)
	}
	conn.pending[callID], conn.lastCall = replied, now
	return conn, nil
}

// abandon withdraws a call whose caller has stopped waiting. The peer may have
// vanished without a word, so its connection takes no new calls.
func (c *Client) abandon(conn *clientConn, callID int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == conn {
		c.current = nil
	}
	c.forget(conn, callID)
}

// deliver hands a reply to its call, unless that was abandoned.
func (c *Client) deliver(conn *clientConn, r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if replied, ok := conn.pending[r.callID]; ok {
		replied <- r
		c.forget(conn, r.callID)
	}
}

// forget removes a call, and closes a connection that nothing can use any more.
func (c *Client) forget(conn *clientConn, callID int32) {
	delete(conn.pending, callID)
	if c.current != conn && len(conn.pending) == 0 {
		conn.cancel(errIdle)
	}
}

// Close ends the connection. Calls in progress and later ones fail with
// net.ErrClosed.
func (c *Client) Close() error {
	c.mu.Lock()
	c.cancel(net.ErrClosed)
	c.mu.Unlock()
	c.running.Wait()
	return nil
}
