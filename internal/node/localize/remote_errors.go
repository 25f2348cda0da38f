package localize

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/files"
)

// explain says what a failure means for the application's owner. The messages for a source that is missing
// or has changed begin as Hadoop's do, which is what people search for. Package explain knows each by its first words.
//
//nolint:staticcheck // Hadoop's phrases, and whole sentences
func (s *server) explain(name string, err error) error {
	_, changed := errors.AsType[*changedError](err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	_, linking := errors.AsType[*os.LinkError](err)
	source := s.url(name)
	switch {
	case err == nil, errors.Is(err, errNotPublic):
		return err
	case onDisk, linking: // the node's own, where "not found" and "denied" say nothing of the source
	case changed, errors.Is(err, files.ErrChanged):
		return fmt.Errorf("Resource %s changed on src filesystem - %w. The node is not at fault: the source was rewritten after submission. "+
			"Submit again, and give each version its own path", source, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("File does not exist: %s (%w). The node is not at fault: the path is wrong, or the file was deleted after submission. "+
			"Keep an application's files until it ends", source, err)
	case errors.Is(err, files.ErrNoToken):
		return fmt.Errorf("Access to %s was denied for %s (%w). Under Kerberos, nodes read it with the application's token: "+
			"have the client fetch one for this file system, and put it in the launch context", source, s.User.Name, err)
	case errors.Is(err, files.ErrTokenDead):
		return fmt.Errorf("Access to %s was denied for %s (%w). The node is not at fault: "+
			"submit again with a new token, whose renewer is the ResourceManager", source, s.User.Name, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("Access to %s was denied for %s (%w). %s", source, s.User.Name, err, s.howToAllow())
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, files.ErrSettings), errors.Is(err, files.ErrLogin):
		return fmt.Errorf("This node is not set up to read %s (%w). Change its settings, or keep the file elsewhere", source, err)
	case errors.Is(err, files.ErrUnavailable):
		host, _ := os.Hostname()
		return fmt.Errorf("The server of %s was unavailable to %s (%w). Check that it is up and that this node can reach it; "+
			"bobbin.files.retry-ms is how long a node waits", source, host, err)
	}
	return fmt.Errorf("copying %s for %s: %w", source, s.User.Name, err)
}

func (s *server) howToAllow() string {
	switch {
	case files.HasUsers(s.Scheme):
		return "Nodes read it as the submitter, who needs the right to read it and to enter each directory above it"
	case s.isWeb():
		return "Nodes send a web server no credentials but a user and password in the URL"
	default:
		return "Nodes read it with the fs.s3a.* credentials in their own settings, not the application's"
	}
}
