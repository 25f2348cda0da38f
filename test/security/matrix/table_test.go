package matrix

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
)

type outcome string

const (
	refused  outcome = "refused"
	withheld outcome = "withheld"
	allowed  outcome = "allowed"
	missing  outcome = "missing"
	sentOn   outcome = "sent-on"
	// broken is in no table: the call failed, but not for who made it.
	broken outcome = "broken"
)

// A row is a method or a route, with what each column's caller must get.
type row struct {
	place   string
	name    string
	request []string
	cells   map[string]outcome
}

func (r row) part(i int) string {
	if i < len(r.request) {
		return r.request[i]
	}
	return ""
}

func (r row) has(o outcome) bool {
	for _, cell := range r.cells {
		if cell == o {
			return true
		}
	}
	return false
}

// takesTickets is false of the ports for applications' tokens.
func (r row) takesTickets() bool { return r.cells["own-app"] == "" }

// readTable takes the first line for the names of the columns.
func readTable(t *testing.T, name string) (rows []row) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	must(t, err)
	var columns []string
	for i, line := range strings.Split(string(text), "\n") {
		parts := strings.Split(line, "|")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		switch words := strings.Fields(parts[0]); {
		case len(words) == 0 || words[0] == "#":
		case columns == nil:
			columns = words
		case len(words) != len(columns) || len(parts) < 2:
			t.Fatalf("%s.txt:%d: want %d cells and a name", name, i+1, len(columns))
		default:
			r := row{fmt.Sprintf("%s.txt:%d", name, i+1), parts[1], parts[2:], map[string]outcome{}}
			for i, column := range columns {
				r.cells[column] = outcome(words[i])
			}
			rows = append(rows, r)
		}
	}
	return rows
}

// gaps compares the rows with what is served.
func gaps(rows []row, served []string) (faults []string) {
	for _, name := range served {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			faults = append(faults, name+" has no row")
		}
	}
	for _, r := range rows {
		if !slices.Contains(served, r.name) {
			faults = append(faults, fmt.Sprintf("%s: %s is not served", r.place, r.name))
		}
	}
	return faults
}

// An attempt is how one call went.
type attempt struct {
	outcome outcome // never withheld, which is a matter of the reply
	reply   string
	// changed is nil unless the call named an application that is there to be changed.
	changed *bool
	// unknown means that it was refused before the daemon knew who made it.
	unknown bool
}

// fault is "" if the attempt fits the cell.
func (r row) fault(column string, got attempt) string {
	want, marked := r.cells[column], strings.Contains(got.reply, marker)
	switch {
	case marked && (want != allowed || column == "nobody" || column == "stranger" || column == "other-app"):
		return "the marker got out"
	case want == withheld && got.outcome == allowed:
		return ""
	case want != got.outcome:
		return fmt.Sprintf("%s, want %s", got.outcome, want)
	case got.unknown && column != "nobody" && (r.takesTickets() || column == "other-app"):
		return "its proof was not taken, so the refusal says nothing of its rights"
	case want == allowed && r.has(withheld) && !marked:
		return "the marker is not shown, so its absence elsewhere proves nothing"
	case got.changed != nil && *got.changed != (want == allowed):
		return fmt.Sprintf("%s, but changed is %t", want, *got.changed)
	}
	return ""
}

// try makes each row's call as each caller who has a column there.
func try(rows []row, callers []caller, call func(row, caller) attempt) (faults []string) {
	for _, r := range rows {
		for column := range r.cells {
			if !slices.ContainsFunc(callers, func(c caller) bool { return c.column == column }) {
				faults = append(faults, fmt.Sprintf("%s: nobody tries the column %s", r.place, column))
			}
		}
		for _, c := range callers {
			if !c.tries(r) {
				continue
			}
			got := call(r, c)
			if fault := r.fault(c.column, got); fault != "" {
				faults = append(faults, fmt.Sprintf("%s: %s as %s: %s: %.300q", r.place, r.name, c.name, fault, got.reply))
			}
		}
	}
	return faults
}

func report(t *testing.T, faults []string) {
	t.Helper()
	for _, fault := range faults {
		t.Error(fault)
	}
}

var must = check.OK
