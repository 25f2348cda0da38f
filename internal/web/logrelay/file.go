package logrelay

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/logread"
)

func serveFile(w http.ResponseWriter, r *http.Request, t target) error {
	span, ranged := spanOf(r.Header.Get("Range"))
	log, err := t.Open(r.Context(), t.id, r.PathValue("file"), span)
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // only read
	w.Header().Set("Accept-Ranges", "bytes")
	status := http.StatusOK
	switch {
	case !ranged || log.Size == 0:
	case log.Length == 0:
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", log.Size))
		status = http.StatusRequestedRangeNotSatisfiable
	default:
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", log.Offset, log.Offset+log.Length-1, log.Size))
		status = http.StatusPartialContent
	}
	sendText(w, r, status, log, log.Length)
	return nil
}

func sendText(w http.ResponseWriter, r *http.Request, status int, text io.Reader, length int64) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	w.WriteHeader(status)
	if r.Method != http.MethodHead {
		_, _ = io.Copy(w, text) // a reply that falls short of its length shows that
	}
}

// spanOf reads a Range header that has one range. HTTP lets any other be answered with the whole.
func spanOf(header string) (span logread.Span, ranged bool) {
	bounds, isBytes := strings.CutPrefix(header, "bytes=")
	left, right, isRange := strings.Cut(bounds, "-")
	first, noFirst := strconv.ParseUint(left, 10, 62)
	last, noLast := strconv.ParseUint(right, 10, 62)
	switch {
	case !isBytes || !isRange:
	case left == "" && noLast == nil:
		return logread.Span{From: -int64(last), Length: int64(last)}, true
	case noFirst == nil && right == "":
		return logread.Span{From: int64(first), Length: logread.Rest}, true
	case noFirst == nil && noLast == nil && first <= last:
		return logread.Span{From: int64(first), Length: int64(last - first + 1)}, true
	}
	return logread.Span{Length: logread.Rest}, false
}
