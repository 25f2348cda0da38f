package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	codeProgramFailed   = Define("program-failed", "A container's program exited with a status of its own, or crashed.")
	codeSignalled       = Define("killed-by-signal", "Something other than the node killed a container.")
	codeMachineMemory   = Define("machine-out-of-memory", "The kernel killed a container because its machine ran out of memory.")
	codeKillUnknown     = Define("killed-cause-unknown", "A container seems to have been killed, and nothing shows by whom.")
	codeCommandMissing  = Define("command-not-runnable", "A container's command names a program that its node lacks or cannot run.")
	codeDiskHog         = Define("too-much-written", "A container was stopped for the size of its logs or scratch files.")
	codePreempted       = Define("preempted", "The scheduler took a container's room for another queue or gang.")
	codeContainerLost   = Define("container-lost", "A container was lost with its node or its disks, or was never started.")
	codeNeverUnregister = Define("am-did-not-unregister", "An ApplicationMaster exited with 0 without unregistering, which counts as a failure.")
)

// Headline says in one line why an ApplicationMaster's container ended, and what to try.
// It is empty if it would add nothing to the node's own diagnostics.
func Headline(am yarn.ContainerReport, applicationType string, site SiteSizes) string {
	c := witness(am, true, applicationType)
	if !c.abnormal() || am.Evidence == nil && c.role == &anyMaster {
		return ""
	}
	f := c.explain(site)
	if f.Code == codePreempted || f.Code == codeContainerLost {
		return ""
	}
	if len(f.Advice) > 0 && f.Advice[0].Try != "" {
		f.Summary += fmt.Sprintf(" Try %s=%s.", f.Advice[0].Setting, f.Advice[0].Try)
		if f.Code == codeHeapFull && c.role.fixedHeap || f.Code == codeMemoryLimit && c.role.nativeRange != "" {
			f.Summary += " " + f.Advice[0].Text
		}
	}
	return f.Summary
}

// explain says why a container ended abnormally.
func (c *witnessed) explain(site SiteSizes) Finding {
	if c.blamed {
		return c.reportedFailure(site)
	}
	switch c.ExitStatus {
	case yarn.ExitPhysicalMemory:
		return c.overMemory(site)
	case yarn.ExitVirtualMemory:
		return c.overVirtual()
	case yarn.ExitLogsTooLarge:
		return c.wroteTooMuch()
	case yarn.ExitInvalid:
		return launchFailure(c.title(), c.Node.String(), c.Diagnostics)
	case yarn.ExitPreempted:
		why := strings.TrimPrefix(c.Diagnostics, "Container preempted by scheduler. ")
		whose, rest, _ := strings.Cut(why, ". ")
		f := Finding{Code: codePreempted, Summary: fmt.Sprintf("%s was preempted (-102). %s.", c.title(), firstLineOf(whose)), Evidence: linesWith(rest, "")}
		f.Advice = []Advice{{Text: "Run it in a queue whose guarantee covers it, or let the framework try the work again."}}
		f.NoHelp = []string{"More memory, or changes to the program: it did nothing wrong."}
		return f
	case yarn.ExitSuccess:
		return Finding{
			Code: codeNeverUnregister, Summary: c.title() + " exited with 0 without unregistering, which YARN counts as a failure.",
			Advice: []Advice{{Text: "Have it register, and call unregisterApplicationMaster before it exits. To run a plain command, use bobbin run."}},
		}
	}
	if c.ExitStatus < 0 || slices.Contains([]string{"record-lost", "machine-restarted", "parent-lost"}, c.seen.Reason) {
		return Finding{Code: codeContainerLost, Summary: fmt.Sprintf("%s was ended by the cluster, not by its program: %s.", c.title(), firstLineOf(c.Diagnostics))}
	}
	return c.exited(site)
}

const (
	exitCannotExecute = 126
	exitNotFound      = 127
	exitKilled        = 128 + 9
	exitTerminated    = 128 + 15
)

