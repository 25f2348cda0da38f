// Command report reads the output of `go test -json`. It prints each package's result and the
// output of whatever failed, and ends with the tests that were skipped and why.
//
// It exits 1 if anything failed, or if a test was skipped while CI=true.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := report(os.Stdin, os.Stdout, os.Getenv("CI") == "true"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// An event is described by `go doc cmd/test2json`.
type event struct {
	Action, Package, Test, Output string
}

// A pendingTest has not ended yet.
type pendingTest struct {
	name   string
	output strings.Builder
}

type summary struct {
	out     io.Writer
	pending map[string][]*pendingTest // by package, in order of starting
	skips   []string
	passed  int
	failed  bool
}

func report(in io.Reader, out io.Writer, skipsFail bool) error {
	s := summary{out: out, pending: map[string][]*pendingTest{}}
	for events := json.NewDecoder(in); ; {
		var e event
		if err := events.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the output of go test: %w", err)
		}
		s.failed = s.failed || e.Action == "fail" || e.Action == "build-fail"
		if e.Test == "" {
			s.packageEvent(e)
		} else {
			s.testEvent(e)
		}
	}

	fmt.Fprintf(out, "\n%d passed, %d skipped\n%s", s.passed, len(s.skips), strings.Join(s.skips, ""))
	switch {
	case s.failed:
		return errors.New("tests failed")
	case skipsFail && len(s.skips) > 0:
		return errors.New("a skipped test is a failure under CI")
	}
	return nil
}

func (s *summary) packageEvent(e event) {
	if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
		fmt.Fprint(s.out, e.Output)
	}
	if e.Action == "fail" {
		// A timeout or a crash leaves its message with a test that never ends.
		for _, test := range s.pending[e.Package] {
			fmt.Fprint(s.out, test.output.String())
		}
	}
}

func (s *summary) testEvent(e event) {
	tests := s.pending[e.Package]
	i := slices.IndexFunc(tests, func(test *pendingTest) bool { return test.name == e.Test })
	if i < 0 {
		i, tests = len(tests), append(tests, &pendingTest{name: e.Test})
		s.pending[e.Package] = tests
	}
	output := &tests[i].output
	switch e.Action {
	case "pass":
		s.passed++
	case "skip":
		s.skips = append(s.skips, fmt.Sprintf("skipped %s in %s:\n%s", e.Test, e.Package, output))
	case "fail":
		fmt.Fprintf(s.out, "--- FAIL: %s\n%s", e.Test, output)
	default:
		if !strings.HasPrefix(e.Output, "=== ") && !strings.HasPrefix(e.Output, "--- ") {
			output.WriteString(e.Output)
		}
		return
	}
	s.pending[e.Package] = slices.Delete(tests, i, i+1)
}
