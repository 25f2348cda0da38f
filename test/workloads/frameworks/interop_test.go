//go:build interop

package frameworks

import (
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// startAsContainerUser is for a job without HDFS, whose files nodes read in place from directories closed to other users.
func startAsContainerUser(t *testing.T, cmd *exec.Cmd) *job {
	t.Helper()
	stock.AsContainerUser(t, cmd)
	return start(t, cmd)
}

// wantEnd waits for a client, whatever its status, and then for its application to end so.
func (s site) wantEnd(j *job, want yarn.FinalStatus) yarn.ApplicationID {
	j.t.Helper()
	<-j.ended
	report, err := s.Wait(j.t.Context(), applicationIn(j.t, j.output()))
	if err != nil || report.FinalStatus != want {
		j.t.Fatalf("want %s, and got %+v, %v", want, report, err)
	}
	return report.ID
}

func applicationIn(t *testing.T, text string) yarn.ApplicationID {
	t.Helper()
	id, err := yarn.ParseApplicationID(regexp.MustCompile(`application_\d+_\d+`).FindString(text))
	must(t, err)
	return id
}

func wantIn(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %s in:\n%.4000s", pattern, text)
		}
	}
}

// proxied is where the ResourceManager serves an application's pages.
func (s site) proxied(t *testing.T, id yarn.ApplicationID) string {
	t.Helper()
	return "http://" + drive.Setting(t, s.confDir, "yarn.resourcemanager.webapp.address") + "/proxy/" + id.String() + "/"
}

// get wants a page that is under the URL's own host, whatever the redirects.
func get(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	if at := response.Request.URL; response.StatusCode != http.StatusOK || at.Host != request.URL.Host || !strings.HasPrefix(at.Path, "/proxy/") {
		t.Fatalf("%s gave %s at %s: %.2000s", url, response.Status, at, body)
	}
	return string(body)
}
