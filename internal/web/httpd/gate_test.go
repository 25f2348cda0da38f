package httpd

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

func TestASiteMayRequireAName(t *testing.T) {
	keys, err := LoadKeys(config.WebSecurity{Port: config.WebPort{NameRequired: true}}, slog.Default())
	must(t, err)
	g := gate{Trust: Trust{Keys: keys}}
	for target, want := range map[string]string{
		"/cluster": "", "/cluster?doAs=bob": "", "/cluster?user.name=ann": "ann", "/cluster?user.name=ann&doAs=bob": "bob", "/api/v1/health": anonymous,
	} {
		w := httptest.NewRecorder()
		r, admitted := g.admit(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
		if admitted != (want != "") || admitted && User(r) != want || !admitted && w.Code != http.StatusUnauthorized {
			text, _ := io.ReadAll(w.Body)
			t.Errorf("%s: got %d %s, want the user %q", target, w.Code, text, want)
		}
	}
}