// exited explains a status that came from a process.
func (c *witnessed) exited(site SiteSizes) Finding {
	status, by := c.ExitStatus, c.seen.EndedBy
	clue, hasClue := c.bestClue()
	switch {
	case by == yarn.EndedByKernel:
		return Finding{
			Code: codeMachineMemory, Summary: fmt.Sprintf("%s was killed by the kernel because the machine of node %s ran out of memory.", c.title(), c.Node),
			Evidence: c.describeMemory(), NoHelp: []string{"A larger container: it had not reached its own limit."},
			Advice: []Advice{{Setting: nodeMemoryKey, Text: "Lower it on that node, to leave room for what else runs there."}},
		}
	case hasClue && clue.Kind == yarn.ClueHeap:
		// Before the signals, since Spark has the JVM kill itself on OutOfMemoryError.
		return c.heapFull(site)
	case by == yarn.EndedBySignal:
		return Finding{
			Code: codeSignalled, Summary: fmt.Sprintf("%s was killed from outside, by signal %d. Neither its node nor the kernel's memory killer sent it.", c.title(), c.seen.Signal),
			Evidence: c.describeMemory()[:1], NoHelp: []string{"A larger container: it was not killed for its limit."},
			Advice: []Advice{{Text: fmt.Sprintf("Look on %s for what sent it: a person, a script, a watchdog, or the program itself.", c.Node.Host)}},
		}
	case c.seen.Reason == "signal-or-machine-memory":
		return Finding{
			Code: codeKillUnknown, Summary: c.title() + " was killed, either from outside or because its machine ran out of memory. Without cgroups its node cannot tell which.",
			Evidence: c.describeMemory(), Advice: []Advice{{Text: fmt.Sprintf("Read the kernel's log on %s with dmesg.", c.Node.Host)}},
		}
	case by == yarn.EndedByUnknown || by == "" && (status == exitKilled || status == exitTerminated):
		return Finding{
			Code: codeKillUnknown, Evidence: c.describeMemory()[:1],
			Summary: fmt.Sprintf("%s ended with status %d, which usually means signal %d. Nothing shows who sent one, or whether the program chose that status.", c.title(), status, status-128),
		}
	case (status == exitNotFound || status == exitCannotExecute) && cannotRun.MatchString(c.Diagnostics):
		return c.couldNotRun()
	case by == yarn.EndedByLauncher:
		return Finding{
			Code: codeLaunchFailed, Summary: fmt.Sprintf("%s never started: its launch script failed on node %s, so status %d is not the program's.", c.title(), c.Node, status),
			Evidence: linesWith(c.Diagnostics, "launch_container.sh", "bash: "),
		}
	}

	f := Finding{Code: codeProgramFailed, Summary: fmt.Sprintf("%s exited with status %d", c.title(), status)}
	whose := fmt.Sprintf("Status %d is the program's own, not the launcher's or YARN's.", status)
	if by == "" {
		whose = fmt.Sprintf("Status %d is the program's own, unless the node's launcher failed before it.", status)
	}
	if meaning, known := c.role.exits[status]; known {
		f.Summary += ", which there means that " + meaning
	} else if c.seen.Signal != 0 {
		f.Summary, whose = fmt.Sprintf("%s crashed with signal %d", c.title(), c.seen.Signal), fmt.Sprintf("Status %d is 128 plus the signal.", status)
	} else if name, crash := crashSignals[status]; crash {
		f.Summary += ", which usually means that a process under it crashed with " + name
		whose = fmt.Sprintf("Status %d is what a shell passes on for signal %d.", status, status-128)
	}
	f.Summary += "."
	f.Evidence = append([]string{whose}, linesWith(c.Diagnostics, "was refused a process or thread")...)
	if hasClue {
		if service, lacking := missingService(c.title()+" failed", clue.Text); lacking {
			return service
		}
		if token, expired := expiredToken(c.title()+" failed", clue.Text); expired {
			return token
		}
		if registration, failed := c.unregistered(clue.Text); failed {
			return registration
		}
		c.quoteClue(&f, clue)
	}
	return f
}

func (c *witnessed) quoteClue(f *Finding, clue yarn.Clue) {
	f.Summary += " Its log has: " + firstLineOf(clue.Text)
	if advice, lacking := c.lacksFramework(clue); lacking {
		f.Advice = []Advice{advice}
	} else if text, known := clueAdvice[clue.Kind]; known {
		f.Advice = []Advice{{Text: text}}
	}
}

