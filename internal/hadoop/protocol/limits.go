package protocol

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// MaxLaunchBytes bounds a launch context, which both daemons store.
	MaxLaunchBytes = 16 << 20

	// maxValues bounds what a request decodes into. A limit on its bytes does not: two
	// bytes make an empty message, and that takes a hundred times as much in memory.
	maxValues = 2_000_000
)

func tooManyValues(encoded []byte, message protoreflect.MessageDescriptor) bool {
	return len(encoded) > maxValues && countValues(encoded, message) > maxValues
}

// countValues stops past the limit, and at malformed input, which is for the decoder to report.
// It recurses no deeper than the schema, in which no request contains itself.
func countValues(encoded []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(encoded) > 0 && count <= maxValues {
		number, kind, length := protowire.ConsumeField(encoded)
		if length < 0 {
			break
		}
		count++
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(encoded)
			content, _ := protowire.ConsumeBytes(encoded[tagLength:])
			if field.Message() != nil {
				count += countValues(content, field.Message())
			} else if field.Enum() != nil {
				count += len(content) // a packed list
			}
		}
		encoded = encoded[length:]
	}
	return count
}
