package yarn

// LogSearch is what a node found in a container's logs.
type LogSearch struct {
	// Clues has the first of each kind (of Python's, the last), the likeliest cause first.
	Clues []Clue `json:"clues"`
	// SearchedBytes is how much was read of TotalBytes, the size of the logs when the search began.
	SearchedBytes int64 `json:"searchedBytes"`
	TotalBytes    int64 `json:"totalBytes"`
	// Finished is false if some of the logs were not searched, so there may be a better clue.
	Finished bool `json:"finished"`
}

// Clue is an error in a container's log. Its strings are the container's own, and may hold anything.
type Clue struct {
	Kind ClueKind `json:"kind"`
	File string   `json:"file"`
	// Offset is the place in File at which Text starts, in bytes.
	Offset int64 `json:"offset"`
	// Text starts with the line that names the error, and has a few of those after it.
	// If an exception has causes, it ends with the root one. Long lines are cut.
	Text string `json:"text"`
	// Thread is the one that failed, if the log says.
	Thread string `json:"thread,omitempty"`
}

// ClueKind says what sort of error a Clue is. A later node may know more kinds.
type ClueKind string

// The kinds of clue.
const (
	// These are Java's OutOfMemoryError, by what ran out.
	ClueHeap         ClueKind = "java-heap"
	ClueMetaspace    ClueKind = "java-metaspace"
	ClueDirectMemory ClueKind = "java-direct-memory"
	ClueThreads      ClueKind = "java-threads"

	ClueStackOverflow ClueKind = "stack-overflow"
	ClueMissingClass  ClueKind = "missing-class"
	// ClueException is any other exception that ended a Java thread or program.
	ClueException ClueKind = "uncaught-exception"
	ClueJVMCrash  ClueKind = "jvm-crash"
	// ClueJVMRefused is a JVM that would not start, as for a bad option.
	ClueJVMRefused ClueKind = "jvm-refused"
	// CluePython starts with the last line of a traceback.
	CluePython          ClueKind = "python-exception"
	ClueGoPanic         ClueKind = "go-panic"
	ClueCommandNotFound ClueKind = "command-not-found"
	ClueNoSpace         ClueKind = "no-space"

	// Programs often survive these last two, which come after all others.

	// ClueUnreachable is an address that could not be reached, or is being tried again.
	ClueUnreachable ClueKind = "unreachable"
	// ClueErrorLine is a line that was logged as ERROR or FATAL.
	ClueErrorLine ClueKind = "error-line"
)
