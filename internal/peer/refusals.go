package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// ErrNotAuthenticated is the kind of error for a caller and a server that could not prove to each other who they are.
// The request had no effect, and trying it again is of no use until somebody acts.
var ErrNotAuthenticated = errors.New("cannot authenticate")

// loginTimeout allows for a realm whose first KDC is silent.
const loginTimeout = 15 * time.Second

var (
	// turnedAway matches what a port says to the callers of another.
	turnedAway = lazy.Compile(`^(SIMPLE authentication is not enabled|Unknown protocol)`)
	// wantsKerberos matches what a port of a cluster with Kerberos says to a caller without.
	wantsKerberos = lazy.Compile(`^SIMPLE authentication is not enabled.*KERBEROS`)
)

func (p Peer) showsTicket() bool { return p.config.Login != nil && p.config.Token == nil }

// logIn gets the ticket before the first call, in which a silent KDC would pass for a silent server, and a
// refusing one for an election. What depends on who the server says it is, it leaves to the handshake.
func (p Peer) logIn(ctx context.Context) error {
	if !p.showsTicket() || p.loggedIn.Load() || p.config.FallBackToSimple || p.config.Server.Host == "" {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(p.Address())
	switch _, err := p.config.Login.Initiate(limited, p.config.Server.On(host)[0]); {
	case ctx.Err() != nil:
		return fmt.Errorf("waiting for a ticket for %s: %w", p.Name, ctx.Err())
	case errors.Is(err, kerberos.ErrNoTicket), errors.Is(err, kerberos.ErrNoKDC):
		return fmt.Errorf("%w: %s", ErrNotAuthenticated, err.Error()) // as text, lest our time-out pass for the caller's
	case limited.Err() != nil:
		return fmt.Errorf("%w: no KDC answered in %v; check krb5.conf", ErrNotAuthenticated, loginTimeout)
	}
	p.loggedIn.Store(true)
	return nil
}

// refusal words an exception that will not pass, with the fix where the server cannot know it or, if it is Hadoop's, does not say.
func (p Peer) refusal(exception *ipc.Error, err error) error {
	said := Plain(err)
	switch {
	case wantsKerberos.MatchString(exception.Message):
		return p.notAuthenticated("it wants Kerberos, which these settings lack. Name the cluster's with HADOOP_CONF_DIR, " +
			"or set hadoop.security.authentication=kerberos and yarn.resourcemanager.principal; then run kinit")
	case turnedAway.MatchString(exception.Message):
		return fmt.Errorf("%s does not take this kind of caller; is that the right port? It said: %w", p.Name, said)
	case exception.Class == ipc.SaslException && p.showsTicket():
		return p.notAuthenticated("it did not take the ticket; run kinit, and check this machine's clock. It said: %v", said)
	case exception.Class == ipc.AuthorizationException:
		return yarn.ErrAccessDenied.Withf("%v%s", said, policyBehind(said.Error()))
	case exception.Class == ipc.InvalidToken && p.config.Protocol == protocol.Client && p.config.Token != nil:
		return fmt.Errorf("%s did not take the token in %s; get a new one, or unset that and run kinit. It said: %w", p.Name, TokenFileVariable, said)
	}
	return said
}

func policyBehind(message string) string {
	switch {
	case strings.Contains(message, "hadoop.proxyuser."), strings.Contains(message, "hadoop-policy.xml"):
		return ""
	case strings.Contains(message, "impersonate"), strings.Contains(message, "super-user"):
		return "; the ResourceManager's hadoop.proxyuser.* settings say who may act for whom"
	case strings.Contains(message, "not authorized for protocol"):
		return "; the ResourceManager's hadoop-policy.xml says who may call it"
	}
	return ""
}

func (p Peer) notAuthenticated(format string, args ...any) error {
	return fmt.Errorf("%w to %s: %s", ErrNotAuthenticated, p.Name, fmt.Sprintf(format, args...))
}
