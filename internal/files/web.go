package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	maxRedirects = 10
	// webTries is lower than patience would allow: a web server that is down is more often a wrong URL than a failover.
	webTries = 6
)

var errReadOnly = refuse(errors.ErrUnsupported, "only reading a file is supported on a web server")

// web reads files from any HTTP server.
type web struct {
	root   url.URL
	client *http.Client
}

func openWeb(stall time.Duration, on url.URL) (driver, error) {
	if on.Host == "" {
		return nil, errors.New("it names no host")
	}
	transport := dialer{stall: stall, guarded: true}.transport()
	transport.Proxy = func(request *http.Request) (*url.URL, error) {
		if ip, err := netip.ParseAddr(request.URL.Hostname()); err == nil && checkTarget(ip) != nil { // which a proxy would hide from the dialer
			return nil, checkTarget(ip)
		}
		return http.ProxyFromEnvironment(request)
	}
	return &web{root: on, client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}}, nil
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case len(before) > maxRedirects:
		return refuse(nil, "it redirects more than %d times", maxRedirects)
	case next.URL.Scheme != "https" && (next.URL.Scheme != "http" || before[len(before)-1].URL.Scheme != "http"):
		return refuse(errors.ErrUnsupported, "a redirect from %s: to %s: is not supported", before[len(before)-1].URL.Scheme, quote(next.URL.Scheme))
	}
	return nil
}

// get returns a success, or the answer to a range beyond the end.
func (w *web) get(ctx context.Context, name, wanted string) (*http.Response, error) {
	target := w.root
	target.Path = name
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, refuse(nil, "%v", withoutURL(err))
	}
	if wanted != "" {
		request.Header.Set("Range", wanted)
	}
	response, err := w.client.Do(request)
	if errors.Is(err, http.ErrSchemeMismatch) {
		return nil, refuse(nil, "%v", withoutURL(err))
	}
	if err != nil {
		return nil, withoutURL(err)
	}
	if code := response.StatusCode; code == http.StatusOK || wanted != "" && (code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable) {
		return response, nil
	}
	_ = response.Body.Close()
	return nil, statusError(response.StatusCode)
}

// stat does not use HEAD, which many servers refuse. The size is -1 if the server gives none, and the time is 0, as in Hadoop.
func (w *web) stat(ctx context.Context, name string) (Info, error) {
	response, err := w.get(ctx, name, "")
	if err != nil {
		return Info{}, err
	}
	return Info{Size: response.ContentLength, Modified: time.UnixMilli(0), Mode: 0o666}, response.Body.Close()
}

func (w *web) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, string, error) {
	response, err := w.get(ctx, name, byteRange(offset, length))
	if err != nil {
		return nil, "", err
	}
	if response.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, "", response.Body.Close()
	}
	if err := skipTo(offset, response.Header, response.Body); err != nil {
		_ = response.Body.Close()
		return nil, "", err
	}
	version := response.Header.Get("ETag")
	if version == "" || strings.HasPrefix(version, "W/") { // a weak one allows other bytes
		version = response.Header.Get("Last-Modified")
	}
	if _, size, ok := parseRange(response.Header.Get("Content-Range")); ok && size >= 0 {
		return &sized{response.Body, within(size, offset, length)}, version, nil // a server may send less than it was asked for
	}
	return response.Body, version, nil
}

func (*web) list(context.Context, string) ([]Info, error)       { return nil, errReadOnly }
func (*web) makeDir(context.Context, string, fs.FileMode) error { return errReadOnly }
func (*web) setGroup(context.Context, string, string) error     { return errReadOnly }
func (*web) removeAll(context.Context, string) error            { return errReadOnly }
func (*web) create(context.Context, string, fs.FileMode, func(io.Writer) error) error {
	return errReadOnly
}

func (w *web) close() { w.client.CloseIdleConnections() }
