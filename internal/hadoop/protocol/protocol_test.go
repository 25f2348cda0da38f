package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestKindsSurviveTheWire(t *testing.T) {
	for kind := range classes {
		err := FirstFailure([]*pb.ContainerFailure{Failure(yarn.ContainerID{}, fmt.Errorf("why: %w", kind.Withf("because")))})
		if !errors.Is(err, kind) || err.Error() != "why: because" {
			t.Errorf("%q came back as %v", kind, err)
		}
	}
	if got := Exception(errors.New("disk trouble")).Class; got != ipc.YarnException {
		t.Errorf("an error of no kind goes out as %s", got)
	}
}

func TestARequestsValuesAreBounded(t *testing.T) {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	empties := func(number protowire.Number, count int) []byte { return bytes.Repeat(field(number, nil), count) }
	for name, test := range map[string]struct {
		encoded []byte
		message protoreflect.MessageDescriptor
		want    bool
	}{
		"asks at the limit": {empties(1, maxValues), Allocate.Request, false},
		"one more":          {empties(1, maxValues+1), Allocate.Request, true},
		"nested":            {field(1, field(3, empties(3, maxValues))), Allocate.Request, true},
		"packed":            {field(2, make([]byte, maxValues+1)), GetApplications.Request, true},
		"one long text":     {field(11, make([]byte, 3*maxValues)), Allocate.Request, false},
	} {
		if got := tooManyValues(test.encoded, test.message); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
