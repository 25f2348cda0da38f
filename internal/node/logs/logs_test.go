package logs

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var id = yarn.ContainerID{Attempt: yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: 1, Sequence: 2}, Number: 1}, Sequence: 3}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newDirs(t *testing.T) (dirs Dirs, first, second string) {
	dirs = In(t.TempDir(), t.TempDir())
	own := dirs.OfContainer(id)
	must(t, os.MkdirAll(own[0], 0o700), os.MkdirAll(own[1], 0o700))
	return dirs, own[0], own[1]
}

func handler(dirs Dirs, guard func(context.Context, string, yarn.ApplicationID) error) http.Handler {
	routes := new(httpd.Mux)
	dirs.Mount(routes, Keeper{
		Sent:  func(yarn.ContainerID) map[string]int64 { return nil },
		Node:  yarn.NodeID{Host: "n", Port: 1},
		Guard: guard,
		Live:  func(yarn.ContainerID) bool { return false },
		Fate:  func(yarn.ApplicationID) string { return "" },

		Moved:   func(yarn.ApplicationID) bool { return false },
		Trouble: func(yarn.ApplicationID) string { return "" },
	})
	return routes
}

func get(dirs Dirs, path, byteRange string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, strings.Replace(path, "ID", id.String(), 1), nil)
	if byteRange != "" {
		request.Header.Set("Range", "bytes="+byteRange)
	}
	response := httptest.NewRecorder()
	handler(dirs, func(context.Context, string, yarn.ApplicationID) error { return nil }).ServeHTTP(response, request)
	return response
}

func TestRoutes(t *testing.T) {
	dirs, first, second := newDirs(t)
	if got := get(dirs, "/api/v1/containers/ID/logs", "").Body.String(); got != "[]\n" {
		t.Errorf("no logs are listed as %q", got)
	}
	must(t, os.WriteFile(filepath.Join(second, "stdout"), []byte("<html>6789"), 0o600), os.WriteFile(filepath.Join(first, "<b>?"), nil, 0o600))
	written := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	must(t, os.Chtimes(filepath.Join(second, "stdout"), written, written), os.Chtimes(filepath.Join(first, "<b>?"), written, written))
	modified := `,"modified":"` + written.Format(time.RFC3339) + `"}`
	for _, c := range []struct {
		path, byteRange string
		status          int
		body            string
	}{
		{"/api/v1/containers/ID/logs", "", 200, `[{"name":"\u003cb\u003e?","size":0` + modified + `,{"name":"stdout","size":10` + modified + "]\n"},
		{"/api/v1/applications/application_1_0002/logs", "", 200, `["` + id.String() + `"]` + "\n"},
		{"/api/v1/applications/application_1_0003/logs", "", 404, ""},
		{"/api/v1/containers/ID/logs/stdout/search?q=HTML", "", 200,
			`{"match":{"offset":1,"length":4,"text":"\u003chtml\u003e6789"},"next":2,"size":10}` + "\n" + `{"next":10,"size":10,"done":true}` + "\n"},
		{"/api/v1/containers/ID/logs/stdout/search?q=(&regexp=true", "", 400, ""},
		{"/api/v1/containers/ID/logs/stderr/search?q=a", "", 404, ""},
		{"/ws/v1/node/containers/ID/logs/stdout?size=x", "", 400, ""},
		{"/api/v1/containers/ID/logs/stdout", "", 200, "<html>6789"},
		{"/api/v1/containers/ID/logs/stdout", "6-", 206, "6789"},
		{"/api/v1/containers/ID/logs/stdout", "10-", 416, ""},
		{"/api/v1/containers/ID/logs/stderr", "", 404, ""},
		{"/api/v1/containers/container_1_0002_01_000004/logs", "", 404, ""},
		{"/api/v1/containers/nonsense/logs", "", 400, ""},
		{"/node/containerlogs/ID/ann/stdout", "", 200, "<html>6789"},
		{"/node/containerlogs/ID/ann/stdout?start=-3", "", 200, "789"},
		{"/node/containerlogs/ID/ann/stdout/?start=-4096", "", 200, "<html>6789"},
		{"/node/containerlogs/ID/ann/stdout?start=8", "", 200, "89"},
		{"/node/containerlogs/ID/ann/stdout?start=x", "", 400, ""},
	} {
		got := get(dirs, c.path, c.byteRange)
		if got.Code != c.status || c.body != "" && got.Body.String() != c.body {
			t.Errorf("%s %s: got %d %q, want %d %q", c.path, c.byteRange, got.Code, got.Body, c.status, c.body)
		}
		if h := got.Header(); strings.Contains(h.Get("Content-Type"), "html") || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: a browser could render %v", c.path, h)
		}
	}
	page := get(dirs, "/node/containerlogs/ID/ann", "").Body.String()
	if strings.Contains(page, "<b>") || !strings.Contains(page, `/ann/%3Cb%3E%3F">&lt;b&gt;?</a>`) || !strings.Contains(page, "/ann/stdout?start=-4096") {
		t.Errorf("the page is:\n%s", page)
	}
}

