package files

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var (
	// ErrUnavailable is a failure that might have passed, but outlasted the retries.
	ErrUnavailable = errors.New("gave up")
	// ErrSettings is why [Open] fails: the URL names no file system that the settings allow.
	ErrSettings = errors.New("cannot use")
	// ErrChanged means that a file was replaced while it was being read.
	ErrChanged = errors.New("it was replaced while it was being read")

	// ErrLogin is a failure to prove to HDFS who the user is. The next two are kinds of it.
	ErrLogin = errors.New("cannot log in")
	// ErrNoToken means that the user has none for this HDFS, and that no ticket may stand in.
	ErrNoToken = refuse(ErrLogin, "there is no HDFS delegation token")
	// ErrTokenDead means that a token is beyond renewal.
	ErrTokenDead = refuse(ErrLogin, "the HDFS delegation token has expired or was cancelled")
)

// maxQuoted is how much of a server's own words an error keeps.
const maxQuoted = 400

// A refusal is a failure that another try would only meet again.
type refusal struct {
	kind error // may be nil
	text string
}

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

var (
	errNotExist  = refuse(fs.ErrNotExist, "it does not exist")
	errDirectory = refuse(syscall.EISDIR, "it is a directory")
	errAbandoned = refuse(nil, "its writer abandoned it")
	errFile      = refuse(syscall.ENOTDIR, "it is not a directory")
)

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

func isUnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// MayPass reports whether another try could end differently.
func MayPass(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, badAddress := errors.AsType[*net.AddrError](err)
	return !isRefusal(err) && !untrusted && !badAddress && !errors.Is(err, context.Canceled)
}

// quote makes a server's words fit in one line of an error. A stack trace may follow their first line.
func quote(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	if len(text) > maxQuoted {
		text = text[:maxQuoted] + "..."
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// passingExceptions are those of a NameNode that is not the active one, or not ready, and of a DataNode in trouble.
var passingExceptions = []string{
	"StandbyException", "ObserverRetryOnActiveException", "RetriableException", "SafeModeException", "NoNamenodesAvailableException",
	"NotReplicatedYetException", "AlreadyBeingCreatedException", "RecoveryInProgressException", "LeaseExpiredException",
	"IOException", "BlockMissingException", "EOFException", "ConnectException", "SocketException", "SocketTimeoutException", "ConnectTimeoutException",
}

// tokenParameter finds a token in a URL that a server repeats.
var tokenParameter = lazy.Compile(`\b((?:delegation|token)=)[\w-]+`)

func withoutTokens(text string) string { return tokenParameter.ReplaceAllString(text, "$1...") }

// exception turns what HDFS threw, over RPC or HTTP, into an error.
func exception(class, message string) error {
	class, message = quote(class[strings.LastIndex(class, ".")+1:]), quote(withoutTokens(message))
	switch {
	case strings.Contains(message, "StandbyException"): // WebHDFS wraps it
		return fmt.Errorf("StandbyException: %s", message)
	case class == "RetriableException", strings.Contains(message, "RetriableException"): // as while a NameNode that takes over has yet to read its tokens
		return fmt.Errorf("RetriableException: %s", message)
	case class == "SecretManager$InvalidToken", class == "InvalidToken", strings.Contains(message, "SecretManager$InvalidToken"):
		return refuse(ErrTokenDead, "%v: %s", ErrTokenDead, message)
	case class == "FileNotFoundException":
		return errNotExist
	case class == "ParentNotDirectoryException", strings.Contains(message, "is not a directory"):
		return refuse(syscall.ENOTDIR, "%s", message)
	case class == "AccessControlException", class == "SecurityException", class == "AuthorizationException":
		return refuse(fs.ErrPermission, "%s", message)
	case class == "FileAlreadyExistsException":
		return refuse(fs.ErrExist, "%s", message)
	case slices.Contains(passingExceptions, class) && !strings.Contains(message, "must be both directories"):
		return fmt.Errorf("%s: %s", class, message)
	default:
		return refuse(nil, "%s: %s", class, message)
	}
}
