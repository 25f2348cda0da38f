package explain

import (
	"fmt"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/sched"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Sizing is how a scheduler counts and rounds.
type Sizing struct {
	sched.Config
	// MinimumSetting and CalculatorSetting are the policy's.
	MinimumSetting, CalculatorSetting sched.Setting
}

// Types names the resources that are counted.
func (z Sizing) Types() []string {
	if !z.CountVCores {
		return []string{yarn.MemoryResource}
	}
	return append([]string{yarn.MemoryResource, yarn.VCoresResource}, z.CustomTypes...)
}

// Amount gives only the resources that are counted.
func (z Sizing) Amount(size yarn.Resources) string { return AmountIn(z.Types(), size) }

// AmountIn gives some of a size's resources.
func AmountIn(types []string, size yarn.Resources) string {
	var parts []string
	for _, name := range types {
		switch name {
		case yarn.MemoryResource:
			parts = append(parts, fmt.Sprintf("%d MiB", size.MemoryMiB))
		case yarn.VCoresResource:
			parts = append(parts, countOf(size.VCores, "vcore"))
		default:
			parts = append(parts, fmt.Sprintf("%d %s", size.Custom.Amount(name), name))
		}
	}
	return strings.Join(parts, " + ")
}

// AmountOf is one resource of a size, by Hadoop's name.
func AmountOf(size yarn.Resources, resource string) int64 {
	switch resource {
	case yarn.MemoryResource:
		return size.MemoryMiB
	case yarn.VCoresResource:
		return int64(size.VCores)
	}
	return size.Custom.Amount(resource)
}

// fitting is how many of a size there is room for.
func (z Sizing) fitting(size, room yarn.Resources) int64 {
	most := int64(sched.Unlimited)
	for _, name := range z.Types() {
		if each := AmountOf(size, name); each > 0 {
			most = min(most, max(AmountOf(room, name), 0)/each)
		}
	}
	return most
}

// Rounding is empty unless a container's size is not the one that was asked for.
func (z Sizing) Rounding(asked, granted yarn.Resources) string {
	var causes []string
	if asked.MemoryMiB > 0 && asked.MemoryMiB != granted.MemoryMiB {
		causes = append(causes, z.memoryStep())
	}
	if asked.VCores > granted.VCores {
		causes = append(causes, "yarn.scheduler.capacity.resource-calculator counts only memory")
	} else if asked.VCores > 0 && asked.VCores < granted.VCores {
		causes = append(causes, "vcores round up to "+z.step(yarn.VCoresResource, "vcores"))
	}
	if len(causes) == 0 {
		return ""
	}
	return fmt.Sprintf("Asked for %s and was granted %s: %s.", asked, granted, strings.Join(causes, "; "))
}

func (z Sizing) memoryStep() string {
	return "memory rounds up to " + z.step(yarn.MemoryResource, "mb")
}

func (z Sizing) step(resource, suffix string) string {
	least := fmt.Sprintf("yarn.scheduler.minimum-allocation-%s, %d", suffix, AmountOf(z.Minimum, resource))
	if z.Fair {
		return fmt.Sprintf("%s, and to a multiple of yarn.resource-types.%s.increment-allocation, %d", least, resource, AmountOf(z.Step, resource))
	}
	return "a multiple of " + least
}
