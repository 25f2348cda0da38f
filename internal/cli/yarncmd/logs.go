package yarncmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/logframe"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/logprint"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// statusInterrupted is what a shell gives for Ctrl-C.
const statusInterrupted = 130

func logsCommand() *command {
	return &command{
		name: "logs", summary: "print or follow an application's logs, whether it runs or has ended",
		idle: withLogs((*logsRun).print), ignoresStrays: true, strayFor: idOption, faultStatus: statusRefused,
		options: []option{
			{name: "show_container_log_info", help: "list each container's files, with their sizes", run: withLogs((*logsRun).listFiles)},
			{name: "list_nodes", help: "list the nodes that have an ended application's logs", run: withLogs((*logsRun).listNodes)},
			{name: "show_application_log_info", help: "list the containers, with their nodes", run: withLogs((*logsRun).listContainers)},

			{name: "applicationId", takes: "APPLICATION", help: "take all its attempts and containers", suggest: suggestApplications},
			{name: "applicationAttemptId", takes: "ATTEMPT", help: "take one attempt's containers", suggest: suggestAttempts},
			{name: "containerId", takes: "CONTAINER", help: "take one container", suggest: suggestContainers},
			{name: "am", takes: "N,...", help: "take the ApplicationMasters of these attempts: -1 is the latest, and ALL all", suggest: suggestWords("ALL", "-1", "1")},
			{name: "nodeAddress", takes: "HOST:PORT", help: "look on this node for the container, or list only this node's"},
			{name: "log_files", alias: "logFiles", takes: "NAME,...", help: "take only these files", suggest: suggestWords("stdout", "stderr", "syslog", "ALL")},
			{name: "log_files_pattern", takes: "REGEXP,...", help: "take only the files with a match in their names"},

			{name: "size", takes: "N", help: "print each file's first N bytes, or its last if N is negative"},
			{name: "bytes", long: true, takes: "FROM-[TO]", help: "print these bytes of each file, counted from 0"},
			{name: "lines", long: true, takes: "FROM-[TO]", help: "print these lines of each file, counted from 1"},
			{name: "head", long: true, takes: "N", help: "print each file's first N lines"},
			{name: "tail", long: true, takes: "N", help: "print each file's last N lines"},
			{name: "follow", long: true, alias: "f", help: "go on printing, new containers too, until the application has ended"},
			{name: "raw", long: true, help: "print only the files' bytes, with nothing round them"},
			{name: "out", takes: "DIR", help: "write each container's logs to DIR/HOST_PORT/CONTAINER"},
			{name: "size_limit_mb", takes: "MB", help: "refuse to fetch more than this (10240); -1 is no limit"},
			{name: "client_max_retries", takes: "N", help: "ask a node that does not answer this many more times (3); -1 is for ever"},
			{name: "client_retry_interval_ms", takes: "MS", help: "wait this long between those tries (1000)"},
			{name: "appOwner", takes: "USER", help: "look in this user's aggregated logs for an application that no ResourceManager knows"},
		},
		notes: "   An id needs no option before it. Logs come from the nodes, or from where those have\n" +
			"   aggregated them, which needs no ResourceManager. Standard error says what is missing and why.\n" +
			"   The status is 1 if some logs are missing, and 255 if none were found.\n" +
			"   On a terminal, control characters are shown as pictures. A pipe gets the bytes as they are.\n",
		examples: []string{
			"-applicationId application_1700000000000_0001",
			"application_1700000000000_0001 -am -1 -log_files stderr --tail 100 --follow",
			"container_1700000000000_0001_01_000002 -log_files stderr --bytes 1048576-2097151 --raw",
			"application_1700000000000_0001 --json | jq -r 'select(.text | test(\"ERROR\")) | .container'",
		},
	}
}

// A logsRun is one run of the logs command.
type logsRun struct {
	*session
	logsRequest
	printer *logprint.Printer
	self    peer.Caller
	web     *logread.Client
	sources map[string]*logread.Node // by web address

	// These are from the ResourceManager. The report is zero if that has forgotten the application.
	report yarn.ApplicationReport
	ended  bool
	// swept means that the nodes have been asked for the containers that it has forgotten.
	swept       bool
	nodeReports []yarn.NodeReport
	// noManager is why the run goes on without one.
	noManager error
	// located has the nodes on which a wanted container is or was.
	located map[yarn.NodeID]bool
	aggregated
}

