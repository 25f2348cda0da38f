package stock

import (
	"testing"
	"time"
)

// patience bounds every wait. It is sized for two busy cores; a passing test never uses it up.
const patience = 5 * time.Minute

// Await polls until done reports true, and fails the test if that takes too long.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for %s", patience, what)
		}
	}
}
