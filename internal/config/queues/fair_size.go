package queues

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const maxFairSizeBytes = 4096

var (
	fairPercentage = lazy.Compile(`^(\d+(?:\.\d*)?)\s*%\s*([a-z]*)$`)
	// Hadoop drops a fraction, and heeds only the start of the unit.
	fairAmount = lazy.Compile(`(-?\d+)(?:\.\d*)?\s*([a-z]+)`)
	// Hadoop reads "10,000 mb" as 0 mb, and "10.000 mb" as 10.
	fairSeparator = lazy.Compile(`\d[,_'\s\pZ]+\d|\b\d{1,3}\.\d{3}\s*mb`)

	errFairSize = errors.New(`want "4096 mb, 2 vcores", "memory-mb=4096, vcores=2", "50%" or "50% memory, 25% cpu"`)
)

// parseFairSize reads an allocation file's amount of resources, all Absolute or all OfCluster.
// Types are the names of the cluster's resources. Only the form name=value leaves any unset.
func parseFairSize(text string, types []string) (sched.Size, error) {
	if len(text) > maxFairSizeBytes {
		return sched.Size{}, fmt.Errorf("want at most %d bytes", maxFairSizeBytes)
	}
	items := strings.Split(strings.TrimRight(text, ","), ",")
	switch {
	case strings.Contains(text, "="):
		return parseNamedAmounts(items, types, strings.Contains(text, "%"))
	case strings.Contains(text, "%"):
		return parseFairPercentages(items, types)
	}
	return parseMBAndVCores(strings.ToLower(text), types)
}

func parseNamedAmounts(items, types []string, inPercent bool) (sched.Size, error) {
	size := sched.Size{Each: map[string]sched.Amount{}}
	for _, item := range items {
		name, value, ok := strings.Cut(item, "=")
		name, value = xmlconf.Trim(name), xmlconf.Trim(value)
		switch {
		case !ok:
			return size, errors.New("want name=amount between each two commas, and no comma in a number")
		case !slices.Contains(types, name):
			return size, fmt.Errorf("%s is not one of %s; yarn.resource-types declares others", excerpt(name), strings.Join(types, ", "))
		case inPercent:
			share, suffix, ok := parseFairPercentage(value)
			if !ok || suffix != "" {
				return size, fmt.Errorf("where one amount is a percentage all must be, such as %s=50%%", name)
			}
			size.Each[name] = share
		default:
			n, err := strconv.ParseInt(value, 10, 64)
			if err != nil || n < 0 {
				return size, fmt.Errorf("want %s as a whole number from 0, with no unit", name)
			}
			if name == yarn.VCoresResource {
				n = min(n, math.MaxInt32)
			}
			size.Each[name] = sched.Amount{Unit: sched.Absolute, Value: float64(n)}
		}
	}
	return size, nil
}

func parseFairPercentages(items, types []string) (sched.Size, error) {
	shares := map[string]sched.Amount{}
	for _, item := range items {
		share, of, ok := parseFairPercentage(item)
		if !ok {
			return sched.Size{}, errFairSize
		}
		shares[of] = share
	}
	all, memory, cpu := shares[""], shares["memory"], shares["cpu"]
	switch {
	case len(items) == 1 && all.Unit != 0:
		return memoryAndVCores(all, all, all, types), nil
	case len(items) == 2 && memory.Unit != 0 && cpu.Unit != 0:
		return memoryAndVCores(memory, cpu, sched.Amount{Unit: sched.OfCluster}, types), nil
	}
	return sched.Size{}, errFairSize
}

func parseFairPercentage(text string) (share sched.Amount, of string, ok bool) {
	match := fairPercentage.FindStringSubmatch(strings.ToLower(xmlconf.Trim(text)))
	if match == nil {
		return share, "", false
	}
	percent, _ := strconv.ParseFloat(match[1], 64) // at worst infinite
	return sched.Amount{Unit: sched.OfCluster, Value: min(percent/100, 1)}, match[2], true
}

func parseMBAndVCores(text string, types []string) (sched.Size, error) {
	if fairSeparator.MatchString(text) {
		return sched.Size{}, errors.New("write each number with digits alone, and then its unit")
	}
	var memory, vcores sched.Amount
	matches := fairAmount.FindAllStringSubmatch(text, 3)
	for _, match := range matches {
		n, err := strconv.ParseInt(match[1], 10, 32)
		if err != nil || n < 0 {
			return sched.Size{}, fmt.Errorf("want amounts from 0 to %d", math.MaxInt32)
		}
		switch amount := (sched.Amount{Unit: sched.Absolute, Value: float64(n)}); {
		case strings.HasPrefix(match[2], "mb"):
			memory = amount
		case strings.HasPrefix(match[2], "vcores"):
			vcores = amount
		}
	}
	if len(matches) != 2 || memory.Unit == 0 || vcores.Unit == 0 {
		return sched.Size{}, errFairSize
	}
	return memoryAndVCores(memory, vcores, sched.Amount{Unit: sched.Absolute}, types), nil
}

func memoryAndVCores(memory, vcores, others sched.Amount, types []string) sched.Size {
	each := map[string]sched.Amount{}
	for _, name := range types {
		each[name] = others
	}
	each[yarn.MemoryResource], each[yarn.VCoresResource] = memory, vcores
	return sched.Size{Each: each}
}
