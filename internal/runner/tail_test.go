package runner

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestANodeThatFailsIsWaitedForAndThenNamedOnce(t *testing.T) {
	t.Parallel()
	var failures atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failures.Add(-1) >= 0 {
			http.Error(w, "the disk is gone", http.StatusInternalServerError)
		} else if _, err := w.Write([]byte("text")); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	var said recording
	logs := &tailer{cluster: connect(t, t.TempDir()), screen: &screen{stderr: &said}, failing: map[string]*outage{}}
	readToEnd := func() (text string) {
		log := &tail{node: server.Listener.Addr().String(), name: "stdout"}
		stock.Await(t, "the log's end", func() bool {
			lines, more := logs.read(t.Context(), log, true)
			text += string(lines)
			return !more
		})
		return text
	}

	failures.Store(1)
	if got := readToEnd(); got != "text" || said.String() != "" {
		t.Errorf("after one failure: read %q and said %q", got, &said)
	}
	failures.Store(1 << 30)
	if got := readToEnd() + readToEnd(); got != "" || strings.Count(said.String(), "the disk is gone") != 1 {
		t.Errorf("after lasting failure: read %q and said %q", got, &said)
	}
}
