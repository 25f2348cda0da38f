package client

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxString is a little under Linux's limit for one argument or variable. A
// whole command line is one argument of bash, with room left for the log paths.
const maxString = 120 << 10

var (
	variableName = lazy.Compile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reservedName matches the variables that a node overrides, or that bash keeps for itself.
	reservedName = lazy.Compile(`^(CONTAINER_ID|NM_(HOST|PORT|HTTP_PORT|AUX_SERVICE_.*)|LOCAL_(USER_)?DIRS|LOG_DIRS|` +
		`LOCALIZATION_COUNTERS|HADOOP_TOKEN_FILE_LOCATION|JVM_PID|USER|LOGNAME|HOME|(OLD)?PWD|` +
		`_|E?UID|PPID|GROUPS|SHLVL|SHELLOPTS|BASH(|OPTS|PID|_[A-Z0]+)|S?RANDOM|SECONDS|EPOCH(SECONDS|REALTIME)|LINENO|OPT(IND|ERR)|IFS|PS[124])$`)
	plainWord = lazy.Compile(`^[A-Za-z0-9_@%+=:,./-]+$`)
)

// Command makes a launch context that runs the program argv[0] with the
// arguments after it, and with env added to its environment. Every byte of both
// arrives as given: no shell or node expands anything. To use a shell, run one.
// The program's output goes to the logs "stdout" and "stderr".
//
// It refuses a NUL, a variable that the node or bash would override, such as
// HOME, and a command line or variable of over 120 KiB.
func Command(argv []string, env map[string]string) (yarn.LaunchContext, error) {
	if len(argv) == 0 || argv[0] == "" {
		return yarn.LaunchContext{}, errors.New("there is no command to run")
	}
	words := make([]string, len(argv))
	for i, argument := range argv {
		words[i] = quote(argument)
	}
	line := "exec -- " + strings.Join(words, " ")
	if err := checkString("the command line", strings.Join(argv, ""), len(line)); err != nil {
		return yarn.LaunchContext{}, err
	}
	launch := yarn.LaunchContext{
		// The first reading, inside double quotes, takes these escapes off again.
		Commands: []string{
			strings.NewReplacer(`\`, `\\`, `$`, `\$`).Replace(line),
			">>'<LOG_DIR>/stdout'", "2>>'<LOG_DIR>/stderr'",
		},
		Env:       make(map[string]string, len(env)),
		Resources: make(map[string]yarn.LocalResource),
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		source, err := variable(name, env[name])
		if err != nil {
			return yarn.LaunchContext{}, err
		}
		launch.Env[name] = source
	}
	return launch, nil
}

// variable gives the source of a value, which is read once, inside double quotes.
func variable(name, value string) (string, error) {
	switch {
	case !variableName.MatchString(name):
		return "", fmt.Errorf("%q is not a variable name: use letters, digits and _, and no digit first", name)
	case reservedName.MatchString(name):
		return "", fmt.Errorf("the node or its shell sets %s; to replace it, start the command with: env %[1]s=VALUE", name)
	}
	if err := checkString("the variable "+name, value, len(name)+len(value)); err != nil {
		return "", err
	}
	// A node appends the site's admin-env, by default to MALLOC_ARENA_MAX. That lands in the comment.
	return `"` + quote(value) + " #", nil
}

func checkString(what, text string, length int) error {
	switch {
	case strings.Contains(text, "\x00"):
		return fmt.Errorf("%s holds a NUL, which no program can be given", what)
	case length > maxString:
		return fmt.Errorf("%s takes %d KiB, and the limit is %d; ship a file instead", what, (length+1023)>>10, maxString>>10)
	}
	return nil
}

// quote makes text one bash word, in ASCII, which no locale or Java string
// alters. It spells as a number whatever a shell or a node acts on: { } and <
// begin the node's markers, such as {{ and <LOG_DIR>.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	word := []byte("$'")
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte("'\"`\\${}<", b) >= 0 {
			word = fmt.Appendf(word, `\x%02x`, b)
		} else {
			word = append(word, b)
		}
	}
	return string(word) + "'"
}

// LocalFile describes a file or directory as a resource. To have an archive
// unpacked, set the result's Type.
//
// Nothing is uploaded. Each node must find it at the same path, unchanged, and
// readable by the user that its containers run as.
func LocalFile(path string) (yarn.LocalResource, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	return yarn.LocalResource{
		URL:        url.URL{Scheme: "file", Path: path},
		Size:       info.Size(),
		Modified:   info.ModTime(),
		Type:       yarn.ResourceFile,
		Visibility: yarn.VisibilityApplication,
	}, nil
}
