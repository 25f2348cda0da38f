package load

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// siblings is how many queues share a parent.
const siblings = 10

var containerSize = yarn.Resources{MemoryMiB: 1024, VCores: 1}

// A Shape is a cluster and its work.
type Shape struct {
	// Nodes each have room for Slots containers.
	Nodes, Slots int
	// Queues have equal shares, and a user each. They come in tens, under a parent.
	Queues int
	// Applications each try to hold Containers, besides their ApplicationMaster's.
	Applications, Containers int

	// ContainerLife is the mean time for which a container runs. Its application then asks for another.
	ContainerLife time.Duration
	// ApplicationLife is the same for an application, whose place a new one takes. Zero is for ever.
	ApplicationLife time.Duration
	// Pause is the time between an ApplicationMaster's calls. A node's is what the ResourceManager tells it.
	Pause time.Duration
}

// Settings are those of the capacity scheduler that make the queues.
func (s Shape) Settings() map[string]string {
	const root = "yarn.scheduler.capacity.root"
	settings := map[string]string{}
	divide := func(parent string, names []string) {
		settings[parent+".queues"] = strings.Join(names, ",")
		for _, name := range names {
			settings[parent+"."+name+".capacity"] = fmt.Sprint(100 / float64(len(names)))
		}
	}
	var parents []string
	for first := 0; first < s.Queues; first += siblings {
		var leaves []string
		for i := first; i < min(first+siblings, s.Queues); i++ {
			leaves = append(leaves, s.queue(i))
		}
		parent := fmt.Sprint("division", len(parents))
		divide(root+"."+parent, leaves)
		parents = append(parents, parent)
	}
	divide(root, parents)
	return settings
}

// queue is that of the nth application, and the name of its user.
func (s Shape) queue(n int) string { return fmt.Sprint("team", n%s.Queues) }

func (s Shape) nodeSize() yarn.Resources {
	return yarn.Resources{MemoryMiB: containerSize.MemoryMiB * int64(s.Slots), VCores: containerSize.VCores * int32(s.Slots)}
}

// about is evenly spread from half of a mean to one and a half.
func about(mean time.Duration, random *rand.Rand) time.Duration {
	return mean/2 + partOf(mean, random)
}

func partOf(whole time.Duration, random *rand.Rand) time.Duration {
	return time.Duration(random.Float64() * float64(whole))
}
