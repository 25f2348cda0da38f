package yarn

import "strconv"

// ExitStatus says how a container ended. A positive value is its program's own
// exit code, or 128+n for signal n. A negative one is the cluster's reason.
type ExitStatus int32

// The exit statuses that the cluster assigns, with Hadoop's numbers.
const (
	ExitSuccess          ExitStatus = 0
	ExitAborted          ExitStatus = -100
	ExitDisksFailed      ExitStatus = -101
	ExitPreempted        ExitStatus = -102
	ExitVirtualMemory    ExitStatus = -103
	ExitPhysicalMemory   ExitStatus = -104
	ExitKilledByAM       ExitStatus = -105
	ExitKilledByRM       ExitStatus = -106
	ExitApplicationEnded ExitStatus = -107
	ExitEvictedByNode    ExitStatus = -108
	ExitLogsTooLarge     ExitStatus = -109
	ExitInvalid          ExitStatus = -1000
)

var exitMeanings = map[ExitStatus]string{
	ExitSuccess:          "succeeded",
	ExitAborted:          "released, left unused, or lost with its node",
	ExitDisksFailed:      "the node's disks failed",
	ExitPreempted:        "preempted",
	ExitVirtualMemory:    "over its virtual memory limit",
	ExitPhysicalMemory:   "over its physical memory limit",
	ExitKilledByAM:       "stopped by its ApplicationMaster",
	ExitKilledByRM:       "stopped by the ResourceManager",
	ExitApplicationEnded: "stopped because its application had ended",
	ExitEvictedByNode:    "evicted by the node",
	ExitLogsTooLarge:     "its logs grew too large",
	ExitInvalid:          "never ran, or has not ended",
}

// Meaning puts the status into a few words.
func (s ExitStatus) Meaning() string {
	if meaning, ok := exitMeanings[s]; ok {
		return meaning
	}
	return "exited with status " + strconv.Itoa(int(s))
}
