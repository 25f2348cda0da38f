package spark

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/crypt"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
)

var (
	errGone = errors.New("the peer has left")
	errIdle = errors.New("the peer was silent for too long")
	errTLS  = errors.New("the peer speaks TLS, which this service does not: its spark.ssl.rpc.enabled must be false")
	// errScheme is the likely cause of nonsense after a key exchange.
	errScheme = errors.New("what the peer sent cannot be decrypted: its spark.network.crypto.cipher and spark.network.crypto.authEngineVersion must be the node's")
)

// isFarewell reports whether a connection has ended in one of the ordinary ways.
func isFarewell(err error) bool {
	return errors.Is(err, errIdle) || errors.Is(err, errGone) || shuffle.Closed(err)
}

// A link carries frames, in the clear until it is given a cipher.
type link struct {
	tcp       *net.TCPConn
	conn      *shuffle.Conn
	in        io.Reader
	encrypted io.Writer // nil while in the clear
	length    [wire.LengthSize]byte
}

func newLink(tcp *net.TCPConn) link {
	conn := shuffle.NewConn(tcp)
	return link{tcp: tcp, conn: conn, in: bufio.NewReader(conn)}
}

func (l *link) encrypt(cipher crypt.Cipher) {
	l.in, l.encrypted = cipher.Reader(l.in), cipher.Writer(l.conn)
}

// awaitFrame returns the size of what follows the next frame's length.
func (l *link) awaitFrame(deadline time.Time, most int64) (int64, error) {
	l.conn.ReadBy = deadline
	length := l.length[:]
	_, err := io.ReadFull(l.in, length)
	size := binary.BigEndian.Uint64(length) - wire.LengthSize
	switch {
	case errors.Is(err, io.EOF):
		return 0, errGone
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, errIdle
	case errors.Is(err, crypt.ErrDamaged), l.encrypted != nil && err == nil && length[0]|length[1]|length[2] != 0:
		return 0, errScheme
	case err != nil:
		return 0, err
	case length[0] == 0x16 && length[1] == 3: // a ClientHello
		return 0, errTLS
	case size > uint64(most):
		return 0, fmt.Errorf("a frame claims %d bytes, and the limit is %d", int64(size), most)
	}
	return int64(size), nil
}

// skip passes over bytes that follow a frame.
func (l *link) skip(size int64) error {
	l.conn.ReadBy = time.Now().Add(shuffle.Stall)
	_, err := io.CopyN(io.Discard, l.in, size)
	return err
}

func (l *link) readFrame(size int64) ([]byte, error) {
	l.conn.ReadBy = time.Now().Add(shuffle.Stall)
	frame := make([]byte, size)
	if _, err := io.ReadFull(l.in, frame); err != nil {
		return nil, fmt.Errorf("reading a frame of %d bytes: %w", size, err)
	}
	return frame, nil
}

// A reply is some bytes, and then perhaps a part of a file.
type reply struct {
	head []byte
	body segment
	// cipher, if there is one, is for everything after this reply.
	cipher crypt.Cipher
}

// send releases the reply's file.
func (l *link) send(r reply) (err error) {
	defer r.body.release()
	switch {
	case l.encrypted != nil:
		return l.sendEncrypted(r)
	case r.body.length == 0:
		_, err = l.conn.Write(r.head)
	default:
		err = l.conn.Send(r.head, r.body.file, r.body.offset, r.body.length)
	}
	if r.cipher != nil {
		l.encrypt(r.cipher)
	}
	return err
}

var pieces = sync.Pool{New: func() any { return new([crypt.Piece]byte) }}

func (l *link) sendEncrypted(r reply) error {
	buffer := pieces.Get().(*[crypt.Piece]byte)
	defer pieces.Put(buffer)
	plaintext := io.MultiReader(bytes.NewReader(r.head), r.body.reader())
	for left := int64(len(r.head)) + r.body.length; left > 0; left -= crypt.Piece {
		piece := buffer[:min(left, crypt.Piece)]
		if _, err := io.ReadFull(plaintext, piece); err != nil {
			return fmt.Errorf("sending %s: %w", r.body.file.Name(), err)
		}
		if _, err := l.encrypted.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
