package interop

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// everyScenario shortens the timers. It also lifts the AM share, of which Hadoop charges even an unmanaged
// ApplicationMaster the smallest container's worth.
var everyScenario = stock.Settings{
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
	"yarn.scheduler.fair.update-interval-ms":                  "20",
	capacityPrefix + "maximum-am-resource-percent":            "1",
}

// A scenario is one file of testdata/shares, in the format that README.md describes.
type scenario struct {
	settings stock.Settings
	files    map[string]string
	steps    []step
	// Shares have settled once they are as expected for hold rounds, or anything else for giveUp.
	hold, giveUp int
}

// A step is one line of a story: a verb, then plain words and options in any order.
type step struct {
	where   string
	verb    string
	words   []string
	options map[string]string
}

func readScenario(t *testing.T, path string) scenario {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	s := scenario{settings: maps.Clone(everyScenario), files: map[string]string{}, hold: 40, giveUp: 2000}
	section := ""
	for i, line := range strings.Split(string(text), "\n") {
		where, words := fmt.Sprintf("%s:%d", path, i+1), strings.Fields(line)
		key, value, isSetting := strings.Cut(line, " = ")
		switch {
		case len(words) == 0 || words[0] == "#":
		case strings.HasPrefix(line, "["):
			section = strings.Trim(line, "[]")
		case section == "yarn-site" && isSetting:
			s.settings[key] = value
		case section == "capacity-scheduler" && isSetting:
			s.settings[capacityPrefix+key] = value
		case section == "fair-scheduler":
			s.settings["yarn.resourcemanager.scheduler.class"] = fairScheduler
			s.files["fair-scheduler.xml"] += line + "\n"
		case section == "story":
			s.steps = append(s.steps, parseStep(where, words))
		default:
			t.Fatalf("%s: this line has no place in [%s]", where, section)
		}
	}
	if !slices.ContainsFunc(s.steps, func(s step) bool { return s.verb == "expect" }) {
		t.Fatalf("%s expects nothing", path)
	}
	return s
}

func parseStep(where string, words []string) step {
	s := step{where: where, verb: words[0], options: map[string]string{}}
	for _, word := range words[1:] {
		if key, value, ok := strings.Cut(word, "="); ok {
			s.options[key] = value
		} else {
			s.words = append(s.words, word)
		}
	}
	return s
}

// take removes an option, so that one which no verb takes can be reported.
func (p *player) take(key, otherwise string) string {
	value, ok := p.step.options[key]
	if !ok {
		return otherwise
	}
	delete(p.step.options, key)
	return value
}

func (p *player) takeAll() map[string]string {
	options := p.step.options
	p.step.options = nil
	return options
}

func (p *player) number(text string) int {
	n, err := strconv.Atoi(text)
	p.must(err)
	return n
}

// size reads memory in whole GB, then any other resources: 8G,vcores:4,yarn.io/gpu:2.
func (p *player) size(text string, vcores int) yarn.Resources {
	parts := strings.Split(text, ",")
	amounts := map[string]int64{yarn.VCoresResource: int64(vcores)}
	for _, part := range parts[1:] {
		name, amount, _ := strings.Cut(part, ":")
		amounts[name] = int64(p.number(amount))
	}
	size := yarn.Resources{MemoryMiB: int64(p.number(strings.TrimSuffix(parts[0], "G"))) << 10, VCores: int32(amounts[yarn.VCoresResource])}
	delete(amounts, yarn.VCoresResource)
	size.Custom = yarn.Custom(amounts)
	return size
}
