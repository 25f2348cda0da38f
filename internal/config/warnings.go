package config

import "slices"

// A Warning is about a setting that may not do what its author meant.
type Warning struct {
	Origin  Origin
	Key     string // "" if it is about no one key
	Message string // names the key, but not the origin
}

func (w Warning) String() string { return w.Origin.String() + ": " + w.Message }

// Warnings returns all that is doubtful in the settings.
func (s *Settings) Warnings() []Warning { return slices.Clone(s.warnings) }
