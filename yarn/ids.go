package yarn

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ApplicationID names an application, as in application_1700000000000_0001.
type ApplicationID struct {
	// ClusterTimestamp is when the issuing ResourceManager started, in Unix milliseconds.
	ClusterTimestamp int64
	Sequence         int32
}

// AttemptID names one run of an application's ApplicationMaster, as in
// appattempt_1700000000000_0001_000002.
type AttemptID struct {
	Application ApplicationID
	// Number counts from 1.
	Number int32
}

// ContainerID names a container, as in container_e03_1700000000000_0001_02_000017.
type ContainerID struct {
	Attempt AttemptID
	// Epoch counts the ResourceManager's restarts, and keeps ids unique across them.
	Epoch int32
	// Sequence counts from 1 within an attempt and epoch, and stays below 1<<40.
	Sequence int64
}

// NodeID names a node by the address on which it starts containers.
type NodeID struct {
	Host string
	Port int32
}

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.ClusterTimestamp, id.Sequence)
}

func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%d_%04d_%06d", id.Application.ClusterTimestamp, id.Application.Sequence, id.Number)
}

func (id ContainerID) String() string {
	app := id.Attempt.Application
	if id.Epoch > 0 {
		return fmt.Sprintf("container_e%02d_%d_%04d_%02d_%06d", id.Epoch, app.ClusterTimestamp, app.Sequence, id.Attempt.Number, id.Sequence)
	}
	return fmt.Sprintf("container_%d_%04d_%02d_%06d", app.ClusterTimestamp, app.Sequence, id.Attempt.Number, id.Sequence)
}

// String joins host and port as Hadoop does, with no brackets round an IPv6
// literal: container tokens are compared against this text. Dial Address.
func (id NodeID) String() string { return id.Host + ":" + strconv.Itoa(int(id.Port)) }

// Address is the node's address in the form that net.Dial takes.
func (id NodeID) Address() string { return net.JoinHostPort(id.Host, strconv.Itoa(int(id.Port))) }

// Compare orders applications by age, oldest first.
func (id ApplicationID) Compare(other ApplicationID) int {
	return cmp.Or(cmp.Compare(id.ClusterTimestamp, other.ClusterTimestamp), cmp.Compare(id.Sequence, other.Sequence))
}

// Compare orders attempts by application, then by number.
func (id AttemptID) Compare(other AttemptID) int {
	return cmp.Or(id.Application.Compare(other.Application), cmp.Compare(id.Number, other.Number))
}

// Compare orders containers by attempt, then as they were granted.
func (id ContainerID) Compare(other ContainerID) int {
	return cmp.Or(id.Attempt.Compare(other.Attempt), cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Sequence, other.Sequence))
}

// Compare orders nodes by host, then by port.
func (id NodeID) Compare(other NodeID) int {
	return cmp.Or(cmp.Compare(id.Host, other.Host), cmp.Compare(id.Port, other.Port))
}

// ParseApplicationID is the inverse of ApplicationID.String.
func ParseApplicationID(text string) (ApplicationID, error) {
	n, ok := numbersAfter("application_", text, 63, 31)
	if !ok {
		return ApplicationID{}, fmt.Errorf("%q is not an application id such as application_1700000000000_0001", text)
	}
	return ApplicationID{n[0], int32(n[1])}, nil
}

// ParseAttemptID is the inverse of AttemptID.String.
func ParseAttemptID(text string) (AttemptID, error) {
	n, ok := numbersAfter("appattempt_", text, 63, 31, 31)
	if !ok {
		return AttemptID{}, fmt.Errorf("%q is not an attempt id such as appattempt_1700000000000_0001_000001", text)
	}
	return AttemptID{ApplicationID{n[0], int32(n[1])}, int32(n[2])}, nil
}

// ParseContainerID is the inverse of ContainerID.String.
func ParseContainerID(text string) (ContainerID, error) {
	n, ok := numbersAfter("container_e", text, 23, 63, 31, 31, 40)
	if !ok {
		n, ok = numbersAfter("container_", text, 63, 31, 31, 40)
		n = append([]int64{0}, n...)
	}
	if !ok {
		return ContainerID{}, fmt.Errorf("%q is not a container id such as container_1700000000000_0001_01_000001", text)
	}
	return ContainerID{AttemptID{ApplicationID{n[1], int32(n[2])}, int32(n[3])}, int32(n[0]), n[4]}, nil
}

// ParseNodeID is the inverse of NodeID.String.
func ParseNodeID(text string) (NodeID, error) {
	if colon := strings.LastIndexByte(text, ':'); colon > 0 {
		if port, err := strconv.ParseUint(text[colon+1:], 10, 16); err == nil {
			return NodeID{text[:colon], int32(port)}, nil
		}
	}
	return NodeID{}, fmt.Errorf("%q is not a node id such as host:8041", text)
}

// numbersAfter reads the underscore-separated numbers that follow prefix, one per width in bits.
func numbersAfter(prefix, text string, widths ...int) ([]int64, bool) {
	rest, ok := strings.CutPrefix(text, prefix)
	parts := strings.SplitN(rest, "_", len(widths))
	if !ok || len(parts) != len(widths) {
		return nil, false
	}
	numbers := make([]int64, len(parts))
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, widths[i])
		if err != nil {
			return nil, false
		}
		numbers[i] = int64(n)
	}
	return numbers, true
}

// MarshalText makes the id a string in JSON and in structured logs.
func (id ApplicationID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText makes the id a string in JSON and in structured logs.
func (id AttemptID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText makes the id a string in JSON and in structured logs.
func (id ContainerID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// MarshalText makes the id a string in JSON and in structured logs.
func (id NodeID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (id *ApplicationID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseApplicationID(string(text))
	return err
}

// UnmarshalText is the inverse of MarshalText.
func (id *AttemptID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseAttemptID(string(text))
	return err
}

// UnmarshalText is the inverse of MarshalText.
func (id *ContainerID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseContainerID(string(text))
	return err
}

// UnmarshalText is the inverse of MarshalText.
func (id *NodeID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseNodeID(string(text))
	return err
}
