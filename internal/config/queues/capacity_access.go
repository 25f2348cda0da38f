package queues

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/internal/sched"
)

const (
	aclsEnabled     = "yarn.acl.enable"
	clusterPriority = "yarn.cluster.max-application-priority"
)

func (c *capacityReader) readAccess(q *capacityQueue) {
	q.Administer = c.readACL(q, sched.KnobAdminister, "acl_administer_queue")
	q.Submit = c.readACL(q, sched.KnobSubmit, "acl_submit_applications")
	if q.Leaf {
		c.checkClosed(q)
		q.DefaultPriority = int32(c.integer(q.key(c, "default-application-priority"), 0))
		q.Priorities = c.readPriorityRights(q)
	}
}

// readACL gives root to everyone, and any other queue to nobody beyond those whom its ancestors admit.
func (c *capacityReader) readACL(q *capacityQueue, knob sched.Knob, property string) acl.List {
	key, text := q.key(c, property), " "
	s := setting(c.r, key)
	if value, isSet, _ := c.r.Lookup(key); isSet {
		text = value.Text // untrimmed, for a space divides users from groups
	} else if q.parent == nil {
		text = "*"
	}
	list := acl.Parse(text)
	if users, _, _ := strings.Cut(text, " "); strings.HasSuffix(users, ",") && len(list.Groups) > 0 {
		c.doubt(key, "in which %s is a group, as is all that follows the first space", list.Groups[0])
	}
	if s.Value = strings.TrimSuffix(list.String(), " "); s.Value == "" || len(list.Groups) > 0 {
		s.Value = strconv.Quote(list.String())
	}
	q.Settings[knob] = s
	return list
}

// checkClosed warns of a list of submitters that keeps nobody out. One warning for each cause will do.
func (c *capacityReader) checkClosed(leaf *capacityQueue) {
	var closed string // the key of a list that names who may submit
	for q := leaf; q != nil; q = q.parent {
		if key := q.Settings[sched.KnobSubmit].Key; closed == "" && c.r.IsSet(key) {
			if q.Submit.Everyone {
				return
			}
			closed = key
		}
		var open sched.Setting
		switch {
		case closed == "":
			continue
		case !c.r.Boolean(aclsEnabled):
			open = sched.Setting{Key: aclsEnabled, Value: "false"}
		case q.Submit.Everyone:
			open = q.Settings[sched.KnobSubmit]
		case q.Administer.Everyone:
			open = q.Settings[sched.KnobAdminister]
		default:
			continue
		}
		if !c.opened[open.Key] {
			c.opened[open.Key] = true
			c.r.Warn(config.Doubtful, closed, "%s keeps nobody out: %s admits everyone", closed, open)
		}
		return
	}
}

var priorityGroup = lazy.Compile(`\[([^\]]+)`)

// readPriorityRights reads groups such as [user=a,b group=g max_priority=5 default_priority=2], and returns the lowest first.
func (c *capacityReader) readPriorityRights(q *capacityQueue) (rights []sched.PriorityRight) {
	key := q.key(c, "acl_application_max_priority")
	text := c.r.Text(key)
	for _, group := range priorityGroup.FindAllStringSubmatch(text, -1) {
		if strings.TrimSpace(group[1]) == "" {
			continue
		}
		right, err := parsePriorityRight(group[1], q.DefaultPriority)
		if err != nil {
			c.r.Fail(key, "%v, as in [user=a,b group=g max_priority=5 default_priority=2]", err)
		}
		if fields := strings.Fields(group[1]); slices.ContainsFunc(fields, func(field string) bool { return !strings.Contains(field, "=") }) {
			c.doubt(key, "in which a word with no = is ignored; put no space within a part")
		}
		if most := int32(c.r.Integer(clusterPriority, 0)); right.Most > most {
			c.doubt(key, "but no priority is above %s", setting(c.r, clusterPriority))
			right.Most = most
		}
		rights = append(rights, right)
	}
	if rights == nil && text != "" && text != "*" {
		c.noEffect(key, "want groups such as [user=a,b group=g max_priority=5 default_priority=2]")
	}
	slices.SortStableFunc(rights, func(a, b sched.PriorityRight) int { return cmp.Compare(a.Most, b.Most) })
	return rights
}

func parsePriorityRight(text string, usual int32) (sched.PriorityRight, error) {
	right := sched.PriorityRight{Default: usual}
	values := map[string]string{}
	for field := range strings.FieldsSeq(text) {
		name, value, named := strings.Cut(field, "=")
		if name = strings.ToLower(name); named && !slices.Contains([]string{"user", "group", "max_priority", "default_priority"}, name) {
			return right, fmt.Errorf("%.40q is not one of the four parts", name)
		}
		if named {
			values[name] = value
		}
	}
	if values["user"]+values["group"] == "" {
		return right, errors.New("want a user or a group in each pair of brackets")
	}
	right.Who = acl.Parse(values["user"] + " " + values["group"])
	most, err := strconv.ParseInt(values["max_priority"], 10, 32)
	if err != nil {
		return right, errors.New("want a whole number for max_priority in each pair of brackets")
	}
	right.Most = int32(most)
	if text := values["default_priority"]; text != "" {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return right, errors.New("want a whole number for default_priority")
		}
		right.Default = max(int32(n), 0)
	}
	return right, nil
}
