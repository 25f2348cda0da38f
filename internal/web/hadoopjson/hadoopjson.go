// Package hadoopjson is what the /ws/v1 routes of both daemons share: Hadoop's error body,
// and its ways with the Accept header and trailing slashes.
package hadoopjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
)

// An Exception is an error as Hadoop's web services send it.
type Exception struct {
	Status int
	// Class is the Java class, in full.
	Class   string
	Message string
}

func (e *Exception) Error() string { return e.Message }

// A Kind is an exception class with its status.
type Kind struct {
	Status int
	Class  string
}

const webapp = "org.apache.hadoop.yarn.webapp."

// The kinds that Hadoop's routes throw.
var (
	BadRequest      = Kind{http.StatusBadRequest, webapp + "BadRequestException"}
	Forbidden       = Kind{http.StatusForbidden, webapp + "ForbiddenException"}
	NotFound        = Kind{http.StatusNotFound, webapp + "NotFoundException"}
	IllegalArgument = Kind{http.StatusBadRequest, "java.lang.IllegalArgumentException"}
	Unavailable     = Kind{http.StatusServiceUnavailable, "org.apache.hadoop.yarn.exceptions.YarnRuntimeException"}
)

// WithStatus is the kind for a refusal that Hadoop leaves to its web framework, such as 405 or 415.
func WithStatus(status int) Kind { return Kind{status, "javax.ws.rs.WebApplicationException"} }

// Errorf makes an Exception of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if strings.HasPrefix(k.Class, webapp) {
		message = "java.lang.Exception: " + message // These wrap a cause, and callers match the whole text.
	}
	return &Exception{k.Status, k.Class, message}
}

// SetHeaders prepares a reply whose JSON the caller writes.
func SetHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	if w.Header().Get("Cache-Control") != "no-store" { // which is stricter
		w.Header().Set("Cache-Control", "no-cache")
	}
}

// Write sends a value as JSON.
func Write(w http.ResponseWriter, status int, value any) {
	SetHeaders(w)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the caller has gone
}

// WriteError sends a RemoteException. An error that holds no Exception is Unavailable, as in Hadoop.
func WriteError(w http.ResponseWriter, err error) {
	e, ok := errors.AsType[*Exception](err)
	if !ok {
		e = &Exception{Unavailable.Status, Unavailable.Class, err.Error()}
	}
	Write(w, e.Status, map[string]map[string]string{"RemoteException": {
		"exception": e.Class[strings.LastIndexByte(e.Class, '.')+1:], "message": e.Message, "javaClassName": e.Class,
	}})
}

// A Route answers 200 with a value, or with an error.
type Route func(*http.Request) (any, error)

func (route Route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := CheckAccept(r); err != nil {
		WriteError(w, err)
	} else if value, err := route(r); err != nil {
		WriteError(w, err)
	} else {
		Write(w, http.StatusOK, value)
	}
}

// CheckAccept refuses a caller that takes no JSON.
func CheckAccept(r *http.Request) error {
	accepted := strings.Join(r.Header.Values("Accept"), ",")
	if strings.TrimSpace(accepted) == "" {
		return nil
	}
	for item := range strings.SplitSeq(accepted, ",") {
		switch kind, _, _ := mime.ParseMediaType(item); kind {
		case "application/json", "application/*", "*/*":
			return nil
		}
	}
	return WithStatus(http.StatusNotAcceptable).Errorf("Bobbin answers in JSON only. Send Accept: application/json.")
}

// TrimSlash serves a path that ends in a slash as if it did not.
func TrimSlash(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.EscapedPath(), "/") {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(r.URL.RawPath, "/")
		}
		routes.ServeHTTP(w, r)
	})
}
