package metrics

import (
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

// Verdict answers 200 if there are no problems and 503 if there are, with them as JSON.
func Verdict(problems func() []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		found, status := append([]string{}, problems()...), http.StatusOK
		if len(found) > 0 {
			status = http.StatusServiceUnavailable
		}
		httpd.WriteJSON(w, status, map[string][]string{"problems": found})
	}
}
