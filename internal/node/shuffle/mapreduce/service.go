// Package mapreduce is the auxiliary service mapreduce_shuffle, which gives reducers their parts of the maps' output.
//
// A reducer signs its URL with the job's key, and the reply signs that signature. A job's key opens only its own application's files.
package mapreduce

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
)

const (
	// maxRequest has room for a thousand maps. Reducers ask for twenty at a time.
	maxRequest = 64 << 10
	// A reducer connects and then asks, so one that is silent for this long has gone.
	requestWait = time.Minute
	// retryMillis is when a reducer that was turned away should come back.
	retryMillis = 1000
)

// Service is a [shuffle.Service] and a [shuffle.Doorman].
type Service struct {
	settings     config.MapReduceShuffle
	applications shuffle.Applications
	opener       *shuffle.Opener
	log          *slog.Logger
	complaints   rate.Sometimes
}

// New returns the service.
func New(settings config.MapReduceShuffle, applications shuffle.Applications, log *slog.Logger) *Service {
	return &Service{
		settings: settings, applications: applications, opener: shuffle.NewOpener(),
		log: log, complaints: rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
}

// Secret takes the job's key out of its token.
func (*Service) Secret(serviceData []byte) ([]byte, error) {
	job, err := token.ParseWritable(serviceData)
	if err != nil || len(job.Password) == 0 {
		return nil, errors.New("it is not a job's token")
	}
	return job.Password, nil
}

// Metadata is the port, in four bytes.
func (*Service) Metadata(port int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(port)) }

// Serve answers requests until one fails, or does not want the connection kept.
func (s *Service) Serve(_ context.Context, tcp *net.TCPConn) {
	conn, port := shuffle.NewConn(tcp), tcp.LocalAddr().(*net.TCPAddr).Port
	requests := newRequestReader(conn)
	for keep := true; keep; {
		request, err := requests.next()
		if err == nil {
			keep, err = s.answer(conn, port, request)
		}
		if err == nil {
			continue
		}
		refused, unanswered := errors.AsType[refusal](err)
		// A reducer hangs up on a reply whenever it has to wait for memory, and asks again later.
		if unanswered || request != nil && !shuffle.Closed(err) {
			s.complaints.Do(func() { s.log.Warn("a reducer's fetch failed", "from", tcp.RemoteAddr(), "error", err) })
		}
		if unanswered {
			refuse(conn, refused, "")
		}
		return
	}
}

// TurnAway has the reducer try again, which it does not count as a failure.
func (*Service) TurnAway(tcp *net.TCPConn) {
	conn := shuffle.NewConn(tcp)
	// Closing with a request unread would reset the connection, and lose the reply.
	if _, err := newRequestReader(conn).next(); err == nil {
		refuse(conn, refusal{http.StatusTooManyRequests, "The shuffle service has all the connections that it may."}, fmt.Sprintf("Retry-After: %d\r\n", retryMillis))
	}
}

// A refusal is a failure that comes before any of the reply has been sent.
type refusal struct {
	status int
	why    string
}

func refusef(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string { return r.why }

func refuse(conn *shuffle.Conn, r refusal, headers string) {
	head := replyHead(r.status, int64(len(r.why)), false, "Content-Type: text/plain; charset=UTF-8\r\n"+headers)
	_, _ = conn.Write(append(head, r.why...)) // the peer has gone
}

func replyHead(status int, length int64, keep bool, headers string) []byte {
	connection := "Connection: close"
	if keep {
		connection = fmt.Sprintf("Connection: keep-alive\r\nKeep-Alive: timeout=%.0f", requestWait.Seconds()/2)
	}
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nname: %s\r\nversion: %s\r\nContent-Length: %d\r\n%s\r\n%s\r\n",
		status, http.StatusText(status), protocolName, protocolVersion, length, connection, headers)
}

// A requestReader bounds each request in time and size.
type requestReader struct {
	conn     *shuffle.Conn
	limited  *io.LimitedReader
	buffered *bufio.Reader
}

func newRequestReader(conn *shuffle.Conn) requestReader {
	limited := &io.LimitedReader{R: conn}
	return requestReader{conn, limited, bufio.NewReader(limited)}
}

func (r requestReader) next() (*http.Request, error) {
	r.limited.N, r.conn.ReadBy = maxRequest, time.Now().Add(requestWait)
	if _, err := r.buffered.Peek(1); err != nil { // the ordinary end of a connection
		return nil, err
	}
	request, err := http.ReadRequest(r.buffered)
	if err != nil {
		return nil, refusef(http.StatusBadRequest, "The request is not HTTP, or is longer than %d KiB.", maxRequest>>10)
	}
	return request, nil
}
