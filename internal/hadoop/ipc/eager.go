package ipc

import (
	"net"
	"syscall"
)

// An eagerWriter tries a write that cannot block. That needs no deadline, whose timer costs as much as the write.
type eagerWriter struct {
	raw    syscall.RawConn // nil unless it is attached to a socket
	write  func(fd uintptr)
	unsent []byte
}

func (w *eagerWriter) attach(conn net.Conn) {
	if socket, ok := conn.(syscall.Conn); ok {
		w.raw, _ = socket.SyscallConn() // nil if it is closed
	}
	w.write = func(fd uintptr) {
		if n, err := syscall.Write(int(fd), w.unsent); err == nil {
			w.unsent = w.unsent[n:]
		}
	}
}

// try returns what the kernel had no room for. An error is left for the write of that to meet.
func (w *eagerWriter) try(p []byte) (unsent []byte) {
	if w.raw == nil {
		return p
	}
	w.unsent = p
	_ = w.raw.Control(w.write)
	unsent, w.unsent = w.unsent, nil
	return unsent
}
