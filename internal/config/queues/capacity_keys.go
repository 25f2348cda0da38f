package queues

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// The properties of a queue: what follows its path in a key.
var (
	shareProperties = []string{"capacity", "maximum-capacity", amShareProperty}
	// A parent does not hand these down.
	leafProperties = []string{amShareProperty, "minimum-user-limit-percent", "user-limit-factor", "maximum-applications", "default-application-priority", "acl_application_max_priority"}
	// These have no effect, for the reason given, unless they have the value given.
	idleProperties = map[string]struct{ harmless, why string }{
		"reservable":                         {"false", "Bobbin has no reservation system"},
		"auto-create-child-queue.max-queues": {"", "Bobbin bounds the queues made on demand in the whole cluster, not under each parent"},
		v2 + "max-queues":                    {"", "Bobbin bounds the queues made on demand in the whole cluster, not under each parent"},
		v2 + "queue-auto-removal.enable":     {"true", "Bobbin always removes an idle queue that it made"},
		"auto-create-child-queue.fail-on-exceeding-parent-capacity": {"false", "queues made on demand shrink together to fit their parent"},
		"ordering-policy.exclusive-enforced-partitions":             {"", "a leaf has one order for all labels"},
		"acl_administer_jobs": {"*", "the key has been acl_administer_queue since Hadoop 2"},
	}
	queueProperties = slices.Concat(shareProperties, leafProperties, slices.Sorted(maps.Keys(idleProperties)), []string{
		"queues", "state", "priority", "ordering-policy", "ordering-policy.fair.enable-size-based-weight", "allow-zero-capacity-sum",
		labelsProperty, "default-node-label-expression", "max-parallel-apps", "maximum-allocation", "maximum-allocation-mb", "maximum-allocation-vcores",
		"maximum-application-lifetime", "default-application-lifetime", "acl_submit_applications", "acl_administer_queue", "disable_preemption",
		"auto-create-child-queue.enabled", v2 + "enabled", depthProperty,
	}, inertProperties)
	// These tune what Bobbin lacks, and a warning says so where that is turned on.
	inertProperties = []string{
		"intra-queue-preemption.disable_preemption", "multi-node-sorting.policy", "auto-create-child-queue.management-policy",
		"acl_submit_reservations", "acl_list_reservations", "acl_administer_reservations", "average-capacity", "instantaneous-max-capacity",
		"reservation-window", "reservation-policy", "reservation-agent", "reservation-planner", "reservation-move-on-expiry",
		"reservation-enforcement-window", "show-reservations-as-queues",
	}

	labelKey    = lazy.Compile(`^(.*?\.)accessible-node-labels\.([^.]+)\.([^.]+)$`)
	userKey     = lazy.Compile(`^(.*?\.)user-settings\.(.+)\.weight$`)
	templateEnd = lazy.Compile(`\.(leaf-queue-template|auto-queue-creation-v2\.(leaf-|parent-)?template)$`)
)

// indexKeys finds the labels and users that keys name.
func (c *capacityReader) indexKeys() {
	c.labels, c.users = map[string][]string{}, map[string][]string{}
	all := map[string]bool{}
	for _, key := range c.keys {
		if m := labelKey.FindStringSubmatch(key); m != nil && slices.Contains(shareProperties, m[3]) {
			if all[m[2]] = true; len(all) > maxLabels {
				c.r.Fail(key, "more than %d labels have capacities", maxLabels)
				return
			}
			c.labels[m[1]] = append(c.labels[m[1]], m[2])
		} else if m := userKey.FindStringSubmatch(key); m != nil {
			c.users[m[1]] = append(c.users[m[1]], m[2])
		}
	}
	c.allLabels = slices.Sorted(maps.Keys(all))
}

