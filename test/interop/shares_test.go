package interop

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// TestShares plays each scenario against both ResourceManagers. At every expect step, each must
// settle on the shares in the file, and the two must agree.
func TestShares(t *testing.T) {
	t.Parallel()
	hadoop, bobbin := stock.NewManagers(t, stock.HadoopYARN), stock.NewManagers(t, stock.Bobbin)
	paths, err := filepath.Glob("testdata/shares/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios:", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			s, hadoop := readScenario(t, path), hadoop
			if s.settings[stock.ResourceTypes] != "" {
				hadoop = stock.NewManagers(t, stock.HadoopYARN)
			}
			var onHadoop, onBobbin []outcome
			stock.Together(t, map[string]func(*testing.T){
				"hadoop": func(t *testing.T) { onHadoop = playAndCheck(t, hadoop, s) },
				"bobbin": func(t *testing.T) { onBobbin = playAndCheck(t, bobbin, s) },
			})
			for _, difference := range disagreements(onHadoop, onBobbin) {
				t.Error(difference)
			}
		})
	}
}

func playAndCheck(t *testing.T, managers *stock.Managers, s scenario) []outcome {
	outcomes := play(t, managers, s)
	for _, o := range outcomes {
		if !o.met() {
			t.Errorf("%s: settled on %v, want %v", o.where, o.got, o.expected)
		} else if !maps.Equal(o.got, o.expected) {
			t.Logf("%s: settled on %v, which is near %v", o.where, o.got, o.expected)
		}
	}
	return outcomes
}

// TestSharesCanDiffer shifts two containers' worth of capacity from one of a scenario's queues to
// another, which is how a scheduler that shared wrongly would look.
func TestSharesCanDiffer(t *testing.T) {
	t.Parallel()
	s := readScenario(t, "testdata/shares/capacity-percentages.txt")
	s.giveUp = 2 * s.hold
	s.settings = s.settings.With(stock.Settings{capacityPrefix + "root.a.capacity": "56.25", capacityPrefix + "root.b.capacity": "31.25"})
	got := play(t, stock.NewManagers(t, stock.Bobbin), s)
	asExpected := []outcome{{where: got[0].where, got: got[0].expected}}
	if got[0].met() || len(disagreements(asExpected, got)) != 1 {
		t.Errorf("%v passed for %v", got[0].got, got[0].expected)
	}
}

func TestSharesAreNearWithinOneContainer(t *testing.T) {
	for _, c := range []struct {
		a, b shares
		near bool
	}{
		{shares{"x": 8, "y": 0, "z": waiting}, shares{"x": 9, "y": 0, "z": waiting}, true},
		{shares{"x": 8}, shares{"x": 10}, false},
		{shares{"x": 1}, shares{"x": 0}, false},
		{shares{"x": 0}, shares{"x": waiting}, false},
		{shares{"x": 8}, shares{"x": 8, "y": 0}, false},
	} {
		if c.a.near(c.b) != c.near || c.b.near(c.a) != c.near {
			t.Errorf("%v near %v: want %v", c.a, c.b, c.near)
		}
	}
}

// shares are how many containers each application holds, not counting its ApplicationMaster's.
// Those on nodes with a label count apart, under NAME@LABEL.
type shares map[string]int

// waiting is the share of an application whose ApplicationMaster has not started.
const waiting = -1

// near allows each share to be out by one container, but tells some from none, and none from waiting.
func (s shares) near(other shares) bool {
	return maps.EqualFunc(s, other, func(a, b int) bool { return a == b || min(a, b) > 0 && max(a, b)-min(a, b) == 1 })
}

func (s shares) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] == waiting {
			words = append(words, name+"=waiting")
		} else {
			words = append(words, fmt.Sprintf("%s=%d", name, s[name]))
		}
	}
	return strings.Join(words, " ")
}

// An outcome is what one expect step found.
type outcome struct {
	where         string
	got, expected shares
}

func (o outcome) met() bool { return o.got.near(o.expected) }

// disagreements compares the steps that both reached.
func disagreements(hadoop, bobbin []outcome) (found []string) {
	for i := range min(len(hadoop), len(bobbin)) {
		if h, b := hadoop[i], bobbin[i]; !h.got.near(b.got) {
			found = append(found, fmt.Sprintf("%s: Hadoop settled on %v, and Bobbin on %v", h.where, h.got, b.got))
		}
	}
	return found
}
