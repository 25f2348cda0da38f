package config

// Health is how a node watches its disks and itself.
type Health struct{}

func (r *reader) health() Health { return Health{} }
