package node

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/cmdline"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
)

const (
	shell          = "/bin/bash"
	scriptFile     = "launch_container.sh"
	tokensFile     = "container_tokens"
	tokensVariable = "HADOOP_TOKEN_FILE_LOCATION"
	prelaunchOut   = "prelaunch.out"
	prelaunchErr   = "prelaunch.err"
)

type variable struct{ name, value string }

// A script is Hadoop's launch contract. The application's commands and values
// are bash source, and clients quote them for exactly this treatment. What the
// node supplies is plain text.
type script struct {
	host     hostEnvironment
	logDir   string
	own      []variable
	env      map[string]string
	commands []string
}

func (l *launch) script() script {
	n, user, placed := l.node, l.app.record.User, l.placement()
	logDirs := logs.In(placed.logs...).OfContainer(l.id)
	return script{
		host:     n.host,
		logDir:   spread(logDirs, l.turn()),
		env:      l.context.Env,
		commands: l.context.Commands,
		own: append([]variable{
			{tokensVariable, filepath.Join(l.workDir(), tokensFile)},
			{"CONTAINER_ID", l.id.String()},
			{"NM_PORT", fmt.Sprint(n.id.Port)},
			{"NM_HOST", n.id.Host},
			{"NM_HTTP_PORT", fmt.Sprint(n.webPort)},
			{"LOCAL_DIRS", strings.Join(placed.appDirs(user, l.app.id), ",")},
			{"LOCAL_USER_DIRS", strings.Join(placed.userDirs(user), ",")},
			{"LOG_DIRS", strings.Join(logDirs, ",")},
			{"USER", user},
			{"LOGNAME", user},
			{"HOME", "/home/"},
			{"PWD", l.workDir()},
			{"LOCALIZATION_COUNTERS", fmt.Sprintf("%d,%d,%d,%d,%d", l.counters.BytesFetched, l.counters.BytesCached,
				l.counters.FilesFetched, l.counters.FilesCached, l.fetching.Milliseconds())},
		}, n.auxiliary.variables()...),
	}
}

func (s script) render() []byte {
	var out bytes.Buffer
	export := func(v variable) {
		fmt.Fprintf(&out, "export %s=%s\n", v.name, singleQuoted(v.value))
	}
	fmt.Fprintf(&out, "#!%s\nset -e -o pipefail\n", shell)
	export(variable{"PRELAUNCH_OUT", filepath.Join(s.logDir, prelaunchOut)})
	export(variable{"PRELAUNCH_ERR", filepath.Join(s.logDir, prelaunchErr)})
	out.WriteString(`exec >"$PRELAUNCH_OUT" 2>"$PRELAUNCH_ERR"` + "\n")

	env := s.host.withAdminEnv(s.env)
	for _, v := range s.host.inherited {
		if _, set := env[v.name]; !set {
			export(v)
		}
	}
	for _, v := range s.own {
		export(v)
		delete(env, v.name)
	}
	out.WriteString("export JVM_PID=$$\n")
	delete(env, "JVM_PID")

	for name, value := range env {
		env[name] = s.expand(value)
	}
	for _, name := range exportOrder(env) {
		out.WriteString(exportSource(name, env[name]))
	}
	commands := make([]string, len(s.commands))
	for i, command := range s.commands {
		commands[i] = s.expand(command)
	}
	fmt.Fprintf(&out, "exec %s -c \"%s\"\n", shell, strings.Join(commands, " "))
	return out.Bytes()
}

// exportSource sets a variable to bash source. Bash quotes what it cannot read, and that goes
// into diagnostics, so its complaints about a secret give way to the variable's name.
func exportSource(name, source string) string {
	line := fmt.Sprintf("export %s=\"%s\"\n", name, source)
	if probe := name + "=x"; cmdline.MaskText(probe) == probe || !strings.ContainsAny(source, "$`\"\\") {
		return line
	}
	complaint := singleQuoted("bash cannot read the value of " + name + ", which may be a secret: put a backslash before each $, `, \" and \\ in it")
	return fmt.Sprintf("trap %s EXIT; exec 2>/dev/null\n%strap - EXIT; exec 2>>\"$PRELAUNCH_ERR\"\n",
		singleQuoted("echo "+complaint+` >>"$PRELAUNCH_ERR"`), line)
}

// singleQuoted makes text one word of bash source.
func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// expand replaces the placeholders, one kind after another and paired or not.
func (s script) expand(text string) string {
	for _, placeholder := range []variable{
		{"<LOG_DIR>", s.logDir}, {"<CPS>", ":"}, {"<ADD_OPENS>", s.host.addOpens}, {"{{", "$"}, {"}}", ""},
	} {
		text = strings.ReplaceAll(text, placeholder.name, placeholder.value)
	}
	return text
}

// mention matches $X, ${X and ${#X, or else passes over an escaped character.
var mention = lazy.Compile(`(?s)\\.|\$(?:\{#?)?([A-Za-z_]\w*)`)

// exportOrder puts each variable after those that it mentions. Names decide the
// rest, and where a cycle breaks.
func exportOrder(env map[string]string) (order []string) {
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		value, set := env[name]
		if !set || seen[name] {
			return
		}
		seen[name] = true
		for _, match := range mention.FindAllStringSubmatch(value, -1) {
			visit(match[1])
		}
		order = append(order, name)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		visit(name)
	}
	return order
}
