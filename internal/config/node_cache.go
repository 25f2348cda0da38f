package config

// Cache is how a node keeps resources, and whom it runs containers as.
type Cache struct{}

func (r *reader) cache() Cache { return Cache{} }
