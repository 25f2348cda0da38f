package yarncmd

import (
	"context"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// labelPattern is a name, which the ResourceManager checks, and perhaps whether it is exclusive.
var labelPattern = lazy.Compile(`^([^()]+?)\s*(?:\(\s*(?:exclusive\s*=\s*(true|false)\s*)?\))?$`)

func addLabels(ctx context.Context, s *session) error {
	request := &pb.AddLabelsRequest{}
	for _, text := range s.list("addToClusterNodeLabels") {
		match := labelPattern.FindStringSubmatch(text)
		if match == nil {
			return misusef("%q is not a label such as gpu or ssd(exclusive=false)", text)
		}
		request.NodeLabels = append(request.NodeLabels, &pb.NodeLabel{Name: &match[1], IsExclusive: new(match[2] != "false")})
	}
	if len(request.NodeLabels) == 0 {
		return misusef("name a label")
	}
	_, err := ask(ctx, s, protocol.AddLabels, request)
	return err
}

func removeLabels(ctx context.Context, s *session) error {
	names := s.list("removeFromClusterNodeLabels")
	if len(names) == 0 {
		return misusef("name a label")
	}
	_, err := ask(ctx, s, protocol.RemoveLabels, &pb.RemoveLabelsRequest{NodeLabels: names})
	return err
}

func replaceLabels(ctx context.Context, s *session) error {
	request := &pb.ReplaceLabelsRequest{FailOnUnknownNodes: new(s.has("failOnUnknownNodes"))}
	places := map[yarn.NodeID]int{}
	for text := range strings.FieldsSeq(strings.Join(s.values["replaceLabelsOnNode"], " ")) {
		if text[0] == '#' {
			continue
		}
		id, labels, err := parseLabelledNode(text)
		if err != nil {
			return err
		}
		if _, named := places[id]; !named {
			places[id] = len(request.NodeToLabels)
			request.NodeToLabels = append(request.NodeToLabels, &pb.LabelledNode{NodeId: pb.FromNodeID(id)})
		}
		request.NodeToLabels[places[id]].NodeLabels = labels // the last mention wins
	}
	if len(places) == 0 {
		return misusef("name a node and its label")
	}
	_, err := ask(ctx, s, protocol.ReplaceLabels, request)
	return err
}

// parseLabelledNode reads HOST[:PORT]=[LABEL], in which old scripts have a comma for the sign.
func parseLabelledNode(text string) (id yarn.NodeID, labels []string, err error) {
	node, rest := text, ""
	if at := strings.IndexAny(text, "=,"); at >= 0 {
		node, rest = text[:at], text[at+1:]
	}
	labels = slices.Compact(strings.FieldsFunc(rest, func(r rune) bool { return r == ',' }))
	switch {
	case node == "":
		return id, nil, misusef("%q names no node", text)
	case len(labels) > 1:
		return id, nil, misusef("%q gives a node %d labels, and it may have one", text, len(labels))
	case !strings.Contains(node, ":"):
		return yarn.NodeID{Host: node}, labels, nil
	}
	id, err = yarn.ParseNodeID(node)
	return id, labels, err
}

func suggestLabels(ctx context.Context, s *session) []suggestion {
	response, _ := ask(ctx, s, protocol.GetLabels, &pb.Empty{})
	return pb.Map(response.GetNodeLabels(), func(l *pb.NodeLabel) suggestion { return suggestion{word: l.GetName()} })
}