func withLogs(do func(*logsRun, context.Context) error) action {
	return func(ctx context.Context, s *session) error {
		run := &logsRun{session: s, printer: &logprint.Printer{Out: s.out}, sources: map[string]*logread.Node{}, located: map[yarn.NodeID]bool{}}
		defer run.closeStore()
		err := run.readOptions()
		if err == nil {
			run.self, err = s.caller()
		}
		if err != nil {
			return err
		}
		rm, err := s.port(protocol.Client)
		if err != nil {
			return err
		}
		run.web = logread.ForCaller(run.self, rm)
		defer run.web.Close()
		if _, ok := terminal(s.stdout); ok {
			harmless := logprint.Harmless(s.out)
			defer harmless.Close() //nolint:errcheck // the session's buffer keeps the error
			run.printer.Out = harmless
		}
		err = do(run, ctx)
		if ctx.Err() != nil {
			return failure{status: statusInterrupted}
		}
		return err
	}
}

// survey lists the logs that are wanted.
func (run *logsRun) survey(ctx context.Context) ([]logprint.Found, error) {
	containers, _, err := run.locate(ctx)
	return run.printer.Survey(ctx, containers), err
}

func (run *logsRun) print(ctx context.Context) error {
	if run.has("follow") {
		if err := run.printer.Follow(ctx, run.locate, run.out.Flush, run.warnf); err != nil {
			return err
		}
		return run.conclude(ctx, run.printer.AnyWanted())
	}
	found, err := run.survey(ctx)
	if err != nil {
		return err
	}
	if total := run.printer.Bytes(found); run.limitMiB >= 0 && !run.printer.Part.InLines && (total-1)>>20 >= run.limitMiB {
		return fmt.Errorf("the logs have %d MB, and the limit is %d; take less with -size, --tail or -log_files, or all with -size_limit_mb -1", (total-1)>>20+1, run.limitMiB)
	}
	if run.allMasters && run.printer.Format == logprint.Framed {
		run.session.print("\nSpecified ALL for -am option. Printed logs for all am containers.\n")
	}
	found = slices.DeleteFunc(found, func(f logprint.Found) bool { return len(f.Files) == 0 })
	for _, f := range found {
		if run.has("out") {
			err = run.save(ctx, f)
		} else {
			err = run.printer.Print(ctx, run.printer.Out, f)
		}
		if err != nil {
			return err
		}
	}
	return run.conclude(ctx, len(found) > 0)
}

// nodeFileName is Hadoop's for a node.
func nodeFileName(node yarn.NodeID) string { return strings.ReplaceAll(node.String(), ":", "_") }

// placeName is that of the upload, or of the one that the node would make.
func placeName(f logprint.Found) string {
	place, _ := f.Place()
	return strings.ReplaceAll(place, ":", "_")
}

// save stays inside the directory, whatever a node calls itself.
func (run *logsRun) save(ctx context.Context, f logprint.Found) error {
	if err := os.MkdirAll(run.value("out"), 0o777); err != nil {
		return err
	}
	dir, err := os.OpenRoot(run.value("out"))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // a directory has nothing to flush
	if err := dir.MkdirAll(placeName(f), 0o777); err != nil {
		return err
	}
	file, err := dir.Create(filepath.Join(placeName(f), f.ID.String()))
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	return errors.Join(run.printer.Print(ctx, buffer, f), buffer.Flush(), file.Close())
}

type logsRecord struct {
	Container yarn.ContainerID `json:"container"`
	Node      yarn.NodeID      `json:"node"`
	Running   bool             `json:"running"`
	Files     []logread.File   `json:"files"`
}

func newLogsRecord(f logprint.Found) logsRecord {
	return logsRecord{f.ID, f.Node, f.Growing, append([]logread.File{}, f.Files...)}
}

// list prints what was found in JSON, or else by text.
func (run *logsRun) list(ctx context.Context, text func([]logprint.Found)) error {
	found, err := run.survey(ctx)
	if err == nil && run.has("json") {
		err = run.emit(records(found, newLogsRecord))
	} else if err == nil && len(found) > 0 {
		text(found)
	}
	if err != nil {
		return err
	}
	return run.conclude(ctx, len(found) > 0)
}

