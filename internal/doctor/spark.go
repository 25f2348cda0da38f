package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// Spark adds this part of the heap to a container, and at least so many MiB.
const (
	sparkOverheadFactor = 0.1
	sparkLeastOverhead  = 384
)

// sparkRoles are by the start of their keys. Mode is the deploy mode in which one runs, or "" for both.
var sparkRoles = []struct {
	name, prefix, mode string
	defaultMiB         int64
}{
	{"a Spark executor", "spark.executor.", "", 1024},
	{"a Spark driver in cluster mode", "spark.driver.", "cluster", 1024},
	{"Spark's ApplicationMaster in client mode", "spark.yarn.am.", "client", 512},
}

func readSpark(r *config.Reader) (asks []ask) {
	master, mode := r.Text("spark.master"), r.Text("spark.submit.deployMode")
	if master != "" && !strings.HasPrefix(master, "yarn") {
		return nil
	}
	var keys []string
	for _, role := range sparkRoles {
		key, overheadKey := role.prefix+"memory", role.prefix+"memoryOverhead"
		keys = append(keys, key, overheadKey)
		overheadKey = firstSet(r, overheadKey, strings.Replace(overheadKey, "spark.", "spark.yarn.", 1))
		factorKey, leastKey := role.prefix+"memoryOverheadFactor", role.prefix+"minMemoryOverhead"
		factor, least, fixed := sparkOverheadFactor, sparkSize(r, leastKey, "m", sparkLeastOverhead), sparkSize(r, overheadKey, "m", -1)
		if r.IsSet(factorKey) {
			factor = min(max(r.Float(factorKey), 0), 1000)
		}
		var offHeap int64
		if role.mode == "" && r.Boolean("spark.memory.offHeap.enabled") {
			offHeap = sparkSize(r, "spark.memory.offHeap.size", "b", 0)
		}
		total := func(heap int64) int64 {
			if fixed >= 0 {
				return heap + fixed + offHeap
			}
			return heap + max(int64(factor*float64(heap)), least) + offHeap
		}
		heap := sparkSize(r, key, "m", role.defaultMiB)
		a := ask{
			r: r, role: role.name, isMaster: role.mode != "", queue: r.Text("spark.yarn.queue"),
			optional: role.mode != "" && role.mode != cmp.Or(mode, "client"),
			mib:      total(heap), key: key, otherKey: overheadKey, chosen: r.IsSet(key) || r.IsSet(overheadKey),
			sum:       fmt.Sprintf("That is %d MiB of %s, and %d that Spark adds beside the heap.", heap, key, total(heap)-heap),
			vcoresKey: role.prefix + "cores", vcores: count(r, role.prefix+"cores", 1, 1),
			within: func(mib int64) string {
				if most := int64(sort.Search(int(mib)+1, func(heap int) bool { return total(int64(heap)) > mib })) - 1; most >= min(heap, 512) {
					return number(most) + "m"
				}
				return "" // Spark does not start in a smaller heap
			},
		}
		faulty := slices.ContainsFunc([]string{key, overheadKey, factorKey, leastKey, a.vcoresKey}, r.Failed)
		if !faulty && (a.chosen || r.IsSet(a.vcoresKey) || master != "" && !a.optional) {
			asks = append(asks, a)
		}
	}
	warnOfSlips(r, keys)
	return asks
}

var sparkSizeForm = lazy.Compile(`^(\d{1,15})(?:(b)|([kmgtp])(?:i?b)?)?$`)

// sparkSize reads one in MiB. Unit is that of a bare number.
func sparkSize(r *config.Reader, key, unit string, otherwise int64) int64 {
	if !r.IsSet(key) {
		return otherwise
	}
	match := sparkSizeForm.FindStringSubmatch(strings.ToLower(r.Text(key)))
	if match == nil {
		r.Fail(key, "want a whole number and a unit, as in 1536m or 2g")
		return otherwise
	}
	return inMiB(match[1], cmp.Or(match[2], match[3], unit))
}
