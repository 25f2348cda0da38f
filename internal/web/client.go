package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

const (
	contactTimeout = 4 * time.Second
	// maxElection is how long a question waits for one of several ResourceManagers to become active.
	maxElection    = 10 * time.Second
	maxAnswerBytes = 16 << 20
	maxReasonBytes = 1 << 10
)

// ErrCannotExplain is the error from a ResourceManager that has no such route.
var ErrCannotExplain = errors.New("is Hadoop's, or an older Bobbin's, and does not explain itself")

// Client calls a ResourceManager's routes.
type Client struct {
	// ResourceManager is each one's port for clients, which says where the web port is. The settings
	// would not do: where they name no web address, the default may be another cluster's.
	ResourceManager config.Addresses
	// User is whom the question is for. With Kerberos, one other than the ticket's is one for whom its holder acts.
	User string
	// RPC is how to call that port. Without Kerberos it may be zero.
	RPC ipc.ClientConfig
	Web config.WebSecurity
	// Token, if set, is a delegation token in Hadoop's URL form, and stands for the ticket.
	Token string
}

// ClientFor asks as a caller, who is the same user on the web port as on the others.
func ClientFor(caller peer.Caller) Client {
	c := Client{ResourceManager: caller.Site.ClientAddresses, User: caller.UserName(), RPC: caller.RPC(protocol.Client), Web: caller.Site.Web}
	if t := caller.RMToken(); !t.IsZero() {
		c.Token = token.Encode(t)
	}
	return c
}

// Why asks about a subject, which may be as it was pasted. A refusal is an *Error.
func (c Client) Why(ctx context.Context, subject string) (e explain.Explanation, err error) {
	if id, found := explain.FindID(subject); found {
		subject = id.String()
	}
	if err := checkSubject(subject); err != nil {
		return e, err
	}
	c.RPC.Protocol, c.RPC.User = protocol.Client, cmp.Or(c.RPC.User, c.User)
	rm := ipc.NewFailover(c.RPC, c.ResourceManager.Strings()...)
	defer rm.Close() //nolint:errcheck // only read
	// Dots are escaped too, lest a subject of . or .. be taken for a step in the path.
	path := whyPath + strings.ReplaceAll(url.PathEscape(subject), ".", "%2E")
	for began := time.Now(); ; {
		e, err = c.ask(ctx, rm, path)
		if len(c.ResourceManager) == 1 || !mayPass(err) || time.Since(began) >= maxElection {
			return e, err
		}
		select {
		case <-time.After(ipc.RetryPause(time.Since(began))):
		case <-ctx.Done():
			return e, err
		}
	}
}

// mayPass reports whether an error may come of a change of leader.
func mayPass(err error) bool {
	if refusal, refused := errors.AsType[*Error](err); refused {
		return refusal.Reason == Unavailable
	}
	return err != nil && !errors.Is(err, ErrCannotExplain) && !errors.Is(err, ipc.ErrCannotAuthenticate) && !httpd.IsDistrust(err)
}

func (c Client) ask(ctx context.Context, rm *ipc.Failover, path string) (e explain.Explanation, err error) {
	address, err := c.webAddress(ctx, rm)
	if err != nil {
		return e, err
	}
	ctx, cancel := context.WithTimeout(ctx, whyTimeout+contactTimeout)
	defer cancel()
	if err := c.Get(ctx, address, path, &e); err != nil {
		if _, refused := errors.AsType[*Error](err); !refused {
			err = fmt.Errorf("cannot ask the ResourceManager at %s (its %s): %w", address, c.Web.AddressSetting(), err)
		}
		return explain.Explanation{}, err
	}
	return e, nil
}

func (c Client) webAddress(ctx context.Context, rm *ipc.Failover) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	name := fmt.Sprintf("the ResourceManager at %s (%s)", c.ResourceManager, c.ResourceManager.Source())
	metrics, err := protocol.GetMetrics.Call(ctx, rm, &pb.Empty{})
	if err != nil {
		return "", fmt.Errorf("cannot reach %s: %w", name, cause(err))
	}
	host, port, err := net.SplitHostPort(metrics.GetWebAddress())
	if err != nil {
		return "", fmt.Errorf("%s %w", name, ErrCannotExplain)
	}
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(rm.Address())
	}
	return net.JoinHostPort(host, port), nil
}

// Get decodes the JSON at an escaped path of the web port at an address.
func (c Client) Get(ctx context.Context, address, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Web.Scheme()+"://"+address+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if c.Token == "" {
		request.URL.RawQuery = httpd.Naming(c.Web, c.User).Encode()
	} else {
		request.Header.Set(httpd.TokenHeader, c.Token)
		c.Web.Login = nil
	}
	// The port for clients was reached without a proxy. One that has just become a standby redirects.
	client := http.Client{Transport: c.Web.Transport(&http.Transport{DialContext: (&net.Dialer{Timeout: contactTimeout}).DialContext, DisableKeepAlives: true})}
	if c.Web.HTTPS || c.Web.Login != nil || c.Token != "" { // credentials go only to the one that is active, which is then asked for again
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return cause(errors.Unwrap(err)) // without the URL
	}
	defer response.Body.Close() //nolint:errcheck // only read
	body := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	switch plain := strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain"); {
	case response.StatusCode == http.StatusOK:
		return body.Decode(answer)
	case plain && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes)) // what came will do
		return Forbidden.Errorf("%s", bytes.TrimSpace(reason))
	}
	if refusal := new(Error); body.Decode(refusal) == nil && refusal.Message != "" {
		return refusal
	}
	if response.StatusCode == http.StatusBadRequest && !c.Web.HTTPS {
		return errors.New("it answered with HTTP status 400, as it does if its yarn.http.policy is HTTPS_ONLY and this command's is not")
	}
	return fmt.Errorf("it answered with HTTP status %d", response.StatusCode)
}

// cause drops the address from an error, as the caller has named it.
func cause(err error) error {
	if outage, ok := errors.AsType[*ipc.Outage](err); ok {
		return outage // it has each one's reason
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer in time")
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}
