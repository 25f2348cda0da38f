package cluster

import "time"

const (
	// Heartbeats that came in a crowd are told to come back this far apart, or at this share of their mean spacing if that is less.
	spacing, spacingShare = 200 * time.Microsecond, 0.8
	// If that mean is below the first, they come in small groups, the second apart. The process then wakes less often.
	denseSpacing, groupSpacing = time.Millisecond, 10 * time.Millisecond
	// All this adds at most this part to an interval.
	staggerPart = 4
)

// stagger is how much longer a node is to wait. Nodes that one stall has held up would
// otherwise come back together for ever, and every other call would queue behind them.
func (c *Cluster) stagger(interval time.Duration) time.Duration {
	wait, mean := max(c.nextSlot.Sub(c.now), 0), interval/time.Duration(c.presentNodes())
	most := max(min(interval/staggerPart, c.config.NodeExpiry/heartbeatsPerExpiry-interval), 0)
	if wait <= most {
		c.nextSlot = c.now.Add(wait + min(time.Duration(spacingShare*float64(mean)), spacing))
	}
	if mean < denseSpacing {
		due := c.now.Add(interval + wait)
		wait += due.Truncate(groupSpacing).Add(groupSpacing).Sub(due)
	}
	return min(wait, most).Truncate(time.Millisecond) // as the wire has it
}
