package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

const wirePackage protoreflect.FullName = "bobbin.wire"

// stockClasses hold, with their imports, all of Hadoop's schema that we use.
var stockClasses = []string{
	"org.apache.hadoop.yarn.proto.ApplicationClientProtocol",
	"org.apache.hadoop.yarn.proto.ApplicationMasterProtocol",
	"org.apache.hadoop.yarn.proto.ContainerManagementProtocol",
	"org.apache.hadoop.yarn.proto.ResourceTracker",
	"org.apache.hadoop.yarn.proto.ResourceManagerAdministrationProtocol",
	"org.apache.hadoop.ha.proto.HAServiceProtocolProtos",
	"org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos",
	"org.apache.hadoop.ipc.protobuf.RpcHeaderProtos",
	"org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos",
	"org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos",
}

var stockServices = map[string]protoreflect.FullName{
	protocol.Client:     "hadoop.yarn.ApplicationClientProtocolService",
	protocol.Master:     "hadoop.yarn.ApplicationMasterProtocolService",
	protocol.Containers: "hadoop.yarn.ContainerManagementProtocolService",
	protocol.Tracker:    "hadoop.yarn.ResourceTrackerService",
	protocol.Admin:      "hadoop.yarn.ResourceManagerAdministrationProtocolService",

	protocol.Availability: "hadoop.common.HAServiceProtocolService",
}

// stockMessages pairs the messages that no method's request or response leads to.
var stockMessages = map[protoreflect.Name]protoreflect.FullName{
	"RequestHeader":            "hadoop.common.RpcRequestHeaderProto",
	"ResponseHeader":           "hadoop.common.RpcResponseHeaderProto",
	"MethodHeader":             "hadoop.common.RequestHeaderProto",
	"ConnectionContext":        "hadoop.common.IpcConnectionContextProto",
	"Sasl":                     "hadoop.common.RpcSaslProto",
	"Credentials":              "hadoop.common.CredentialsProto",
	"AMRMTokenIdentifier":      "hadoop.yarn.AMRMTokenIdentifierProto",
	"NMTokenIdentifier":        "hadoop.yarn.NMTokenIdentifierProto",
	"ContainerTokenIdentifier": "hadoop.yarn.ContainerTokenIdentifierProto",

	"ClientTokenIdentifier":     "hadoop.yarn.ClientToAMTokenIdentifierProto",
	"DelegationTokenIdentifier": "hadoop.yarn.YARNDelegationTokenIdentifierProto",
}

func TestSchema(t *testing.T) {
	t.Parallel()
	dump := stock.Compile(t, "java/schema").Java(t, append([]string{"schema.DumpSchema"}, stockClasses...)...)
	var set descriptorpb.FileDescriptorSet
	must(t, proto.Unmarshal([]byte(stock.Output(t, dump)), &set))
	prefixDecommissionTypes(&set)
	theirs := link(t, &set)

	t.Run("matches Hadoop's", func(t *testing.T) {
		for _, problem := range compareSchemas(link(t, ourSchema()), theirs) {
			t.Error(problem)
		}
	})

	type schema = *descriptorpb.FileDescriptorSet
	for want, plant := range map[string]func(schema){
		"NodeID.port: Hadoop has no field 77": func(s schema) { field(s, "NodeID", "port").Number = new(int32(77)) },
		"NodeID.door: name":                   func(s schema) { field(s, "NodeID", "port").Name = new("door") },
		"NodeID.port: type": func(s schema) {
			field(s, "NodeID", "port").Type = descriptorpb.FieldDescriptorProto_TYPE_SINT32.Enum()
		},
		"NodeID.host: label": func(s schema) {
			field(s, "NodeID", "host").Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		},
		"Token.kind: label": func(s schema) {
			field(s, "Token", "kind").Label = descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()
		},
		"ContainerStatus.exit_status: default": func(s schema) { field(s, "ContainerStatus", "exit_status").DefaultValue = nil },
		"EnvironmentEntry.value: type": func(s schema) {
			field(s, "EnvironmentEntry", "value").Type = descriptorpb.FieldDescriptorProto_TYPE_INT32.Enum()
		},
		"FINAL_STATUS_FAILED: Hadoop calls 3 APP_KILLED": func(s schema) { swapValues(s, "FINAL_STATUS_FAILED", "FINAL_STATUS_KILLED") },
		"Stray: never compared": func(s schema) {
			s.File[0].MessageType = append(s.File[0].MessageType, &descriptorpb.DescriptorProto{Name: new("Stray")})
		},
	} {
		t.Run("notices "+want, func(t *testing.T) {
			spoiled := ourSchema()
			plant(spoiled)
			problems := compareSchemas(link(t, spoiled), theirs)
			if !strings.Contains(strings.Join(problems, "\n"), want) {
				t.Errorf("found only %q", problems)
			}
		})
	}
}

// prefixDecommissionTypes lets the files be linked together: two of Hadoop's enums in one package have a NORMAL.
func prefixDecommissionTypes(set *descriptorpb.FileDescriptorSet) {
	const prefix = "DT_"
	for _, file := range set.File {
		for _, enum := range file.EnumType {
			for _, value := range enum.Value {
				if enum.GetName() == "DecommissionTypeProto" {
					value.Name = new(prefix + value.GetName())
				}
			}
		}
	}
	kind := field(set, "RefreshNodesRequestProto", "decommissionType")
	kind.DefaultValue = new(prefix + kind.GetDefaultValue())
}

// ourSchema returns a copy that a test may spoil.
func ourSchema() *descriptorpb.FileDescriptorSet {
	var set descriptorpb.FileDescriptorSet
	protoregistry.GlobalFiles.RangeFilesByPackage(wirePackage, func(file protoreflect.FileDescriptor) bool {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
		return true
	})
	return &set
}

func link(t *testing.T, set *descriptorpb.FileDescriptorSet) *protoregistry.Files {
	t.Helper()
	files, err := protodesc.NewFiles(set)
	must(t, err)
	return files
}

func field(set *descriptorpb.FileDescriptorSet, message, name string) *descriptorpb.FieldDescriptorProto {
	for _, file := range set.File {
		for _, outer := range file.MessageType {
			for _, m := range append(slices.Clone(outer.NestedType), outer) {
				for _, f := range m.Field {
					if m.GetName() == message && f.GetName() == name {
						return f
					}
				}
			}
		}
	}
	panic(fmt.Sprintf("no field %s.%s", message, name))
}

// swapValues exchanges the numbers of two values of one enum.
func swapValues(set *descriptorpb.FileDescriptorSet, a, b string) {
	values := map[string]*descriptorpb.EnumValueDescriptorProto{}
	for _, file := range set.File {
		for _, enum := range file.EnumType {
			for _, value := range enum.Value {
				values[value.GetName()] = value
			}
		}
	}
	values[a].Number, values[b].Number = values[b].Number, values[a].Number
}