func TestOnlyABrowserGetsTheViewer(t *testing.T) {
	dirs, dir, _ := newDirs(t)
	must(t, os.WriteFile(filepath.Join(dir, "stdout"), []byte("the bytes"), 0o600))
	for accept, viewer := range map[string]bool{
		"*/*": false, "text/plain": false, "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2": false,
		"text/html": true, "text/html,application/xhtml+xml,*/*;q=0.8": true,
	} {
		request, response := httptest.NewRequest(http.MethodGet, LinkPath(id, "ann")+"/stdout?start=-4096", nil), httptest.NewRecorder()
		request.Header.Set("Accept", accept)
		handler(dirs, func(context.Context, string, yarn.ApplicationID) error { return nil }).ServeHTTP(response, request)
		if body := response.Body.String(); strings.Contains(body, `data-file="stdout"`) != viewer || (body == "the bytes") == viewer {
			t.Errorf("Accept: %s got %.100q", accept, body)
		}
	}
}

func mustHide(t *testing.T, dirs Dirs, names ...string) {
	t.Helper()
	if files, err := dirs.List(id); err != nil || len(files) > 0 {
		t.Errorf("listed %v, %v", files, err)
	}
	for _, name := range names {
		if text, err := dirs.Tail(id, name, 10); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q reads %q, %v", name, text, err)
		}
	}
}

func TestOnlyRegularFilesAreLogs(t *testing.T) {
	dirs, dir, _ := newDirs(t)
	secret := filepath.Join(dirs()[0], "secret")
	must(t, os.WriteFile(secret, []byte("secret"), 0o600),
		os.Symlink(secret, filepath.Join(dir, "link")), os.Symlink(dirs()[0], filepath.Join(dir, "up")),
		syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600), os.Mkdir(filepath.Join(dir, "dir"), 0o700))
	mustHide(t, dirs, "link", "up/secret", "../../secret", secret, "fifo", "dir", ".", "..", "", "a\x00", strings.Repeat("n", 300))
	if got := get(dirs, "/api/v1/containers/ID/logs/..%2F..%2Fsecret", ""); got.Code != http.StatusNotFound {
		t.Errorf("got %d %q", got.Code, got.Body)
	}
}

func TestHardLinkToAnotherUsersFileIsNoLog(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a directory away")
	}
	dirs, dir, _ := newDirs(t)
	secret := filepath.Join(dirs()[0], "secret")
	must(t, os.WriteFile(secret, []byte("secret"), 0o600), os.Link(secret, filepath.Join(dir, "stderr")), os.Chown(dir, 65534, 65534))
	mustHide(t, dirs, "stderr")
}

func TestTailIsBoundedText(t *testing.T) {
	dirs, dir, _ := newDirs(t)
	must(t, os.WriteFile(filepath.Join(dir, "stderr"), []byte("early é end"), 0o600))
	if got, err := dirs.Tail(id, "stderr", 5); got != "? end" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTruncateCutsOnlyLogs(t *testing.T) {
	dirs, dir, _ := newDirs(t)
	linked, named := filepath.Join(dirs()[0], "linked"), filepath.Join(dirs()[0], "named")
	want := map[string]string{linked: "precious", named: "precious", dir + "/long": "prec", dir + "/short": "pr"}
	for path, text := range want {
		if path == dir+"/long" {
			text = "precious"
		}
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	must(t, os.Symlink(linked, dir+"/soft"), os.Link(named, dir+"/hard"), dirs.Truncate(id, 4))
	for path, text := range want {
		if got, err := os.ReadFile(path); string(got) != text {
			t.Errorf("%s holds %q (%v)", path, got, err)
		}
	}
}
