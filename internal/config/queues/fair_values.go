package queues

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

// A fairValue is an element that holds a value, and the name by which messages know it.
type fairValue struct {
	*xmlconf.Element
	file *fairFile
	key  string
}

// value finds one of the fields. Owner is the queue or user that has them, or "" for the whole file.
func (f *fairFile) value(fields fairFields, name, owner string) (v fairValue, ok bool) {
	e := fields[name]
	if e == nil {
		return v, false
	}
	return fairValue{e, f, fairKey(e.Name, owner)}, true
}

func fairKey(element, owner string) string {
	if owner == "" {
		return "<" + element + ">"
	}
	return "<" + element + "> of " + owner
}

func (v fairValue) text() string { return xmlconf.Trim(v.Text) }

func (v fairValue) fail(format string, args ...any) {
	v.file.fail(v.Element, "%s is %s: %s", v.key, excerpt(v.text()), fmt.Sprintf(format, args...))
}

func (v fairValue) warn(format string, args ...any) {
	v.file.warn(v.Element, "%s is %s, %s", v.key, excerpt(v.text()), fmt.Sprintf(format, args...))
}

// setting gives the element's place to the value that takes effect.
func (v fairValue) setting(effective any) sched.Setting {
	return sched.Setting{Key: v.key, Value: fmt.Sprint(effective), File: v.Position.File, Line: v.Position.Line}
}

func (v fairValue) asWritten() sched.Setting {
	return v.setting(strings.Join(strings.Fields(v.Text), " "))
}

// intoRange brings a number into range, as Hadoop does or to the same effect.
func intoRange[N int64 | float64](v fairValue, n, least, most N) N {
	bounded := min(max(n, least), most)
	if bounded != n {
		v.warn("which counts as %v", bounded)
	}
	return bounded
}

func (v fairValue) float(least, most float64) float64 {
	n, err := xmlconf.ParseFloat(v.Text)
	if err != nil {
		v.fail("%v", err)
	}
	return intoRange(v, n, least, most)
}

func (v fairValue) whole(bits int, of string) int64 {
	n, err := strconv.ParseInt(v.text(), 10, bits)
	if err != nil {
		v.fail("want a whole number of %s, up to %d", of, int64(math.MaxInt64)>>(64-bits))
		return 0
	}
	return intoRange(v, n, 0, math.MaxInt64)
}

func (v fairValue) applications() sched.Limit {
	most := int(v.whole(32, "applications"))
	return sched.Limit{Most: most, Setting: v.setting(most)}
}

func (v fairValue) timeout() time.Duration {
	if seconds := v.whole(64, "seconds"); seconds < int64(sched.Never/time.Second) {
		return time.Duration(seconds) * time.Second
	}
	return sched.Never
}

func (v fairValue) amShare() (float64, sched.Setting) {
	const noLimit = -1
	share, err := xmlconf.ParseFloat(v.Text)
	switch {
	case err != nil:
		v.fail("want a fraction such as 0.5, or -1 for no limit")
	case share == 0:
		v.warn("which still lets one application run; to stop a queue, set <maxRunningApps> to 0")
	case share != noLimit:
		share = intoRange(v, share, 0, 1)
	}
	return share, v.setting(share)
}

// boolean is false for anything but true, as in Java.
func (v fairValue) boolean() bool {
	value, ok := xmlconf.ParseBool(v.Text)
	if v.text() == "" {
		v.fail("want true or false")
	} else if !ok {
		v.warn("which counts as false")
	}
	return value
}

// fairPolicies are the names of the orders, each with its class.
var fairPolicies = [...]struct{ name, class string }{
	sched.FIFO:           {"fifo", schedulers + "fair.policies.FifoPolicy"},
	sched.FairByMemory:   {"fair", schedulers + "fair.policies.FairSharePolicy"},
	sched.FairByDominant: {"drf", schedulers + "fair.policies.DominantResourceFairnessPolicy"},
}

func (v fairValue) order() (sched.Order, bool) {
	for order, policy := range fairPolicies {
		if strings.EqualFold(v.text(), policy.name) || v.text() == policy.class {
			return sched.Order(order), true
		}
	}
	v.fail("want fair, drf or fifo; Bobbin loads no other class")
	return 0, false
}

func (v fairValue) accessList() (acl.List, sched.Setting) {
	list := acl.Parse(v.Text)
	users, _, _ := strings.Cut(v.Text, " ")
	switch {
	case v.Text == "":
		v.fail("want users, a space and groups; * for everyone; or one space for nobody")
	case config.Lookalike(v.Text) != "":
		v.warn("%s", config.Lookalike(v.Text))
	case len(list.Groups) > 0 && users != "" && (xmlconf.Trim(users) == "" || strings.HasSuffix(users, ",")):
		v.file.warn(v.Element, "%s is %s, in which %s is a group: users end at the first space, even one that indents", v.key, excerpt(v.Text), excerpt(list.Groups[0]))
	}
	if list.Everyone {
		return list, v.setting(list)
	}
	return list, v.setting(strconv.Quote(list.String())) // its space counts
}

func (v fairValue) size() sched.Size {
	size, err := parseFairSize(v.text(), v.file.types)
	if err != nil {
		v.fail("%v", err)
		return sched.Size{}
	}
	return size
}

// amounts reads a size in which Hadoop takes percentages, but drops them.
func (v fairValue) amounts() (sched.Size, bool) {
	size := v.size()
	if strings.Contains(v.Text, "%") && size.Each != nil {
		v.warn("which has no effect, as in Hadoop: give amounts, not percentages")
		return sched.Size{}, false
	}
	return size, true
}

// A fairMaximum is a queue's maximum resources, and where they are set.
type fairMaximum struct {
	size    sched.Size
	setting sched.Setting
}

func (v fairValue) maximum() *fairMaximum {
	size := v.size()
	// The older forms must name vcores and cannot name custom types, so a zero in one is seldom meant.
	if none := v.zeros(size); len(none) > 0 && len(none) < len(size.Each) && !strings.Contains(v.Text, "=") {
		v.warn("which allows no %s at all; the form name=amount leaves what it omits unlimited", strings.Join(none, " or "))
	}
	return &fairMaximum{size, v.asWritten()}
}

// zeros names the resources that a size sets to nothing.
func (v fairValue) zeros(size sched.Size) []string {
	return slices.DeleteFunc(slices.Clone(v.file.types), func(name string) bool {
		amount, ok := size.Each[name]
		return !ok || amount.Value > 0
	})
}
