package pb

import (
	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// readPlainStatus reads what ContainerStatus.Yarn would give. It is false for a status that is malformed or has
// more to say: diagnostics, evidence, custom resources, or that its command has yet to start.
func readPlainStatus(message []byte, s *yarn.ContainerStatus) bool {
	s.ExitStatus, s.Diagnostics = yarn.ExitStatus(Default_ContainerStatus_ExitStatus), Default_ContainerStatus_Diagnostics
	r, plain := fields.Reader{Rest: message}, true
	for plain && r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			plain = readContainerID(r.Bytes, &s.ID)
		case 2<<3 | fields.Varint:
			s.State = plainState(ContainerState(r.Varint))
		case 3<<3 | fields.Bytes:
			s.Diagnostics, plain = "", len(r.Bytes) == 0
		case 4<<3 | fields.Varint:
			s.ExitStatus = yarn.ExitStatus(r.Varint)
		case 5<<3 | fields.Bytes:
			plain = readPlainResources(r.Bytes, &s.Size)
		case 8<<3 | fields.Varint:
			plain = ContainerSubState(r.Varint) != ContainerSubState_CONTAINER_SUB_STATE_SCHEDULED
		case 1000<<3 | fields.Bytes:
			plain = false
		}
	}
	return plain && len(r.Rest) == 0 && s.State != ""
}

func plainState(state ContainerState) yarn.ContainerState {
	switch state {
	case ContainerState_CONTAINER_STATE_RUNNING:
		return yarn.ContainerRunning
	case ContainerState_CONTAINER_STATE_COMPLETE:
		return yarn.ContainerComplete
	}
	return ""
}

func readContainerID(message []byte, id *yarn.ContainerID) bool {
	r, sound := fields.Reader{Rest: message}, true
	for sound && r.Next() {
		switch r.Tag {
		case 2<<3 | fields.Bytes:
			sound = readAttemptID(r.Bytes, &id.Attempt)
		case 3<<3 | fields.Varint:
			id.Epoch, id.Sequence = splitContainerNumber(int64(r.Varint))
		}
	}
	return sound && len(r.Rest) == 0
}

func readAttemptID(message []byte, id *yarn.AttemptID) bool {
	r, sound := fields.Reader{Rest: message}, true
	for sound && r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			sound = readApplicationID(r.Bytes, &id.Application)
		case 2<<3 | fields.Varint:
			id.Number = int32(r.Varint)
		}
	}
	return sound && len(r.Rest) == 0
}

func readApplicationID(message []byte, id *yarn.ApplicationID) bool {
	r := fields.Reader{Rest: message}
	for r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Varint:
			id.Sequence = int32(r.Varint)
		case 2<<3 | fields.Varint:
			id.ClusterTimestamp = int64(r.Varint)
		}
	}
	return len(r.Rest) == 0
}

// readPlainResources wants memory and vcores in their own fields, which then overrule the list of types.
func readPlainResources(message []byte, size *yarn.Resources) bool {
	r, plain := fields.Reader{Rest: message}, true
	var hasMemory, hasVCores bool
	for plain && r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Varint:
			size.MemoryMiB, hasMemory = int64(r.Varint), true
		case 2<<3 | fields.Varint:
			size.VCores, hasVCores = int32(r.Varint), true
		case 3<<3 | fields.Bytes:
			plain = addsNothing(r.Bytes)
		}
	}
	return plain && len(r.Rest) == 0 && hasMemory && hasVCores
}

// addsNothing reports whether a ResourceAmount repeats memory or vcores, or is none of something else. Hadoop lists every type.
func addsNothing(message []byte) bool {
	var named, standard, some bool
	r := fields.Reader{Rest: message}
	for r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			named, standard = true, string(r.Bytes) == yarn.MemoryResource || string(r.Bytes) == yarn.VCoresResource
		case 2<<3 | fields.Varint:
			some = r.Varint != 0
		}
	}
	return len(r.Rest) == 0 && named && (standard || !some)
}