var crashSignals = map[yarn.ExitStatus]string{132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV"}

var clueAdvice = map[yarn.ClueKind]string{
	yarn.ClueMetaspace:     "Raise -XX:MaxMetaspaceSize, and the container with it. A larger heap does nothing for class metadata.",
	yarn.ClueDirectMemory:  "Raise -XX:MaxDirectMemorySize, and the container with it.",
	yarn.ClueThreads:       "Start fewer threads, or raise the node's limit on them (ulimit -u, or bobbin.nodemanager.container.max-tasks).",
	yarn.ClueStackOverflow: "Make what that thread recurses over smaller, or give threads more stack with -Xss.",
	yarn.ClueMissingClass:  "Ship the jar that has the class with the application, and check its classpath.",
	yarn.ClueJVMRefused:    "Check the JVM's options against the version of Java on that node.",
	yarn.ClueNoSpace:       "Clear space on that node's disks, or write less.",
}

func (c *witnessed) bestClue() (yarn.Clue, bool) {
	if c.seen.Logs == nil || len(c.seen.Logs.Clues) == 0 {
		return yarn.Clue{}, false
	}
	for _, clue := range c.seen.Logs.Clues {
		if !relayed.MatchString(clue.Text) && clue.Kind != yarn.ClueErrorLine && !repeatsTask(clue, c.seen.Logs.Clues) {
			return clue, true
		}
	}
	// It is worth quoting, but says nothing of this container's own memory or disks.
	clue := c.seen.Logs.Clues[0]
	clue.Kind = yarn.ClueErrorLine
	return clue, true
}

// relayed matches an ApplicationMaster's report of what went wrong in another container.
var relayed = lazy.Compile(`Lost task |Job aborted due to stage failure|Diagnostics report from `)

// cannotRun matches Bobbin's words for a program that the shell could not run, or else bash's own.
var cannotRun = lazy.Compile(`(?m)could not run "(.*)": (.*)\.$|bash: (?:line \d+: )?(?:exec: )?(.{1,300}?): ` +
	`(command not found|not found|No such file or directory|Permission denied|Is a directory|cannot execute.{0,100})$`)

func (c *witnessed) couldNotRun() Finding {
	m := cannotRun.FindStringSubmatch(c.Diagnostics)
	program, complaint := m[1]+m[3], m[2]+m[4]
	f := Finding{Code: codeCommandMissing, Summary: fmt.Sprintf("%s could not run %s on node %s: %s.", c.title(), firstLineOf(program), c.Node, firstLineOf(complaint))}
	f.Evidence = []string{fmt.Sprintf("Status %d is the shell's, for a program that it cannot run.", c.ExitStatus)}
	if strings.HasPrefix(complaint, "cannot execute binary file") {
		f.Advice = []Advice{{Setting: c.role.binary, Text: "Ship a build for that node's system and processor."}}
		return f
	}
	if empty := strings.Join(c.seen.EmptyVariables, ", "); empty != "" {
		f.Summary += fmt.Sprintf(" Its command uses variables that are empty there: %s.", empty)
		f.Advice = []Advice{
			{Text: fmt.Sprintf("Set %s in the application's launch environment.", empty)},
			{Setting: "yarn.nodemanager.env-whitelist", Text: fmt.Sprintf("Add %s to it, and to the environment of the node's daemon.", empty)},
		}
		return f
	}
	f.Advice = []Advice{{Text: "Install it at that path on every node, for every user to run, or ship it with the application."}}
	if c.ExitStatus == exitNotFound {
		f.Advice = append(f.Advice, Advice{Setting: "yarn.nodemanager.env-whitelist", Text: "Containers inherit PATH and JAVA_HOME from the node only if this lists them."})
	}
	return f
}

var limitSetting = lazy.Compile(`The limit is ([\w.-]*\w)`)

func (c *witnessed) wroteTooMuch() Finding {
	what := "logs"
	if c.seen.Reason == "disk-filled-by-scratch" {
		what = "scratch files"
	}
	f := Finding{Code: codeDiskHog, Summary: fmt.Sprintf("%s was stopped because its %s were filling a disk of node %s.", c.title(), what, c.Node)}
	f.Evidence = linesWith(c.Diagnostics, "is filling the disk", "It holds ", "The disk has ", "Limit: ")
	f.Advice = []Advice{{Text: "Have it write less: look for a loop, a debug log level, or files that it never deletes."}}
	if strings.Contains(c.Diagnostics, "is logging beyond") {
		f.Summary = fmt.Sprintf("%s was stopped because its logs passed the limit of node %s.", c.title(), c.Node)
	}
	if m := limitSetting.FindStringSubmatch(c.Diagnostics); m != nil {
		f.Advice = append(f.Advice, Advice{Setting: m[1], Text: "Raise it, if logs of that size are meant."})
	}
	return f
}
