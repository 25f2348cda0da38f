package httpd

import (
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/spnego"
	"github.com/bobbin-cluster/bobbin/internal/web/certs"
)

// This file is for those who call a daemon's port.

// Naming returns the parameters with which this process calls a port for a user.
func Naming(site config.WebSecurity, user string) url.Values {
	query := url.Values{UserParameter: {user}} // Hadoop's ports may go by it even with Kerberos
	if site.Login != nil {
		if self, err := site.Login.User(); err != nil || self != user {
			query.Set(OnBehalfParameter, user)
		}
	}
	return query
}

// IsDistrust reports whether a call failed over a ticket or a certificate, and not for want of an answer.
func IsDistrust(err error) bool {
	return errors.As(err, new(*spnego.TicketError)) || errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(certs.TrustError))
}