var logFileTable = table{30, 30, 30, 30}

func (run *logsRun) listFiles(ctx context.Context) error {
	return run.list(ctx, func(found []logprint.Found) {
		for _, f := range found {
			place, aggregation := f.Place()
			title := logframe.Title(f.ID.String(), place)
			run.sayf("%s", title)
			run.sayf("%s", strings.Repeat("=", length(title)))
			run.row(logFileTable, "LogFile", "LogLength", "LastModificationTime", "LogAggregationType")
			run.sayf("%s", strings.Repeat("=", 2*length(title)))
			for _, file := range f.Files {
				run.row(logFileTable, file.OwnName(), file.Size, logframe.Time(file.Modified), aggregation)
			}
		}
	})
}

func (run *logsRun) listNodes(ctx context.Context) error {
	if err := run.readReport(ctx); err != nil {
		return err
	} else if !run.ended {
		return refusedf("The -list_nodes command can be only used with finished applications")
	}
	return run.list(ctx, func(found []logprint.Found) {
		names := append(records(found, placeName), run.uploads.Files...)
		slices.Sort(names)
		for _, name := range append(slices.Compact(names), "") {
			run.sayf("%s", name)
		}
	})
}

// listContainers needs no node, unless the ResourceManager has forgotten some.
func (run *logsRun) listContainers(ctx context.Context) error {
	if run.has("json") {
		return run.list(ctx, nil)
	}
	containers, _, err := run.locate(ctx)
	if err != nil {
		return err
	} else if len(containers) == 0 {
		return refusedf("Can not find any containers for the application:%s.", run.application)
	}
	run.sayf("Application State: %s.", map[bool]string{false: "Running", true: "Completed"}[run.ended])
	wanted, uploaded := map[yarn.ContainerID]bool{}, map[yarn.ContainerID]bool{}
	for _, c := range containers {
		wanted[c.ID] = true
	}
	for _, placed := range run.uploads.Containers {
		if uploaded[placed.ID] = true; wanted[placed.ID] {
			run.sayf("%s", logframe.Title(placed.ID.String(), placed.File))
		}
	}
	for _, c := range containers {
		if !uploaded[c.ID] && (!run.standing.Succeeded() || len(uploaded) == 0) {
			run.sayf("%s", logframe.Title(c.ID.String(), c.Node.String()))
		}
	}
	if err := run.out.Flush(); err != nil || !run.warnOfUploads() {
		return err
	}
	return failure{status: statusThrown}
}

// refusedf fails as the stock logs command does when it knows why: on standard error.
func refusedf(format string, args ...any) error {
	return failure{message: fmt.Sprintf(format, args...), status: statusRefused}
}

// conclude says what is missing, and fails if that is anything that there once was.
func (run *logsRun) conclude(ctx context.Context, anyFound bool) error {
	if err := run.out.Flush(); err != nil {
		return err
	}
	lost := false
	for _, gap := range run.printer.Gaps() {
		which := gap.Containers[0].String()
		if more := len(gap.Containers) - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		why, _, _ := strings.Cut(gap.Err.Error(), ". Add ?user.name=") // that advice is for a browser
		run.warnf("missing the logs of %s: %s%s", which, why, run.stateOfSilent(ctx, gap))
		lost = lost || gap.Lost()
	}
	lost = run.warnOfUploads() || lost
	switch {
	case !anyFound:
		return refusedf("Can not find the logs for the application: %s%s", run.application, run.whyNone())
	case lost:
		return failure{status: statusThrown}
	}
	return nil
}

// whyNone is for when no gap says it.
func (run *logsRun) whyNone() string {
	switch {
	case slices.ContainsFunc(run.printer.Gaps(), logprint.Gap.Lost):
		return ""
	case run.printer.AnyUnwanted():
		return ". No file has such a name; -show_container_log_info lists them."
	case run.noManager != nil:
		return ". " + run.whyNoUploads()
	case run.swept && run.ended:
		return strings.TrimSpace(". No node has any, as after yarn.nodemanager.log.retain-seconds or an upload. " + run.whyNoUploads())
	case run.swept:
		return ". No node has that container."
	case run.ended:
		return ". It started no such container."
	}
	return ". It has started no such container yet; --follow waits for one."
}
