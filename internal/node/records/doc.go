// Package records is the schema of a node's store. Nodes in the field hold these
// records, so a field may be added but never renumbered or given a new meaning.
package records

//go:generate go tool protogen
