package ipc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

// Handler answers one call. The request is valid only until it returns. An
// *Error goes to the caller as it is; any other error, or a panic, goes as a
// YarnException. The context ends when the connection does, and the result is
// then discarded.
type Handler func(ctx context.Context, caller Caller, request []byte) (proto.Message, error)

// Authenticator returns the password that belongs to a token identifier, and
// who its holder is. The peer has proved nothing yet, so the identifier may be
// forged. An *Error goes to the peer as it is, any other error as InvalidToken.
type Authenticator func(identifier []byte) (password []byte, user string, identity any, err error)

// UsualMaxConns is for a port whose callers come and go.
const UsualMaxConns = 16 << 10

// ServerConfig configures a Server. Each zero field takes its default.
type ServerConfig struct {
	// Authenticate lets callers in by token, and Kerberos by ticket. With neither, they are whoever they claim to be.
	Authenticate Authenticator
	Kerberos     *kerberos.Acceptor
	Protection   sasl.Protections
	// Authorize, if it is set, is asked before each call of a method that is served here.
	// An error from it goes to the caller as a handler's would.
	Authorize func(ctx context.Context, caller Caller, protocol, method string) error
	// Gate, if it is set, is asked before each call, served here or not, and again before its reply.
	// An error from it goes to the caller as a handler's would.
	Gate func(ctx context.Context, protocol, method string) error
	// Observe, if it is set, hears how long each call of a method that is served here took to handle.
	Observe func(method string, took time.Duration)
	// Logger defaults to slog.Default().
	Logger *slog.Logger

	// MaxFrame is the longest request, and the most that the large requests of
	// one connection hold together: 128 MiB.
	MaxFrame int
	// SharedMemory is what large requests wait for: 256 MiB. Once replies have
	// taken twice as much, a large one is replaced by a RetriableException.
	SharedMemory int
	// MaxConns is how many connections are served at once: UsualMaxConns. Further
	// ones wait in the listener's backlog.
	MaxConns int
	// StallTimeout is the time allowed for the handshake, and for each MiB of
	// a frame in either direction: 30 s.
	StallTimeout time.Duration
	// IdleTimeout is how long a connection with no call in progress is kept, at
	// least, and half of how long at most: 5 min.
	IdleTimeout time.Duration
}

// Server answers calls on any number of listeners.
type Server struct {
	config ServerConfig
	memory budget
	places chan struct{} // one element for each connection
	stacks stacks

	ctx      context.Context
	cancel   context.CancelFunc
	lastWarn atomic.Int64 // Unix seconds

	mu       sync.RWMutex
	handlers map[string]map[string]*route // by protocol and method
	running  sync.WaitGroup               // Serve calls and connections
}

// NewServer returns a server with no handlers.
func NewServer(config ServerConfig) *Server {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.MaxFrame = cmp.Or(config.MaxFrame, hadoopMaxFrame)
	config.SharedMemory = cmp.Or(config.SharedMemory, 256<<20)
	config.MaxConns = cmp.Or(config.MaxConns, UsualMaxConns)
	config.StallTimeout = cmp.Or(config.StallTimeout, 30*time.Second)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, 5*time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{
		config:   config,
		memory:   budget{limit: config.SharedMemory},
		places:   make(chan struct{}, config.MaxConns),
		ctx:      ctx,
		cancel:   cancel,
		handlers: make(map[string]map[string]*route),
	}
}

// A route is a method that is served.
type route struct {
	protocol, method string
	handler          Handler
	brief            bool
}

// Handle registers the handler of a method. It panics if there is one already.
func (s *Server) Handle(protocol, method string, h Handler) {
	s.add(&route{protocol, method, h, false})
}

// HandleBrief is Handle for a method that is called all the time and seldom waits. It costs less, but the
// connection is not read meanwhile: its other calls wait, and the context does not end if the peer leaves.
func (s *Server) HandleBrief(protocol, method string, h Handler) {
	s.add(&route{protocol, method, h, true})
}

func (s *Server) add(r *route) {
	protocol, method := r.protocol, r.method
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handlers[protocol][method] != nil {
		panic(fmt.Sprintf("ipc: two handlers for %s.%s", protocol, method))
	}
	if s.handlers[protocol] == nil {
		s.handlers[protocol] = make(map[string]*route)
	}
	s.handlers[protocol][method] = r
}

func (s *Server) find(h methodHeader) (*route, *refusal) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	methods := s.handlers[string(h.protocol)]
	found := methods[string(h.method)]
	switch {
	case methods == nil:
		return nil, refuse(codeNoSuchProtocol, RpcNoSuchProtocolException, "Unknown protocol: %.200q is not served on this port", h.protocol)
	case h.version != protocolVersion:
		return nil, refuse(codeProtocolVersion, VersionMismatch, "%s has version %d here, not %d", h.protocol, protocolVersion, h.version)
	case found == nil:
		return nil, refuse(codeNoSuchMethod, RpcNoSuchMethodException, "Unknown method %.200q: Bobbin does not support it in %s", h.method, h.protocol)
	}
	return found, nil
}

// Serve accepts connections until Close, when it returns nil, or until someone
// else closes the listener. Other errors, such as running out of file
// descriptors, only make it pause. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	shut := sync.OnceFunc(func() { _ = listener.Close() })
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		shut()
		return nil
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()
	defer shut() // first, so that the port is free when Close returns
	defer context.AfterFunc(s.ctx, shut)()

	var pause time.Duration
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			pause = 0
			s.start(socket)
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.warn("cannot accept RPC connections", "address", listener.Addr(), "error", err)
			pause = min(max(2*pause, 5*time.Millisecond), time.Second)
			select {
			case <-time.After(pause):
			case <-s.ctx.Done():
			}
		}
	}
}

// start serves a connection as soon as there is a place for it.
func (s *Server) start(socket net.Conn) {
	if len(s.places) == cap(s.places) {
		s.warn("too many RPC connections; new ones wait", "address", socket.LocalAddr(), "limit", cap(s.places))
	}
	select {
	case s.places <- struct{}{}:
		s.running.Go(func() {
			s.serveConn(socket)
			<-s.places
		})
	case <-s.ctx.Done():
		_ = socket.Close()
	}
}

// Close ends every listener and connection, cancels the handlers' contexts and
// waits for them. Calls in progress get no reply, so stock clients repeat them.
func (s *Server) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
	s.stacks.close()
	return nil
}

// warn logs trouble that a peer can cause at will. To keep the log bounded, only
// one such message a second is a warning, and the rest are for debugging.
func (s *Server) warn(message string, args ...any) {
	level := slog.LevelDebug
	if now := time.Now().Unix(); s.lastWarn.Swap(now) != now {
		level = slog.LevelWarn
	}
	s.config.Logger.Log(context.Background(), level, message, args...)
}
