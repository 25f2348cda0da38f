package httpd

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func count(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/upload" {
		AllowBody(r, 2*MaxBodyBytes)
	}
	n, err := io.Copy(io.Discard, r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	} else if err != nil {
		w.WriteHeader(http.StatusRequestTimeout)
	}
	fmt.Fprint(w, n)
}

func TestBodiesHaveALimit(t *testing.T) {
	p := serve(t, options{}, count)
	chunked := func(path string, size int) peer {
		peer := p.dial(1).send("POST", path, "Transfer-Encoding: chunked")
		_, _ = fmt.Fprintf(peer, "%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("x", size))
		return peer
	}
	chunked("/", MaxBodyBytes).want(fmt.Sprint("200 ", MaxBodyBytes))
	chunked("/", MaxBodyBytes+1).want(fmt.Sprint("413 ", MaxBodyBytes))
	chunked("/upload", MaxBodyBytes+1).want(fmt.Sprint("200 ", MaxBodyBytes+1))
	// One that declares too much is refused before it is sent.
	p.dial(1).send("POST", "/", fmt.Sprint("Content-Length: ", MaxBodyBytes+1)).want("413 0")
}

func TestFlushSendsAtOnce(t *testing.T) {
	p := serve(t, options{}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first")
		if err := http.NewResponseController(w).Flush(); err != nil {
			t.Error(err)
		}
		<-r.Context().Done()
	})
	peer := p.dial(1).send("GET", "/")
	for line := ""; !strings.Contains(line, "first"); {
		var err error
		line, err = peer.reader.ReadString('\n')
		must(t, err)
	}
}
