package logclue

import (
	"bytes"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A pattern knows one kind of error by one of its lines. To teach the search
// another, add a row to patterns and a log to TestClues.
type pattern struct {
	kind yarn.ClueKind
	// hint is text of five bytes or more that every such line has, and that few others do. Only
	// lines with it meet the regexp. With no hint, the pattern only judges the root cause of a fatal exception.
	hint string
	line lazy.Regexp
	// quote gives the clue its text. It leaves that empty if the lines round it show a false alarm.
	quote func(*yarn.Clue, place)
}

var re = lazy.Compile

// A program is in trouble after one of these, at whatever level it was logged, unless it only relays it.
var troubles = []pattern{
	{yarn.ClueMetaspace, "MemoryError", re(`java\.lang\.OutOfMemoryError: (Metaspace|Compressed class space|PermGen)`), quoteTrace},
	{yarn.ClueDirectMemory, "MemoryError", re(`java\.lang\.OutOfMemoryError: .*[Dd]irect buffer memory|\.OutOfDirectMemoryError: `), quoteTrace},
	{yarn.ClueThreads, "MemoryError", re(`java\.lang\.OutOfMemoryError: [Uu]nable to create (new )?native thread`), quoteTrace},
	{yarn.ClueHeap, "MemoryError", re(`java\.lang\.OutOfMemoryError(: (Java heap|GC overhead|Requested array)|$| thrown from)`), quoteTrace},
	{yarn.ClueException, "MemoryError", re(`java\.lang\.OutOfMemoryError: `), quoteTrace},
	{yarn.ClueStackOverflow, "OverflowError", re(`java\.lang\.StackOverflowError([:)]|$)`), quoteTrace},
	{yarn.ClueNoSpace, "left on device", re(`[Nn]o space left on device`), quoteTrace},
	{yarn.ClueNoSpace, "quota exceeded", re(`[Dd]isk quota exceeded`), quoteTrace},
}

// relays start a Spark driver's or MapReduce AM's report of an error in another container. They are hints too.
var relays = []string{"Lost task ", "Diagnostics report from "}

func isRelay(line []byte) bool {
	return slices.ContainsFunc(relays, func(relay string) bool { return bytes.Contains(line, []byte(relay)) })
}

// Of the patterns that match a line, the first wins.
var patterns = slices.Concat(troubles, []pattern{
	// Libraries probe for classes all the time, so one that is missing counts only if it was fatal.
	{yarn.ClueMissingClass, "", re(`java\.lang\.(ClassNotFoundException|NoClassDefFoundError): `), nil},
	{yarn.ClueMissingClass, "Error: ", re(`^Error: (Could not find or load|Unable to initialize) main class`), quoteTrace},

	{yarn.ClueJVMRefused, "Error occurred", re(`^Error occurred during initialization of `), quoteRefusal},
	{yarn.ClueJVMRefused, "Error: ", re(`^Error: (Could not create the Java|Unable to access jarfile|Invalid or corrupt jarfile|LinkageError occurred)`), quoteRefusal},
	{yarn.ClueJVMCrash, "Java Runtime", re(`^# (A fatal error has been detected by|There is insufficient memory for) the Java Runtime`), quoteLines},

	{yarn.ClueException, "Exception in thread", re(`^Exception in thread "`), quoteFatal},
	// Spark, Hadoop's daemon threads, MapReduce and Flink catch what is fatal, and log it.
	{yarn.ClueException, "Uncaught exception", re(`(ERROR|FATAL|Final app status: FAILED).*Uncaught exception`), quoteFatal},
	{yarn.ClueException, "Fatal exception", re(`Final app status: FAILED.*Fatal exception`), quoteFatal},
	{yarn.ClueException, "threw ", re(`(ERROR|FATAL).*(User class threw exception|threw an (Exception|Error))`), quoteFatal},
	{yarn.ClueException, "self-exiting", re(`ERROR.*Executor self-exiting due to : Unable to create executor`), quoteFatal},
	{yarn.ClueException, "running child", re(`YarnChild: (Exception|Error) running child`), quoteFatal},
	{yarn.ClueException, "Error starting", re(`MRAppMaster: Error starting MRAppMaster`), quoteFatal},
	{yarn.ClueException, "ERROR", re(`ERROR .*(Fatal error occurred|Could not start cluster entrypoint|produced an uncaught exception|Terminating TaskManagerRunner|TaskManager initialization failed)`), quoteFatal},
	{yarn.ClueException, "failed unexpectedly", re(`(WARN|ERROR) .*Application failed unexpectedly`), quoteFatal},
	{yarn.ClueException, launchFailed, re(`ERROR .*` + launchFailed), quoteLaunch},
	// A Flink JobManager's report of a task, whose error is not of the JobManager's own memory or disks.
	{yarn.ClueException, "FAILED on ", taskFailed, quoteTask},

	{yarn.CluePython, "Traceback (", re(`^Traceback \(most recent call last\):$`), quotePython},
	{yarn.CluePython, "Error: ", re(`^(Syntax|Indentation|Tab)Error: `), quoteLines},
	{yarn.ClueGoPanic, "panic: ", re(`^panic: `), quoteGo},
	{yarn.ClueGoPanic, "fatal error: ", re(`^fatal error: `), quoteGo},
	{yarn.ClueCommandNotFound, "not found", re(`^\S+: .*: command not found$|^\S+: (line )?\d+: .*: not found$`), quoteLine},
	{yarn.ClueCommandNotFound, "No such file", re(`^(\S*/)?(bash|env): (line \d+: )?\S+: No such file or directory$`), quoteLine},

	{yarn.ClueUnreachable, "Retrying connect", re(`Retrying connect to server: `), quoteTrace},
	{yarn.ClueUnreachable, "Failed to connect", re(`Failed to connect to \S`), quoteTrace},
	{yarn.ClueUnreachable, "dial tcp", re(`dial tcp \S+: (connect: |i/o timeout)`), quoteTrace},
	{yarn.ClueUnreachable, "ConnectException", re(`ConnectException: `), quoteTrace},
	{yarn.ClueUnreachable, "HostException", re(`(Unknown|NoRouteTo)HostException: `), quoteTrace},

	{yarn.ClueErrorLine, "ERROR", re(beforeLevel + `ERROR\b`), quoteTrace},
	{yarn.ClueErrorLine, "FATAL", re(beforeLevel + `FATAL\b`), quoteTrace},
})

var (
	taskFailed = re(`switched from \w+ to FAILED on container_\w*`)
	// lastWords are those of Flink's and MapReduce's ApplicationMasters.
	lastWords = re(`Fatal error occurred|produced an uncaught exception|threw an Error`)
)

// beforeLevel is what loggers put in front of a record's level: a time, a thread and colours, or a key.
const beforeLevel = `^(?:(?:[^A-Za-z]|\dT|\dZ|\[[^\]]*\]|\x1b\[[\d;]*m)*|time=\S+ level=|\{.*?"level": ?")`

// harmless lines are no clue, whatever they match: a script's own text, and what healthy programs log as errors.
var harmless = re(`^(\++|export|echo|exec) |RECEIVED SIGNAL|ERROR StatusLogger`)

// notLogs are copies of a container's launch, which Hadoop puts among its logs.
var notLogs = []string{"launch_container.sh", "directory.info"}

// rank puts a cause before what it usually leads to. Clues of one rank stay in the order of the log.
func rank(kind yarn.ClueKind) int {
	switch kind {
	case yarn.CluePython, yarn.ClueGoPanic:
		return 1
	case yarn.ClueException: // as when a JVM reports that its Python has failed
		return 2
	case yarn.ClueCommandNotFound: // a script goes on after it
		return 3
	case yarn.ClueUnreachable:
		return 4
	case yarn.ClueErrorLine:
		return 5
	default:
		return 0
	}
}
