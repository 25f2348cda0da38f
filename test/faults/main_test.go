// Package faults kills real daemons under load, and checks that no work suffers.
package faults

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

func seedAndSoak(t *testing.T) (seed uint64, soak bool) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("BOBBIN_SEED"), "1"), 10, 64)
	must(t, err)
	return seed, os.Getenv("BOBBIN_SOAK") == "1"
}

// containerProcesses returns those of the nodes whose directories are under dir.
func containerProcesses(t *testing.T, dir string) (pids []int) {
	procs, err := procfs.AllProcs()
	must(t, err)
	for _, proc := range procs {
		env, _ := proc.Environ()
		if slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, "HADOOP_TOKEN_FILE_LOCATION="+dir+"/") }) {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// whatStays gives leftovers a minute to go.
func whatStays(t *testing.T, leftovers func() []string) []string {
	left := leftovers()
	for deadline := time.Now().Add(time.Minute); len(left) > 0 && time.Now().Before(deadline) && !t.Failed(); left = leftovers() {
		time.Sleep(50 * time.Millisecond)
	}
	return left
}