// splitKey divides a key into its property and the rest, which is a path and perhaps a template.
func splitKey(key string) (owner, property string, ok bool) {
	prefix := ""
	if m := labelKey.FindStringSubmatch(key); m != nil && slices.Contains(shareProperties, m[3]) {
		prefix = m[1]
	} else if m := userKey.FindStringSubmatch(key); m != nil {
		prefix = m[1]
	} else {
		for i := len(cs + root); i < len(key) && prefix == ""; i++ {
			if key[i] == '.' && slices.Contains(queueProperties, key[i+1:]) {
				prefix = key[:i+1]
			}
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(prefix, cs), "."), key[len(prefix):], prefix != ""
}

// checkKeys warns of each key under root that does not do what its author meant.
func (c *capacityReader) checkKeys() {
	seen := map[string]bool{}
	c.warnOfLookalikes(userMappings)
	for _, key := range c.keys {
		c.warnOfLookalikes(key)
		owner, property, ok := splitKey(key)
		if !ok {
			c.warnOfUnknown(key)
			continue
		}
		if idle, is := idleProperties[property]; is && !strings.EqualFold(c.r.Text(key), idle.harmless) {
			c.noEffect(key, "%s", idle.why)
		}
		if q := c.queues[owner]; q != nil {
			if !q.Leaf && slices.Contains(leafProperties, property) && c.r.Text(key) != "*" {
				c.noEffect(key, "%s is a parent, and does not hand it down; set it on each leaf", q.path)
			}
		} else if !seen[owner] {
			seen[owner] = true
			c.checkOwner(key, owner)
		}
	}
}

func (c *capacityReader) warnOfLookalikes(key string) {
	if words := config.Lookalike(c.r.Text(key)); words != "" {
		c.doubt(key, "%s", words)
	}
}

// checkOwner looks at the first key of a template, or of a queue that is not declared.
func (c *capacityReader) checkOwner(key, owner string) {
	template := templateEnd.FindString(owner)
	path := strings.TrimSuffix(owner, template)
	if q := c.queues[path]; q != nil {
		if template == "."+strings.TrimSuffix(managedTemplate, ".") && !q.managed {
			c.noEffect(key, "set %s=true", q.key(c, "auto-create-child-queue.enabled"))
		} else if strings.Contains(template, v2) && !q.flexible {
			c.noEffect(key, "set %s=true", q.key(c, v2+"enabled"))
		}
		return
	}
	if template != "" && strings.HasSuffix(path, ".*") {
		return
	}
	if template != "" {
		path += "." + anyName
	}
	if base, names, err := c.plan(path, true); err == nil {
		c.build(base, names, true) // for its faults
		return
	}
	q, rest := c.nearestDeclared(path)
	var names []string
	for _, child := range q.children[:min(len(q.children), maxSuggested)] {
		names = append(names, child.Name)
	}
	advice := "list it in " + q.key(c, "queues")
	if meant := config.Nearest(rest[0], names); meant != "" && len(rest[0]) > tooShort {
		advice += ", unless you meant " + meant
	}
	c.r.Warn(config.NoEffect, key, "%q has no effect, nor has any other key of that queue: %q is not declared; %s", key, q.path+"."+rest[0], advice)
}

// Bounds on the search for a like name.
const (
	maxSuggested    = 100 // queues
	longestProperty = 64
	tooShort        = 3 // every name of this length is like every other
)

func (c *capacityReader) warnOfUnknown(key string) {
	if len(c.r.Warned()) < config.MaxWarnings { // past that it is only counted, and the search is slow
		// The longest end of the key that is a slip away from a property.
		for i := max(len(cs+root), len(key)-longestProperty); i < len(key); i++ {
			if key[i] != '.' {
				continue
			}
			if meant := config.Nearest(key[i+1:], queueProperties); meant != "" && len(key[i+1:]) > tooShort {
				c.r.Advise(config.UnknownKey, key, config.Renaming(key[:i+1]+meant), "unknown key %q; the nearest is %q", key, key[:i+1]+meant)
				return
			}
		}
	}
	c.r.Warn(config.UnknownKey, key, "unknown key %q", key)
}
