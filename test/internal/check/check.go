// Package check has the assertions that the end-to-end tests share.
package check

import (
	"errors"
	"strings"
	"testing"
)

// OK ends the test if there is an error.
func OK(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test for each phrase that a text lacks.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("there is no %q in:\n%.16000s", phrase, text)
		}
	}
}
