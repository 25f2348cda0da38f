package yarn

import "fmt"

// ErrorKind is a kind of refusal that callers act on. Test for one with errors.Is.
type ErrorKind string

// The kinds of refusal. Each is one of Hadoop's exception classes on the wire.
const (
	ErrApplicationNotFound ErrorKind = "application not found"
	ErrAttemptNotFound     ErrorKind = "attempt not found"
	ErrContainerNotFound   ErrorKind = "container not found"
	// ErrNotRegistered asks an ApplicationMaster to register, or to register again after a restart.
	ErrNotRegistered          ErrorKind = "ApplicationMaster not registered"
	ErrInvalidAMRequest       ErrorKind = "invalid ApplicationMaster request"
	ErrInvalidResourceRequest ErrorKind = "invalid resource request"
	ErrInvalidLabel           ErrorKind = "invalid node label"
	ErrInvalidBlacklist       ErrorKind = "invalid blacklist request"
	ErrInvalidRelease         ErrorKind = "invalid container release"
	ErrInvalidContainer       ErrorKind = "invalid container"
	ErrInvalidAuxService      ErrorKind = "invalid auxiliary service"
	ErrInvalidToken           ErrorKind = "invalid token"
	ErrAccessDenied           ErrorKind = "access denied"
	ErrNodeNotReady           ErrorKind = "node not ready"
	ErrUnsupported            ErrorKind = "not supported"
	// ErrRefused is any refusal of no more particular kind.
	ErrRefused ErrorKind = "refused"
)

func (k ErrorKind) Error() string { return string(k) }

// Withf makes an error of this kind whose whole text is the formatted message.
func (k ErrorKind) Withf(format string, args ...any) error {
	return &refusal{k, fmt.Sprintf(format, args...)}
}

type refusal struct {
	kind    ErrorKind
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }
