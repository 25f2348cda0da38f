package pb

import (
	"errors"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Heartbeat is a HeartbeatRequest that was read directly. Every node lists all that it runs
// every second, so heartbeats are most of what a ResourceManager ever reads.
type Heartbeat struct {
	Node       yarn.NodeID
	ResponseID int32
	// Statuses has every container's, with the plain ones first.
	Statuses []yarn.ContainerStatus
	// Unhealthy is false if the node says nothing.
	Unhealthy           bool
	HealthReport        string
	HealthChecked       int64
	Containers, Machine Use
	ContainerKey, NMKey KnownKey
	// Rest has the other fields, and the statuses that say more than Statuses can. It may be nil.
	Rest *HeartbeatRequest

	healthy, hasHealth bool
	rest               fields.Writer
}

// Use is a Utilization.
type Use struct {
	MemoryMiB, VirtualMiB int32
	Cores                 float32
}

// A KnownKey is the id of a MasterKey, if there was one.
type KnownKey struct {
	ID    int32
	Known bool
}

var errMalformed = errors.New("cannot parse invalid wire-format data")

// Read uses the memory of the last one again.
func (h *Heartbeat) Read(request []byte) error {
	*h = Heartbeat{Statuses: h.Statuses[:0], rest: h.rest[:0]}
	r, sound := fields.Reader{Rest: request}, true
	for from := r.Rest; sound && r.Next(); from = r.Rest {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			sound = h.readNodeStatus(r.Bytes)
		case 2<<3 | fields.Bytes:
			sound = h.ContainerKey.read(r.Bytes)
		case 3<<3 | fields.Bytes:
			sound = h.NMKey.read(r.Bytes)
		default:
			h.rest = append(h.rest, from[:len(from)-len(r.Rest)]...)
		}
	}
	if !sound || len(r.Rest) > 0 {
		return errMalformed
	}
	if h.Unhealthy = h.hasHealth && !h.healthy; len(h.rest) == 0 {
		return nil
	}
	h.Rest = &HeartbeatRequest{}
	if err := proto.Unmarshal(h.rest, h.Rest); err != nil {
		return err
	}
	for _, status := range h.Rest.GetNodeStatus().GetContainersStatuses() {
		h.Statuses = append(h.Statuses, status.Yarn())
	}
	return nil
}

func (h *Heartbeat) readNodeStatus(message []byte) bool {
	r, sound := fields.Reader{Rest: message}, true
	for from := r.Rest; sound && r.Next(); from = r.Rest {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			sound = readNodeID(r.Bytes, &h.Node)
		case 2<<3 | fields.Varint:
			h.ResponseID = int32(r.Varint)
		case 4<<3 | fields.Bytes:
			sound = h.readHealth(r.Bytes)
		case 6<<3 | fields.Bytes:
			sound = h.Containers.read(r.Bytes)
		case 7<<3 | fields.Bytes:
			sound = h.Machine.read(r.Bytes)
		default:
			var status yarn.ContainerStatus
			if r.Tag == 3<<3|fields.Bytes && readPlainStatus(r.Bytes, &status) {
				h.Statuses = append(h.Statuses, status)
			} else { // protobuf merges the pieces of a message that is given many times
				h.rest = h.rest.Bytes(1, from[:len(from)-len(r.Rest)])
			}
		}
	}
	return sound && len(r.Rest) == 0
}

func readNodeID(message []byte, id *yarn.NodeID) bool {
	r := fields.Reader{Rest: message}
	for r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Bytes:
			id.Host = string(r.Bytes)
		case 2<<3 | fields.Varint:
			id.Port = int32(r.Varint)
		}
	}
	return len(r.Rest) == 0
}

func (h *Heartbeat) readHealth(message []byte) bool {
	r := fields.Reader{Rest: message}
	for h.hasHealth = true; r.Next(); {
		switch r.Tag {
		case 1<<3 | fields.Varint:
			h.healthy = r.Varint != 0
		case 2<<3 | fields.Bytes:
			h.HealthReport = string(r.Bytes)
		case 3<<3 | fields.Varint:
			h.HealthChecked = int64(r.Varint)
		}
	}
	return len(r.Rest) == 0
}

func (u *Use) read(message []byte) bool {
	r := fields.Reader{Rest: message}
	for r.Next() {
		switch r.Tag {
		case 1<<3 | fields.Varint:
			u.MemoryMiB = int32(r.Varint)
		case 2<<3 | fields.Varint:
			u.VirtualMiB = int32(r.Varint)
		case 3<<3 | fields.Fixed32:
			u.Cores = math.Float32frombits(r.Fixed32)
		}
	}
	return len(r.Rest) == 0
}

func (k *KnownKey) read(message []byte) bool {
	r := fields.Reader{Rest: message}
	for k.Known = true; r.Next(); {
		if r.Tag == 1<<3|fields.Varint {
			k.ID = int32(r.Varint)
		}
	}
	return len(r.Rest) == 0
}
