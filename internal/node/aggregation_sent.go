package node

import (
	"os"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxSentChecked bounds the files that one listing opens, however many its container has made.
const maxSentChecked = 10_000

// sentBytes says how much of each of a container's logs, by name, has gone in rolled uploads.
func (n *Node) sentBytes(id yarn.ContainerID) map[string]int64 {
	var sent records.Sent
	if n.settings.Aggregation.RollInterval == 0 || n.get(containerKey(sentKeys, id), &sent) != nil {
		return nil
	}
	sizes := map[string]int64{}
	for _, was := range sent.Logs[:min(len(sent.Logs), maxSentChecked)] {
		name := filepath.Base(string(was.Path))
		log, err := n.dirs.logs.Open(id, name) // the first of that name, as in a listing
		if err != nil {
			continue
		}
		if log.Name() == string(was.Path) && continues(log, was) {
			sizes[name] = was.Size
		}
		_ = log.Close() // only read
	}
	return sizes
}

func sentByPath(sent *records.Sent) map[string]*records.Sent_Log {
	byPath := map[string]*records.Sent_Log{}
	for _, log := range sent.Logs {
		byPath[string(log.Path)] = log
	}
	return byPath
}

// continues reports whether a log is the one of which something was sent, and no other of its name.
func continues(log *os.File, sent *records.Sent_Log) bool {
	return sent != nil && checksumBefore(log, sent.Size) == sent.Checksum
}
