// Package testlog keeps output that a test reads while it is still being written.
package testlog

import (
	"strings"
	"sync"
)

// A Buffer is safe for concurrent use. Its zero value is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// String returns all that has been written so far.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Count returns how often a phrase has been written.
func (b *Buffer) Count(phrase string) int { return strings.Count(b.String(), phrase) }
