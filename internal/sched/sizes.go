package sched

import "github.com/bobbin-cluster/bobbin/yarn"

// Maximum is the largest size that may be asked for: the configured maximum, lowered to
// the largest node if toNodes is set. Hadoop lowers it only once nodes have had time to register.
func (s *Scheduler) Maximum(toNodes bool) yarn.Resources {
	if toNodes && s.NodeCount() > 0 {
		return s.config.Maximum.Min(s.nodes.largest())
	}
	return s.config.Maximum
}

// Round is the size granted for a size asked: the next multiple of the minimum, at most the
// maximum. Where vcores are not counted it has one, as from Hadoop's DefaultResourceCalculator.
func (s *Scheduler) Round(asked, maximum yarn.Resources) yarn.Resources {
	step := s.config.Minimum
	size := yarn.Resources{MemoryMiB: min(roundUp(asked.MemoryMiB, step.MemoryMiB), maximum.MemoryMiB), VCores: 1}
	if s.config.CountVCores {
		size.VCores = int32(min(roundUp(int64(asked.VCores), int64(step.VCores)), int64(maximum.VCores)))
	}
	return size
}

// roundUp gives at least one step.
func roundUp(amount, step int64) int64 {
	return max(1, (amount+step-1)/step) * step
}

// fits compares the resources that are counted.
func (s *Scheduler) fits(size, room yarn.Resources) bool {
	return size.MemoryMiB <= room.MemoryMiB && (!s.config.CountVCores || size.VCores <= room.VCores)
}

// amLimit is what ApplicationMasters may hold together, rounded up like a container.
func (s *Scheduler) amLimit() yarn.Resources {
	share := func(total, step int64) int64 {
		return roundUp(int64(float64(total)*s.config.AMShare+0.5), step)
	}
	capacity, step := s.nodes.capacity, s.config.Minimum
	return yarn.Resources{
		MemoryMiB: share(capacity.MemoryMiB, step.MemoryMiB),
		VCores:    int32(share(int64(capacity.VCores), int64(step.VCores))),
	}
}
