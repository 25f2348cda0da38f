package pb

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/fields"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Each WriteX adds a field with the same bytes as generated code makes of FromX, and allocates nothing.

func WriteAttemptID(w fields.Writer, number protowire.Number, id yarn.AttemptID) fields.Writer {
	w, attempt := w.Begin(number)
	w, application := w.Begin(1)
	w = w.Int(1, int64(id.Application.Sequence)).Int(2, id.Application.ClusterTimestamp).End(application)
	return w.Int(2, int64(id.Number)).End(attempt)
}

func WriteContainerID(w fields.Writer, number protowire.Number, id yarn.ContainerID) fields.Writer {
	w, start := w.Begin(number)
	return WriteAttemptID(w, 2, id.Attempt).Int(3, containerNumber(id)).End(start)
}

func WriteNodeID(w fields.Writer, number protowire.Number, id yarn.NodeID) fields.Writer {
	w, start := w.Begin(number)
	return w.String(1, id.Host).Int(2, int64(id.Port)).End(start)
}

func WritePriority(w fields.Writer, number protowire.Number, priority int32) fields.Writer {
	w, start := w.Begin(number)
	return w.Int(1, int64(priority)).End(start)
}

func WriteResources(w fields.Writer, number protowire.Number, r yarn.Resources) fields.Writer {
	if r.Custom != "" {
		return w.Generated(number, FromResources(r))
	}
	w, start := w.Begin(number)
	return w.Int(1, r.MemoryMiB).Int(2, int64(r.VCores)).End(start)
}

func writeToken(w fields.Writer, number protowire.Number, t yarn.Token) fields.Writer {
	if t.IsZero() {
		return w
	}
	w, start := w.Begin(number)
	return w.Bytes(1, t.Identifier).Bytes(2, t.Password).String(3, t.Kind).String(4, t.Service).End(start)
}

func writeState(w fields.Writer, number protowire.Number, state yarn.ContainerState) fields.Writer {
	if value, known := containerStates.wire[state]; known {
		return w.Int(number, int64(value))
	}
	return w
}

func writeNodeToken(w fields.Writer, number protowire.Number, node yarn.NodeID, t yarn.Token) fields.Writer {
	w, start := w.Begin(number)
	return writeToken(WriteNodeID(w, 1, node), 2, t).End(start)
}

func writeContainer(w fields.Writer, number protowire.Number, c yarn.Container) fields.Writer {
	w, start := w.Begin(number)
	w = WriteContainerID(w, 1, c.ID)
	w = WriteNodeID(w, 2, c.Node).String(3, c.NodeHTTPAddress)
	w = WriteResources(w, 4, c.Size)
	w = WritePriority(w, 5, c.Priority)
	return writeToken(w, 6, c.Token).Int(8, c.RequestID).Int(9, int64(c.Version)).End(start)
}

func writeContainerStatus(w fields.Writer, number protowire.Number, s yarn.ContainerStatus) fields.Writer {
	w, start := w.Begin(number)
	w = WriteContainerID(w, 1, s.ID)
	w = writeState(w, 2, s.State).String(3, s.Diagnostics).Int(4, int64(s.ExitStatus))
	return WriteResources(w, 5, s.Size).End(start)
}

// AppendContainerReport writes the whole message, and not a field that holds it.
func AppendContainerReport(w fields.Writer, r yarn.ContainerReport) fields.Writer {
	w = WriteContainerID(w, 1, r.ID)
	w = WriteResources(w, 2, r.Size)
	w = WriteNodeID(w, 3, r.Node)
	w = WritePriority(w, 4, r.Priority)
	w = w.Int(5, *Millis(r.Created)).Int(6, *Millis(r.Finished)).String(7, r.Diagnostics).String(8, r.LogURL).Int(9, int64(r.ExitStatus))
	w, address := writeState(w, 10, r.State).Begin(11)
	w = append(append(w, "http://"...), r.NodeHTTPAddress...).End(address)
	w = w.Int(12, int64(ExecutionType_EXECUTION_TYPE_GUARANTEED))
	if r.Evidence != nil {
		w = w.Generated(1000, FromEvidence(r.Evidence))
	}
	return WriteResources(w, 1001, r.Asked)
}
