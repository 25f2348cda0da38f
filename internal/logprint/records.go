package logprint

import (
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// maxRecordBytes is where a long line is divided.
const maxRecordBytes = 64 << 10

// A record is a line of a log in JSON.
type record struct {
	Container yarn.ContainerID `json:"container"`
	Node      yarn.NodeID      `json:"node"`
	File      string           `json:"file"`
	Offset    int64            `json:"offset"`
	// Text has no newline. If it cannot be exact, as it is not UTF-8, Bytes is.
	Text  string `json:"text"`
	Bytes []byte `json:"base64,omitempty"`
	// Partial means that no newline followed.
	Partial bool `json:"partial,omitempty"`
}

// A recorder turns a log's bytes into records. Its Offset is that of the first byte that is in none yet.
type recorder struct {
	record
	to      *json.Encoder
	pending []byte
}

func newRecorder(w io.Writer, c Container, file string, offset int64) *recorder {
	r := &recorder{record: record{Container: c.ID, Node: c.Node, File: file, Offset: offset}, to: json.NewEncoder(w)}
	r.to.SetEscapeHTML(false)
	return r
}

func (r *recorder) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		r.pending = append(r.pending, line...)
		for len(r.pending) > maxRecordBytes {
			n := maxRecordBytes
			for n > maxRecordBytes-utf8.UTFMax && !utf8.RuneStart(r.pending[n]) {
				n--
			}
			if err := r.emit(n); err != nil {
				return 0, err
			}
		}
		if line[len(line)-1] == '\n' {
			if err := r.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (r *recorder) flush() error {
	if len(r.pending) == 0 {
		return nil
	}
	return r.emit(len(r.pending))
}

func (r *recorder) emit(n int) error {
	text, whole := bytes.CutSuffix(r.pending[:n], []byte("\n"))
	r.Text, r.Bytes, r.Partial = string(text), nil, !whole
	if !utf8.Valid(text) {
		r.Bytes = text
	}
	err := r.to.Encode(r.record)
	r.Offset += int64(n)
	r.pending = append(r.pending[:0], r.pending[n:]...)
	return err
}
