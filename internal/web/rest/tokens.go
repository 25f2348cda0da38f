package rest

import (
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/web/hadoopjson"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Unlike over RPC, Hadoop refuses these on a cluster without Kerberos too.
var errNoTicket = hadoopjson.Forbidden.Errorf("Delegation token operations can only be carried out on a Kerberos authenticated channel.")

func issueToken(c *call) error {
	if c.caller.Proof != ipc.Kerberos {
		return errNoTicket
	}
	var body struct{ Renewer loose[string] }
	if err := c.readBody(maxChangeBytes, &body); err != nil {
		return err
	}
	t, expires, err := c.cluster.IssueToken(c.ctx, c.caller, body.Renewer.value)
	if err != nil {
		return err
	}
	claim, err := token.ParseDelegation(t.Kind, t.Identifier)
	if err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "no-store")
	c.object("", func() {
		c.text("token", token.Encode(t))
		c.text("renewer", body.Renewer.value)
		c.text("owner", claim.Owner)
		c.text("kind", t.Kind)
		c.number("expiration-time", millis(expires))
		c.number("max-validity", millis(claim.MaxDate))
	})
	return nil
}

func renewToken(c *call) error {
	t, err := c.namedToken()
	if err != nil {
		return err
	}
	expires, err := c.cluster.RenewToken(c.ctx, c.caller, t)
	if err == nil {
		c.object("", func() { c.number("expiration-time", millis(expires)) })
	}
	return err
}

func cancelToken(c *call) error {
	t, err := c.namedToken()
	if err == nil {
		err = c.cluster.CancelToken(c.ctx, c.caller, t)
	}
	return err
}

// namedToken is the one to renew or cancel. A header keeps it out of the URL, and so out of proxies' logs.
func (c *call) namedToken() (yarn.Token, error) {
	encoded := c.r.Header.Get(httpd.RMTokenHeader)
	switch {
	case c.caller.Proof != ipc.Kerberos:
		return yarn.Token{}, errNoTicket
	case encoded == "":
		return yarn.Token{}, hadoopjson.BadRequest.Errorf("Header '%s' containing encoded token not found", httpd.RMTokenHeader)
	}
	t, err := token.Decode(encoded)
	if err != nil {
		return t, hadoopjson.BadRequest.Errorf("Could not decode encoded token: it is %v.", err)
	}
	return t, nil
}
