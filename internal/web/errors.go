package web

import (
	"fmt"
	"net/http"
)

// Error is the body of an answer that is not 200.
type Error struct {
	Reason  Reason `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Status is the HTTP status to send it with.
func (e *Error) Status() int { return statuses[e.Reason] }

// Reason is a kind of Error. Its values are kept from release to release.
type Reason string

// The reasons.
const (
	BadSubject  Reason = "bad-subject"
	Forbidden   Reason = "forbidden"
	Unknown     Reason = "unknown"
	NotKept     Reason = "not-kept"
	Unavailable Reason = "unavailable"
)

var statuses = map[Reason]int{
	BadSubject:  http.StatusBadRequest,
	Forbidden:   http.StatusForbidden,
	Unknown:     http.StatusNotFound,
	NotKept:     http.StatusGone,
	Unavailable: http.StatusServiceUnavailable,
}

// Errorf makes an Error for this reason.
func (r Reason) Errorf(format string, args ...any) *Error {
	return &Error{r, fmt.Sprintf(format, args...)}
}
