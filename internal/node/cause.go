package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/node/process"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	exitCannotExecute = 126
	exitNotFound      = 127

	// dyingTime is how long after the kernel's kill a large process may still be giving back its memory.
	dyingTime = 10 * time.Second
	maxNamed  = 10
)

// A cause is who ended a process that the node did not stop, and a few lines that say so.
type cause struct {
	by     yarn.Ender
	reason string
	signal syscall.Signal
	text   string
}

var (
	// What bash or dash says of a command that it cannot run. The first group is the shell or its script.
	cannotRun = lazy.Compile(`(?m)^(\S+): (?:(?:line )?\d+: )?(?:exec: )?(.{0,300}?): ` +
		`(command not found|not found|No such file or directory|Permission denied|Is a directory|cannot execute.{0,100})$`)
	// What bash says of a command that was killed, before it exits with 128 and the signal's number.
	wasKilled = lazy.Compile(`(?m)^(?:\S+: line \d+: +\d+ )?(?:Killed|Terminated)(?: {2}.*)?$`)
)

// causeOf judges an exit by its code, and by errorOutput, the ends of the container's error logs.
func (c *container) causeOf(exit process.Exit, code int, errorOutput string) cause {
	f, node := c.usage.read(), c.node.id
	signal := exit.Signal
	relayed := syscall.Signal(code - 128)
	if isKill(relayed) && wasKilled.MatchString(errorOutput) {
		signal = relayed
	}
	// A JVM handles SIGTERM and exits with 143, and a wrapper passes on its child's 137. Bash says nothing of either.
	unconfirmed := signal == 0 && isKill(relayed)
	external := fmt.Sprintf("Killed by external signal %s, which the node did not send", unix.SignalName(cmp.Or(signal, relayed)))
	if unconfirmed {
		external += fmt.Sprintf(", unless the program chose status %d itself", code)
	}
	killed, _ := f.kernelKilled()
	sent, wasSent := shutdowns[f.signal]
	switch {
	case killed:
		return cause{yarn.EndedByKernel, "machine-memory", syscall.SIGKILL, fmt.Sprintf(
			"Killed by the kernel because node %s, or a cgroup above the container, ran out of memory. The container had not reached a limit of its own.\n", node)}
	case wasSent && (code == 128+int(sent.number) || time.Since(f.signalled) < shutdownWindow):
		return cause{yarn.EndedByBobbin, sent.reason, signal, fmt.Sprintf(
			"Sent signal %s (%s) to container %s, on request.\n", f.signal, unix.SignalName(sent.number), c.id)}
	case cmp.Or(signal, relayed) == syscall.SIGKILL && f.group == "" && c.kernelMayHaveKilled(f):
		return cause{yarn.EndedByUnknown, "signal-or-machine-memory", signal, fmt.Sprintf(
			"%s. The kernel on node %s has killed a process for lack of memory, "+
				"and without cgroups the node cannot tell whether it was this one. The kernel's log (dmesg) can.\n", external, node)}
	case unconfirmed:
		return cause{yarn.EndedByUnknown, "signal-or-exit", 0, external + ". The node cannot tell which.\n"}
	case isKill(signal) || signal == syscall.SIGHUP || signal == syscall.SIGINT:
		return cause{yarn.EndedBySignal, "", signal, external + ".\n"}
	case signal != 0:
		return cause{yarn.EndedByProgram, "", signal, fmt.Sprintf("Ended by signal %d (%v).\n", signal, signal)}
	case exit.Launching:
		return cause{yarn.EndedByLauncher, "launch-script", 0, fmt.Sprintf(
			"The launch script failed on node %s before it reached the command, so this status is not the program's.\n", node)}
	case code == exitNotFound || code == exitCannotExecute:
		return c.causeOfNotRunning(code, errorOutput, f.ranBefore || f.last.RanProgram)
	case code != 0 && f.group != "" && f.group.RefusedTasks():
		return cause{yarn.EndedByProgram, "", 0, fmt.Sprintf(
			"The container was refused a process or thread. It may have %d (bobbin.nodemanager.container.max-tasks).\n", c.node.limits.MaxTasks)}
	default:
		return cause{by: yarn.EndedByProgram}
	}
}

func isKill(signal syscall.Signal) bool {
	return signal == syscall.SIGKILL || signal == syscall.SIGTERM
}

// kernelMayHaveKilled goes by the machine's count of kills for memory, which does not say whose they were.
func (c *container) kernelMayHaveKilled(f facts) bool {
	noticed, ever := c.node.limits.lastKernelKill()
	if !f.seenAlive { // it ended while no node was counting
		return ever
	}
	return time.Since(noticed) < dyingTime+c.node.settings.KillDelay
}

// causeOfNotRunning explains the statuses with which a shell says that it could not
// run a program. Only the launch's own shell is the launcher, and only until a
// program or script of the application's has started. Then the status is its own.
func (c *container) causeOfNotRunning(code int, errorOutput string, ranProgram bool) cause {
	why := cause{by: yarn.EndedByProgram}
	if all := cannotRun.FindAllStringSubmatch(errorOutput, -1); all != nil {
		speaker, program, complaint := all[len(all)-1][1], all[len(all)-1][2], all[len(all)-1][3]
		why.text = fmt.Sprintf("Node %s could not run %q: %s.\n", c.node.id, program, complaint)
		if speaker == shell && !ranProgram {
			why.by, why.reason = yarn.EndedByLauncher, "command-not-found"
			if code == exitCannotExecute {
				why.reason = "command-not-executable"
			}
		}
	}
	c.recallCommand()
	empty := c.usage.read().evidence.EmptyVariables
	if len(empty) > 0 {
		why.text += fmt.Sprintf("The command uses variables that are empty on node %s: %s.\n", c.node.id, strings.Join(empty, ", "))
	}
	if len(empty) > 0 || why.text != "" && code == exitNotFound {
		why.text += "A container inherits only those of the node's variables that yarn.nodemanager.env-whitelist lists, PATH and JAVA_HOME included.\n"
	}
	return why
}

// setByBash are the variables that bash supplies, and that a command is likely to use.
var setByBash = []string{"BASH", "BASHPID", "EUID", "HOSTNAME", "IFS", "PATH", "PPID", "RANDOM", "SECONDS", "SHELL", "UID", "JVM_PID", "PRELAUNCH_OUT", "PRELAUNCH_ERR"}

// emptyVariables lists those that the command mentions, directly or through others, and that have no value here.
func (s script) emptyVariables() (empty []string) {
	env, seen := s.host.withAdminEnv(s.env), map[string]bool{}
	for _, name := range setByBash {
		seen[name] = true
	}
	for _, v := range s.own {
		seen[v.name] = true
	}
	for _, v := range s.host.inherited {
		if _, overridden := env[v.name]; !overridden && v.value != "" {
			seen[v.name] = true
		}
	}
	for sources := slices.Clone(s.commands); len(sources) > 0; sources = sources[1:] {
		for _, match := range mention.FindAllStringSubmatch(s.expand(sources[0]), -1) {
			name := match[1]
			if name == "" || seen[name] {
				continue
			}
			seen[name] = true
			// A launch context may pass a variable on as itself, which gives it no value.
			if value := s.expand(env[name]); value != "" && value != "$"+name && value != "${"+name+"}" {
				sources = append(sources, env[name])
			} else if len(empty) < maxNamed {
				empty = append(empty, fmt.Sprintf("%.100s", name))
			}
		}
	}
	return empty
}
