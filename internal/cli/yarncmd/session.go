package yarncmd

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/urfave/cli/v3"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/peer"
)

// quietWait is how long a call waits for an active ResourceManager before it says so.
const quietWait = 2 * time.Second

// A session is one run of a command.
type session struct {
	line
	program string
	command *command
	stdin   io.Reader
	// stdout is only for asking whether it is a terminal.
	stdout, stderr io.Writer
	out            *bufio.Writer

	settings *config.Settings
	caller   func() (peer.Caller, error)      // one for all calls, so that they share their tickets
	ports    map[string]*peer.ResourceManager // by protocol, once called
}

func newSession(cmd *cli.Command, c *command) *session {
	root := cmd.Root()
	return &session{
		program: root.Name, command: c,
		stdin: root.Reader, stdout: root.Writer, stderr: root.ErrWriter, out: bufio.NewWriter(root.Writer),
		ports: map[string]*peer.ResourceManager{},
	}
}

func (s *session) help() string { return s.command.help(s.program) }

func (s *session) close() {
	for _, port := range s.ports {
		_ = port.Close() // every call has had its answer
	}
}

func (s *session) loadSettings() (err error) {
	var options config.Options
	// Hadoop's -conf names a file, and that of Bobbin's other commands a directory.
	for _, path := range s.values["conf"] {
		if info, err := os.Stat(path); err != nil {
			return err
		} else if info.IsDir() {
			options.Dir = path
		} else {
			options.Files = append(options.Files, path)
		}
	}
	if s.has("jt") {
		options.Overrides = []string{"yarn.resourcemanager.address=" + s.value("jt")}
	}
	options.Overrides = append(options.Overrides, s.values["D"]...)
	s.settings, err = config.Load(options)
	s.caller = sync.OnceValues(func() (peer.Caller, error) {
		site, err := s.settings.Client()
		if err != nil {
			return peer.Caller{}, err
		}
		return peer.NewCaller(site)
	})
	return err
}

// port is the one for clients or for administrators, of whichever ResourceManager is active.
func (s *session) port(name string) (*peer.ResourceManager, error) {
	if port := s.ports[name]; port != nil {
		return port, nil
	}
	caller, err := s.caller()
	if err != nil {
		return nil, err
	}
	port := caller.ForClients()
	if name == protocol.Admin {
		admin, err := s.settings.AdminClient()
		if err != nil {
			return nil, err
		}
		port = caller.ForAdmins(admin.Addresses)
	}
	s.ports[name] = port
	return port, nil
}

// ask calls the active ResourceManager, once what has been printed so far is out.
func ask[Request, Response proto.Message](ctx context.Context, s *session, method protocol.Method[Request, Response], request Request) (response Response, err error) {
	port, err := s.port(method.Protocol)
	if err != nil {
		return response, err
	}
	if err := s.out.Flush(); err != nil {
		return response, err
	}
	began, warned := time.Now(), false
	err = port.Retry(ctx, port.ElectionWait, func() (err error) {
		if !warned && time.Since(began) > quietWait {
			s.warnf("no ResourceManager is active; waiting up to %v for one", port.ElectionWait)
			warned = true
		}
		response, err = peer.AskOnce(ctx, port, method, request)
		return err
	})
	return response, err
}
