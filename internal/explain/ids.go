package explain

import (
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// ID is an application, an attempt or a container.
type ID struct {
	Kind Kind
	// Scope is zero in the parts that are finer than Kind.
	Scope yarn.ContainerID
	// Task is set if that is how an application was named. It may lead to a container.
	Task Task
}

// String gives a text in which FindID finds the same.
func (id ID) String() string {
	if id.Task != "" {
		return string(id.Task)
	}
	switch id.Kind {
	case KindContainer:
		return id.Scope.String()
	case KindAttempt:
		return id.Scope.Attempt.String()
	default:
		return id.Scope.Attempt.Application.String()
	}
}

var (
	containerID = lazy.Compile(`container_(?:e\d+_)?\d+_\d+_\d+_\d+`)
	attemptID   = lazy.Compile(`appattempt_\d+_\d+_\d+`)
	// MapReduce and Tez start their ids with the application's numbers. A timestamp tells them from a queue called job_1_2.
	applicationID = lazy.Compile(`application_(\d+_\d+)|(?:job|task|attempt|dag|vertex)_(\d{13}_\d+)`)
)

// FindID picks the most specific id in a text, such as a URL or a line of a log, and of those the first.
func FindID(text string) (ID, bool) {
	text = strings.ToLower(text)
	for _, match := range containerID.FindAllString(text, -1) {
		if id, err := yarn.ParseContainerID(match); err == nil && id.Attempt.Number > 0 && id.Sequence > 0 {
			return ID{Kind: KindContainer, Scope: id}, true
		}
	}
	for _, match := range attemptID.FindAllString(text, -1) {
		if id, err := yarn.ParseAttemptID(match); err == nil && id.Number > 0 {
			return ID{Kind: KindAttempt, Scope: yarn.ContainerID{Attempt: id}}, true
		}
	}
	for _, match := range applicationID.FindAllStringSubmatch(text, -1) {
		if id, err := yarn.ParseApplicationID("application_" + match[1] + match[2]); err == nil {
			found := WholeApplication(id)
			if task := taskID.FindStringSubmatch(text); task != nil && task[1] == match[1]+match[2] {
				found.Task = Task(task[0])
			}
			return found, true
		}
	}
	return ID{}, false
}

// WholeApplication is the ID of an application.
func WholeApplication(id yarn.ApplicationID) ID {
	return ID{Kind: KindApplication, Scope: yarn.ContainerID{Attempt: yarn.AttemptID{Application: id}}}
}

// A Task is the id of one attempt at a MapReduce task. Tez's are left out, as its containers run many.
type Task string

var taskID = lazy.Compile(`attempt_(\d{13}_\d+)_[mr]_\d{1,10}_\d{1,10}\b`)

// RanIn goes by a container's command, where MapReduce names the task. The evidence may be nil.
func (t Task) RanIn(seen *yarn.Evidence) bool {
	return seen != nil && slices.Contains(strings.Fields(seen.Command), string(t))
}

var hostAndPort = lazy.Compile(`(?:\[[0-9a-f:.]+\]|[0-9a-z_.-]+):\d+`)

// FindNodes picks the nodes that a text may mean, by the first of these that fits any: a node's id
// or web address, alone or among other words; its host; its host without the domain.
func FindNodes(text string, nodes []yarn.NodeReport) []yarn.NodeID {
	text = strings.ToLower(strings.TrimSpace(text))
	mentioned := map[string]bool{text: true}
	for _, address := range hostAndPort.FindAllString(text, -1) {
		mentioned[address] = true
	}
	var byAddress, byHost, byShortName []yarn.NodeID
	for _, n := range nodes {
		host := strings.ToLower(n.ID.Host)
		short, _, _ := strings.Cut(host, ".")
		switch {
		case text == "":
		case mentioned[strings.ToLower(n.ID.String())], mentioned[strings.ToLower(n.ID.Address())], mentioned[strings.ToLower(n.HTTPAddress)]:
			byAddress = append(byAddress, n.ID)
		case text == host:
			byHost = append(byHost, n.ID)
		case text == short && strings.Trim(short, "0123456789") != "":
			byShortName = append(byShortName, n.ID)
		}
	}
	return firstWithAny(byAddress, byHost, byShortName)
}

// FindQueues picks the paths that a text may mean: a whole path or else the end of one, as spelt or else in any case.
func FindQueues(text string, paths []string) []string {
	text = strings.TrimSpace(text)
	var whole, ends, anyCase []string
	for _, path := range paths {
		switch {
		case path == text || path == "root."+text:
			whole = append(whole, path)
		case strings.HasSuffix(path, "."+text):
			ends = append(ends, path)
		case strings.HasSuffix("."+strings.ToLower(path), "."+strings.ToLower(text)):
			anyCase = append(anyCase, path)
		}
	}
	return firstWithAny(whole, ends, anyCase)
}

func firstWithAny[T any](lists ...[]T) []T {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}
