package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/spnego"
	"github.com/bobbin-cluster/bobbin/internal/web/certs"
)

const (
	// maxReply bounds a reply in JSON. The largest is a page of a listing: 1,000 entries by default, of some 300 bytes.
	maxReply = 64 << 20
	// shunTime is how long a DataNode that failed is not asked again. Its NameNode takes ten minutes to notice.
	shunTime = time.Minute
)

// webHDFS speaks HDFS's REST API. A NameNode answers for names, and sends content on to a DataNode.
type webHDFS struct {
	service config.HDFS
	id      *identity
	client  *http.Client
	// negotiating shows the identity's ticket. It is only for NameNodes.
	negotiating *http.Client

	mu      sync.Mutex
	shunned map[string]time.Time // DataNodes' hosts, and since when
}

func newWebHDFS(id *identity, transport http.RoundTripper) *webHDFS {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	optional := id.service.Kerberos != nil && id.service.Kerberos.SimpleAllowed
	return &webHDFS{
		service: id.service, id: id, shunned: map[string]time.Time{},
		client:      &http.Client{Transport: transport, CheckRedirect: stay},
		negotiating: &http.Client{Transport: &spnego.Transport{Base: transport, Login: id.login, Optional: optional}, CheckRedirect: stay},
	}
}

type webStatus struct {
	PathSuffix, Type, Owner, Permission string
	Length, ModificationTime            int64
	FileID                              uint64
}

func (s webStatus) info() Info {
	bits, _ := strconv.ParseUint(s.Permission, 8, 16)
	mode := fs.FileMode(bits).Perm()
	if bits&stickyBit != 0 {
		mode |= fs.ModeSticky
	}
	switch s.Type {
	case "DIRECTORY":
		mode |= fs.ModeDir
	case "SYMLINK":
		mode |= fs.ModeSymlink
	}
	return Info{Name: s.PathSuffix, Size: s.Length, Modified: time.UnixMilli(s.ModificationTime), Mode: mode, Owner: s.Owner}
}

// A webReply has the part that its operation fills.
type webReply struct {
	FileStatus       webStatus
	DirectoryListing struct {
		PartialListing struct {
			FileStatuses struct{ FileStatus []webStatus }
		}
		RemainingEntries int
	}
	RemoteException struct{ Exception, Message string }
	Token           struct{ URLString string }
	Long            int64
	location        string
}

// call asks the active NameNode. The parameters are pairs of a name and a value, and those with no value are left out.
func (w *webHDFS) call(ctx context.Context, method, op, name string, parameters ...string) (reply webReply, err error) {
	query := url.Values{"op": {op}}
	for i := 0; i < len(parameters); i += 2 {
		if parameters[i+1] != "" {
			query.Set(parameters[i], parameters[i+1])
		}
	}
	// Jetty takes a bare semicolon for the start of a parameter, and some versions a plus for a space.
	target := url.URL{Scheme: "http", Path: "/webhdfs/v1" + name}
	target.RawPath = strings.NewReplacer(";", "%3B", "+", "%2B").Replace(target.EscapedPath())
	if w.service.WebTLS {
		target.Scheme = "https"
	}
	err = w.id.onActive(ctx, w.service.Web, func(address string, shown proof) error {
		query := maps.Clone(query)
		client := w.logIn(shown, query)
		target.Host, target.RawQuery = address, query.Encode()
		response, err := send(ctx, client, method, target.String(), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close() //nolint:errcheck // only read
		if reply = (webReply{location: response.Header.Get("Location")}); reply.location != "" {
			return nil
		}
		return decodeReply(response.Body, &reply)
	})
	return reply, err
}

func decodeReply(body io.Reader, reply *webReply) error {
	text, err := io.ReadAll(io.LimitReader(body, maxReply))
	if err == nil && len(text) > 0 && json.Unmarshal(text, reply) != nil {
		return refuse(nil, "the reply is not WebHDFS's")
	}
	return err
}

// send returns a response that is a success or a redirect.
func send(ctx context.Context, client *http.Client, method, target string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, refuse(nil, "%v", withoutURL(err))
	}
	request.Header.Set("X-XSRF-Header", "bobbin") // for dfs.webhdfs.rest-csrf.enabled
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := client.Do(request)
	if unproved, ok := errors.AsType[*spnego.TicketError](err); ok {
		return nil, loginError(unproved.Err)
	}
	if unread, ok := errors.AsType[certs.TrustError](err); ok {
		return nil, refuse(ErrSettings, "%v", unread)
	}
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, withoutURL(err)
	}
	defer response.Body.Close() //nolint:errcheck // only read
	var reply webReply
	if decodeReply(response.Body, &reply) == nil && reply.RemoteException.Exception != "" {
		return nil, exception(reply.RemoteException.Exception, reply.RemoteException.Message)
	}
	if response.StatusCode == http.StatusUnauthorized && spnego.IsNegotiate(response.Header.Get("WWW-Authenticate")) {
		return nil, refuse(ErrLogin, "%v: %s wants a Kerberos ticket, and has not been shown one that it takes", ErrLogin, request.URL.Host)
	}
	if response.StatusCode == http.StatusNotFound {
		return nil, refuse(nil, "%s does not serve WebHDFS", request.URL.Host)
	}
	return nil, statusError(response.StatusCode)
}

func (w *webHDFS) status(ctx context.Context, name string) (webStatus, error) {
	reply, err := w.call(ctx, http.MethodGet, "GETFILESTATUS", name)
	if err == nil && reply.FileStatus.Type == "" {
		err = refuse(nil, "the reply is not WebHDFS's")
	}
	return reply.FileStatus, err
}

func (w *webHDFS) stat(ctx context.Context, name string) (Info, error) {
	status, err := w.status(ctx, name)
	return status.info(), err
}

