package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
)

var (
	plainSPNEGO = explain.Define("conf-spnego-without-https", "The web ports take Kerberos tickets over plain HTTP.")
	certificate = explain.Define("conf-certificate", "The web ports' certificate is near its end, or cannot be served.")
)

const (
	policyKey = "yarn.http.policy"
	// certificateNotice is how early the end is told, but for a certificate that is meant to be short-lived.
	certificateNotice = 30 * 24 * time.Hour
)

func (e *exam) checkPlainSPNEGO() {
	if strings.EqualFold(e.r.Text(policyKey), "HTTP_ONLY") {
		e.addWithFix(placeIn(e.r, policyKey), plainSPNEGO, explain.Warning,
			"the web ports use plain HTTP, so whoever sees the traffic can read logs, and act as a user with their cookie or token",
			"Set "+policyKey+" to HTTPS_ONLY, with a certificate in bobbin.web.tls.certificate or ssl-server.xml.")
	}
}

func (e *exam) checkCertificate(now time.Time) {
	server, used := e.r.WebTLS()
	if !used {
		return
	}
	at, path := placeIn(e.r, server.Identity.Setting), server.Identity.Path
	if !e.r.IsSet(at.Key) { // it is in ssl-server.xml
		at = placeIn(e.r, policyKey)
	}
	leaf, err := server.Identity.Leaf()
	if errors.Is(err, fs.ErrPermission) {
		e.cannotRead("the certificate and key of " + path)
		return
	} else if err != nil {
		otherwise := explain.Warning
		if errors.Is(err, fs.ErrNotExist) {
			otherwise = explain.Note
		}
		e.addWithFix(at, certificate, ifHere(e.r.NodePresence(), otherwise), fmt.Sprintf("no daemon can start on this machine: %v", err),
			"If one is to run here, put a valid certificate and its key in "+path+".")
		return
	}
	if leaf.NotAfter.Sub(now) < min(certificateNotice, leaf.NotAfter.Sub(leaf.NotBefore)/4) {
		e.addWithFix(at, certificate, explain.Warning, fmt.Sprintf("the certificate in %s ends on %s, and then no client will take it", path, leaf.NotAfter.UTC().Format(time.DateOnly)),
			"Replace the file. Running daemons take the new one by themselves.")
	}
}
