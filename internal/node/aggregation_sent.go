package node

import (
	"os"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/internal/node/records"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// sentBytes says how much of each of a container's logs, by name, has gone in rolled uploads.
func (n *Node) sentBytes(id yarn.ContainerID) map[string]int64 {
	var sent records.Sent
	if n.settings.Aggregation.RollInterval == 0 || n.get(containerKey(sentKeys, id), &sent) != nil {
		return nil
	}
	byPath, sizes := sentByPath(&sent), map[string]int64{}
	for log, err := range n.dirs.logs.All(id) {
		if err != nil {
			continue
		}
		name, was := filepath.Base(log.Name()), byPath[log.Name()]
		if _, listed := sizes[name]; listed { // a listing has only the first of a name
			continue
		}
		if sizes[name] = 0; continues(log, was) {
			sizes[name] = was.Size
		}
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
