package node

import (
	"context"
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/node/logs"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// limitLogs stops the containers that log more than the site allows.
func (h *health) limitLogs() {
	n := h.node
	for h.pause(h.settings.LogInterval) {
		for _, c := range n.liveContainers() {
			breach := c.logBreach(h.settings)
			if breach == "" {
				continue
			}
			pid := c.parentPID()
			n.mu.Lock()
			n.stopLocked(c, stopReason{yarn.ExitLogsTooLarge, overLogLimit,
				fmt.Sprintf("Container [pid=%d,containerID=%s] is logging beyond the container %s", pid, c.id, breach)})
			n.mu.Unlock()
		}
	}
}

// logBreach words it as Hadoop's ContainersMonitorImpl does, or returns "".
func (c *container) logBreach(limit config.Health) string {
	const ending = "\nKilling container.\nThe limit is %s."
	ctx, cancel := context.WithTimeout(c.ctx, applicationSurveyTime)
	defer cancel()
	var total int64
	for _, dir := range c.node.dirs.logs.OfContainer(c.id) {
		var use disks.Use
		use.Measure(ctx, dir, nil)
		switch total += use.Length; {
		case use.Length > limit.LogDirBytes:
			return fmt.Sprintf("single log directory limit.\nLimit: %d Log Directory Size: %d Log Directory: %s"+ending, limit.LogDirBytes, use.Length, dir, config.LogDirLimitKey)
		case total > limit.LogTotalBytes:
			return fmt.Sprintf("total log limit.\nLimit: %d Total Size: >=%d"+ending, limit.LogTotalBytes, total, config.LogTotalLimitKey)
		}
	}
	return ""
}

// keptOfLog is how much is left of a log that was filling a disk.
func keptOfLog(d disks.Dir) int64 { return d.Total / 1000 }

// trimLogs gives back the room that a container's logs took. They would stay
// until its application ends, and leave the next attempt none.
func (c *container) trimLogs() {
	for _, d := range c.node.dirs.disks.Status().Logs.In(disks.Good, disks.Full) {
		if d.Total == 0 || d.Room > d.Total/10 {
			continue // not the disk that it filled
		}
		if err := logs.In(d.Path).Truncate(c.id, keptOfLog(d)); err != nil {
			c.log.Warn("cannot shorten the container's logs", "error", err)
		}
	}
}
