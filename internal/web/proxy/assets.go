package proxy

import (
	"bufio"
	"errors"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A browser fetches a sandboxed page's scripts, styles, fonts and images with no cookie and no pass, so nothing says who wants them.
// Without Kerberos they are therefore open to anyone, whatever the ACLs. To keep that from opening more, both the path and the reply's type must be an asset's.
//
// With Kerberos they take the view ACL like the rest. But a browser does not negotiate for them. So a page's fixtures
// are served without a ticket to an address at which a permitted viewer has just opened one of the application's pages.

var (
	assetPath = lazy.Compile(`^[\w./@~+-]+\.(js|mjs|css|woff2?|ttf|otf|eot|png|gif|jpe?g|svg|ico|webp)$`)
	// fixturePath is what comes with a framework. An image elsewhere may show the application's data.
	fixturePath = lazy.Compile(`\.(js|mjs|css|woff2?|ttf|otf|eot)$|^(static|assets)/`)
	scriptType  = lazy.Compile(`^(text|application)/(x-)?(java|ecma)script$`)
	// Servers often do not know a font's type.
	fontType = lazy.Compile(`^(font/.*|application/(.*font.*|octet-stream)|)$`)

	errNoAsset = errors.New("not an asset")
)

func (v *visit) isForAsset() bool {
	return (v.r.Method == http.MethodGet || v.r.Method == http.MethodHead) && v.r.ContentLength == 0 && assetPath.MatchString(v.rest)
}

func (v *visit) isForFixture() bool {
	return v.isForAsset() && fixturePath.MatchString(v.rest) && !climbs(v.rest)
}

// opensAsset reports whether a visit may have what it asks for in no user's name.
func (p *Proxy) opensAsset(v *visit) bool {
	return v.isForAsset() && (!p.notary.strict || v.viewer == "")
}

const (
	// readingTime allows for the modules that a page loads as it is used.
	readingTime = time.Hour
	maxReaders  = 1 << 14
)

type reader struct {
	at  netip.Addr
	app yarn.ApplicationID
}

// readers are where pages have been opened, and when.
type readers struct {
	mu     sync.Mutex
	opened map[reader]time.Time
}

func (rs *readers) add(r reader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.opened == nil || len(rs.opened) == maxReaders { // a reload mends a page that is forgotten
		rs.opened = map[reader]time.Time{}
	}
	rs.opened[r] = time.Now()
}

func (rs *readers) has(r reader) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return time.Since(rs.opened[r]) < readingTime
}

func isFont(name string) bool {
	return slices.Contains([]string{".woff", ".woff2", ".ttf", ".otf", ".eot"}, path.Ext(name))
}

// fits reports whether a reply is of the type that an asset's name promises. Many routes take any path below their own.
func fits(name, mediaType string) bool {
	switch extension := path.Ext(name); {
	case extension == ".js", extension == ".mjs":
		return scriptType.MatchString(mediaType)
	case extension == ".css":
		return mediaType == "text/css"
	case isFont(name):
		return fontType.MatchString(mediaType)
	}
	return strings.HasPrefix(mediaType, "image/")
}

// isCode is true of scripts, styles and fonts. From an origin of its own, a page can load modules and fonts only with CORS.
func isCode(name, mediaType string) bool {
	return fits(name, mediaType) && !strings.HasPrefix(mediaType, "image/")
}

// holdsFont goes by the content, since a download of any data may have a font's vague type.
func holdsFont(reply *http.Response) bool {
	const sniffed = 512
	body := bufio.NewReaderSize(reply.Body, sniffed)
	start, _ := body.Peek(sniffed) // what came will do
	reply.Body = readCloser{body, reply.Body}
	return strings.Contains(http.DetectContentType(start), "font")
}

// askForAsset asks in no user's name, which AMs do not hold against their ACLs, and so without the visitor's parameters.
// Nor does it say what the visitor accepts: an API may give its reply whatever type is asked for.
func (c *call) askForAsset(r *http.Request) (*http.Response, error) {
	r = r.Clone(c.ctx)
	r.URL, r.Header = c.site.locate(c.rest, ""), pick(r.Header, []string{"Accept-Encoding", "If-Modified-Since", "If-None-Match"})
	sniff := c.proxy.notary.strict && isFont(c.rest)
	if sniff {
		r.Header.Del("Accept-Encoding")
	}
	reply, err := c.send(r)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusNotModified || reply.StatusCode == http.StatusOK && fits(c.rest, mediaType(reply.Header)) && (!sniff || holdsFont(reply)) {
		return reply, nil
	}
	_ = reply.Body.Close() // nothing was written
	return nil, errNoAsset
}