func (w *webHDFS) list(ctx context.Context, dir string) (infos []Info, _ error) {
	for after := ""; ; {
		reply, err := w.call(ctx, http.MethodGet, "LISTSTATUS_BATCH", dir, "startAfter", after)
		if err != nil {
			return nil, err
		}
		page := reply.DirectoryListing.PartialListing.FileStatuses.FileStatus
		for _, status := range page {
			if status.PathSuffix == "" { // a file lists itself
				return nil, errFile
			}
			infos = append(infos, status.info())
		}
		if reply.DirectoryListing.RemainingEntries == 0 || len(page) == 0 || page[len(page)-1].PathSuffix == after {
			return infos, nil
		}
		after = page[len(page)-1].PathSuffix
	}
}

func (w *webHDFS) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, string, error) {
	status, err := w.status(ctx, name)
	if err != nil {
		return nil, "", err
	}
	if status.info().Mode.IsDir() {
		return nil, "", errDirectory
	}
	version := hdfsVersion(status.FileID, status.info().Modified)
	if length = within(status.Length, offset, length); length == 0 {
		_, err := w.call(ctx, http.MethodGet, "CHECKACCESS", name, "fsaction", "r--")
		return http.NoBody, version, err
	}
	response, err := w.atDataNode(ctx, http.MethodGet, "OPEN", name, nil, "offset", fmt.Sprint(offset), "length", fmt.Sprint(length)) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, "", err
	}
	return &sized{response.Body, length}, version, nil
}

// atDataNode makes a call at the DataNode that the NameNode chooses.
func (w *webHDFS) atDataNode(ctx context.Context, method, op, name string, body io.Reader, parameters ...string) (*http.Response, error) {
	shunned := w.shunnedHosts()
	reply, err := w.call(ctx, method, op, name, append(parameters, "excludedatanodes", shunned)...)
	if err != nil && shunned != "" { // they may be all that there are
		reply, err = w.call(ctx, method, op, name, parameters...)
	}
	if err != nil {
		return nil, err
	}
	dataNode, err := url.Parse(reply.location)
	if err != nil || dataNode.Host == "" {
		return nil, refuse(errors.ErrUnsupported, "the server names no DataNode; a gateway such as HttpFS is not supported")
	}
	response, err := send(ctx, w.client, method, reply.location, body) // the NameNode has put a token in it
	if err != nil && !isRefusal(err) {
		w.shun(dataNode.Hostname())
		err = fmt.Errorf("the DataNode %s: %v", dataNode.Host, err) //nolint:errorlint // whatever ails this one, another may do
	}
	return response, err
}

func (w *webHDFS) shun(host string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shunned[host] = time.Now()
}

// shunnedHosts lists them for a NameNode, and forgets those that may be asked again.
func (w *webHDFS) shunnedHosts() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var hosts []string
	for host, since := range w.shunned {
		if time.Since(since) > shunTime {
			delete(w.shunned, host)
		} else {
			hosts = append(hosts, host)
		}
	}
	return strings.Join(hosts, ",")
}

func (w *webHDFS) create(ctx context.Context, name string, mode fs.FileMode, fill func(io.Writer) error) error {
	if _, err := w.status(ctx, path.Dir(name)); err != nil { // a DataNode would make it
		return err
	}
	unlessZero := func(n int64) string { return strings.TrimPrefix(fmt.Sprint(n), "0") }
	size, err := pipe(fill, func(content io.Reader) error {
		response, err := w.atDataNode(ctx, http.MethodPut, "CREATE", name, content, "overwrite", "true", "permission", octal(mode),
			"replication", unlessZero(int64(w.service.Replication)), "blocksize", unlessZero(w.service.BlockSize))
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	if err != nil {
		return err
	}
	// A DataNode can report success although it failed to close the file.
	status, err := w.status(ctx, name)
	if err == nil && status.Length != size {
		err = fmt.Errorf("a DataNode stored %d bytes of %d", status.Length, size)
	}
	return err
}

// pipe lets send read what fill writes, and returns how much that was. fill runs on the caller's goroutine.
func pipe(fill func(io.Writer) error, send func(io.Reader) error) (int64, error) {
	from, to := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(io.NopCloser(from)) // net/http would close it, and fill would not learn why
		from.CloseWithError(err)
		sent <- err
	}()
	counted := &countingWriter{to: to}
	fillErr := fill(counted)
	_ = to.Close() // even if fill failed: a DataNode whose request is cut off may make its file after we have removed it
	if err := <-sent; err != nil && !isRefusal(fillErr) {
		return 0, err
	}
	return counted.count, fillErr
}

type countingWriter struct {
	to    io.Writer
	count int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	w.count += int64(n)
	return n, err
}

func octal(mode fs.FileMode) string { return fmt.Sprintf("%o", hdfsBits(mode)) }

func (w *webHDFS) rename(ctx context.Context, from, to string) error {
	_, err := w.call(ctx, http.MethodPut, "RENAME", from, "destination", to, "renameoptions", "OVERWRITE")
	return err
}

func (w *webHDFS) makeDir(ctx context.Context, dir string, mode fs.FileMode) error {
	_, err := w.call(ctx, http.MethodPut, "MKDIRS", dir, "permission", octal(mode))
	return err
}

func (w *webHDFS) setGroup(ctx context.Context, name, group string) error {
	_, err := w.call(ctx, http.MethodPut, "SETOWNER", name, "group", group)
	return err
}

func (w *webHDFS) removeAll(ctx context.Context, name string) error {
	_, err := w.call(ctx, http.MethodDelete, "DELETE", name, "recursive", "true")
	return err
}

func (w *webHDFS) close() { w.client.CloseIdleConnections() }
