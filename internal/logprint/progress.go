package logprint

import (
	"iter"

	"github.com/bobbin-cluster/bobbin/internal/logread"
)

// A logKey knows a log from one listing to the next, although a later log may take its name.
type logKey struct {
	// upload is empty for the node's own copy. twin tells apart the logs of one name in an upload.
	upload, name string
	twin         int
}

func keyed(files []logread.File) iter.Seq2[logKey, logread.File] {
	return func(yield func(logKey, logread.File) bool) {
		seen := map[logKey]int{}
		for _, file := range files {
			first := logKey{upload: file.Upload, name: file.OwnName()}
			if seen[first]++; !yield(logKey{first.upload, first.name, seen[first] - 1}, file) {
				return
			}
		}
	}
}

// A progress is how much of one container's logs has been printed, from its node or from uploads, which hold the same text.
type progress struct {
	offsets map[logKey]int64
	// nextPiece is where in the node's copy the next upload of a name starts. It has only the names that have had one.
	nextPiece map[string]int64
}

func newProgress() progress { return progress{map[logKey]int64{}, map[string]int64{}} }

// resume returns the first offset of a log whose text has not been printed from anywhere. The caller then sets its offsets.
func (p progress) resume(key logKey, file logread.File) int64 {
	offset, met := p.offsets[key]
	next, uploaded := p.nextPiece[key.name]
	switch {
	case key.upload != "" && !met:
		p.nextPiece[key.name] = next + file.Size
		return min(max(p.offsets[logKey{name: key.name}]-next, 0), file.Size)
	case key.upload != "" || !uploaded:
		return offset
	}
	if p.nextPiece[key.name] = file.Sent; file.Sent < next { // another log has taken the name
		return file.Sent
	}
	return max(offset, file.Sent)
}
