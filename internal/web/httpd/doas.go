package httpd

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
)

// lend applies doAs, in any case of letters as Hadoop does: to miss one would give a gateway's user the gateway's rights.
func (g gate) lend(r *http.Request, caller ipc.Caller) (ipc.Caller, *denial) {
	var users []string
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if name, user, _ := strings.Cut(pair, "="); strings.EqualFold(unescape(name), OnBehalfParameter) {
			users = append(users, unescape(user))
		}
	}
	switch users = slices.Compact(users); {
	case len(users) > 1 || slices.Contains(users, ""):
		return caller, deny(http.StatusBadRequest, "%s must name one user.", OnBehalfParameter)
	case len(users) == 0 || users[0] == caller.User:
		return caller, nil
	case caller.Proof != ipc.Kerberos || g.ActFor == nil:
		return caller, deny(http.StatusForbidden, "User: %.100s is not allowed to impersonate %.100s. That takes a Kerberos ticket, and the active daemon.", caller.User, users[0])
	}
	user, err := g.Keys.realm.ShortName(users[0]) // as on the other ports
	if err != nil {
		return caller, deny(http.StatusForbidden, "%s names no user: %.300v.", OnBehalfParameter, err)
	}
	caller.User, caller.RealUser = user, caller.User
	return caller, g.checkProxy(r, caller)
}

func (g gate) checkProxy(r *http.Request, caller ipc.Caller) *denial {
	if err := g.ActFor(r.Context(), caller); err != nil {
		return forbid(err)
	}
	return nil
}
