package cmdline

import (
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// In prose a colon seldom comes before a secret ("InvalidToken: expired", "CredentialsException: none found"),
// so it counts only after a quoted name or a plain one that does not end a path.
var secretInText = lazy.Compile(`(?i)(` +
	secretName + `(?: ?= ?|\\*["'] ?: ?)` +
	`|(?:^|[\s'"])--?[\w.-]*` + secretName + `['"]?,? ` +
	`|(?:^|[^\w./-])[\w.-]*(?:secret|password|passwd|passphrase|[._-]token|(?:access|api|private|account)[._-]?key): ` +
	`|authorization: |[?&](?:sig|[\w-]*signature)=` +
	`)(?:(?:bearer|basic) )?(?:\\?"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|[^\s&]*[^\s&:,;)])`)

// MaskText hides the value after a secret's name in lines of a log, and leaves the rest as it is.
func MaskText(text string) string {
	text = maskURLs(text)
	if !mayNameSecret(text) {
		return text
	}
	return secretInText.ReplaceAllString(text, "${1}"+masked)
}
