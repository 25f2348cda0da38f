package config

// Limits is how a node holds containers to their sizes.
type Limits struct{}

func (r *reader) limits() Limits { return Limits{} }
