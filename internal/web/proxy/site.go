package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A site is a tracking URL. As in Hadoop, what follows /proxy/APP/ is added to its path.
type site struct{ url.URL }

// fromRoot begins a path that is taken from the root of a site that has a path, for when the AM redirects outside that.
const fromRoot = "-/"

var errNoSite = errors.New("there is no tracking URL")

func parseSite(trackingURL string) (site, error) {
	text := strings.TrimSpace(trackingURL)
	if text == "" || text == "N/A" {
		return site{}, errNoSite
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || !isWeb(u) {
		return site{}, errors.New("is not an http or https address")
	}
	u.User, u.RawQuery = nil, strings.ReplaceAll(u.RawQuery, " ", "%20")
	return site{*u}, nil
}

func isWeb(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" }

func hostPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// base is the path, escaped and with no slash at its end.
func (s site) base() string { return strings.TrimSuffix(s.EscapedPath(), "/") }

// locate gives the AM's address for what follows /proxy/APP/, without what the visitor meant for the ResourceManager.
func (s site) locate(rest, query string) *url.URL {
	u := s.URL
	if rest != "" {
		u.RawPath = s.base() + "/" + rest
		if below, isRooted := strings.CutPrefix(rest, fromRoot); isRooted && s.base() != "" {
			u.RawPath = "/" + below
		}
		u.Path, _ = url.PathUnescape(u.RawPath) // both parts were escaped by net/url
	}
	// A redirect may have brought the site's own parameters back.
	own := strings.Split(s.RawQuery, "&")
	added := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool { return isCredential(pair) || slices.Contains(own, pair) })
	u.RawQuery = strings.Join(slices.DeleteFunc(append(own, added...), func(pair string) bool { return pair == "" }), "&")
	return &u
}

// isCredential knows our parameters, and those of Hadoop's authentication filters and proxy.
func isCredential(pair string) bool {
	escaped, _, _ := strings.Cut(pair, "=")
	name, _ := url.QueryUnescape(escaped)
	return slices.Contains([]string{httpd.UserParameter, passParameter, "doas", httpd.TokenParameter, "proxyapproved"}, strings.ToLower(name))
}

// restOf undoes locate for a path on the site's own server.
func (s site) restOf(path string) string {
	path = cmp.Or(path, "/")
	if path == cmp.Or(s.EscapedPath(), "/") {
		return ""
	}
	if rest, isBelow := strings.CutPrefix(path, s.base()+"/"); isBelow && rest != "" {
		return rest
	}
	return fromRoot + path[1:]
}

// logOf recognizes a node's page for a container of the application, which is what bobbin run registers.
func (s site) logOf(app yarn.ApplicationID) (yarn.ContainerID, bool) {
	rest, isLog := strings.CutPrefix(s.Path, "/node/containerlogs/")
	name, _, _ := strings.Cut(rest, "/")
	container, err := yarn.ParseContainerID(name)
	return container, isLog && err == nil && container.Attempt.Application == app
}

func withQuery(path, query string) string {
	if query == "" {
		return path
	}
	return path + "?" + query
}

func withParameter(address, name, value string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + name + "=" + url.QueryEscape(value)
}
