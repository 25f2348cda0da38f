package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
)

// withoutURL drops the URL from net/http's error, as its query may hold a token.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil && tokenParameter.MatchString(err.Error()) { // it quotes a Location that it cannot parse
		return errors.New(withoutTokens(err.Error()))
	}
	return err
}

func statusError(code int) error {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", code, http.StatusText(code)))
	switch {
	case code == http.StatusNotFound, code == http.StatusGone:
		return refuse(fs.ErrNotExist, "it does not exist: %s", text)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return refuse(fs.ErrPermission, "permission denied: %s", text)
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= 500 && code != http.StatusNotImplemented:
		return errors.New(text)
	default:
		return refuse(nil, "%s", text)
	}
}

// byteRange returns a Range header, or "" for a whole file.
func byteRange(offset, length int64) string {
	switch {
	case offset == 0 && length == Rest:
		return ""
	case length == Rest-offset:
		return fmt.Sprintf("bytes=%d-", offset)
	default:
		return fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1)
	}
}

// parseRange reads a Content-Range header. The size is -1 if it is not given.
func parseRange(header string) (first, size int64, ok bool) {
	var last int64
	if known, unknown := strings.CutSuffix(header, "/*"); unknown {
		header = known + "/-1"
	}
	_, err := fmt.Sscanf(header, "bytes %d-%d/%d", &first, &last, &size)
	return first, size, err == nil && first >= 0 && last >= first && (size == -1 || size > last)
}

// skipTo brings a body to the offset that was asked for. A server may ignore a range, and send everything.
func skipTo(offset int64, header http.Header, body io.Reader) error {
	var first int64
	if sent := header.Get("Content-Range"); sent != "" {
		var ok bool
		if first, _, ok = parseRange(sent); !ok || first > offset {
			return refuse(nil, "the server sent %q, when it was asked for bytes from %d", quote(sent), offset)
		}
	}
	if _, err := io.CopyN(io.Discard, body, offset-first); err != io.EOF { //nolint:errorlint // the file is shorter, and the body will say so again
		return err
	}
	return nil
}
