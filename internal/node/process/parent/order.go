package parent

import (
	"strconv"
	"syscall"
)

// An Order tells a parent what to run. It never outlives one binary, so its
// encoding is free to change.
type Order struct {
	Dir             string
	Argv            []string // Argv[0] is the program's path
	Env             []string
	User            *syscall.Credential // nil keeps the parent's own
	KillDelayMillis int                 // between SIGTERM and SIGKILL
	Cgroup          string              // the directory of the one to run in, if any
}

// Encode writes the order as lists of strings, each list and string behind its
// length, so that an order cut short anywhere does not decode.
func (o Order) Encode() []byte {
	var ids []string
	if o.User != nil {
		for _, id := range append([]uint32{o.User.Uid, o.User.Gid}, o.User.Groups...) {
			ids = append(ids, strconv.FormatUint(uint64(id), 10))
		}
	}
	var b []byte
	length := func(n int) { b = append(strconv.AppendInt(b, int64(n), 10), ':') }
	for _, list := range [][]string{{o.Dir, strconv.Itoa(o.KillDelayMillis), o.Cgroup}, o.Argv, o.Env, ids} {
		length(len(list))
		for _, s := range list {
			length(len(s))
			b = append(b, s...)
		}
	}
	return b
}

func decodeOrder(b []byte) (Order, bool) {
	whole := true
	length := func() int {
		digits, rest, found := cut(b, ':')
		n, err := strconv.Atoi(string(digits))
		if !found || err != nil || n < 0 || n > len(rest) {
			whole = false
			return 0
		}
		b = rest
		return n
	}
	list := func() (items []string) {
		for range length() {
			n := length()
			items, b = append(items, string(b[:n])), b[n:]
		}
		return items
	}
	head, argv, env, idTexts := list(), list(), list(), list()
	if !whole || len(head) != 3 || len(argv) == 0 || len(idTexts) == 1 {
		return Order{}, false
	}
	delay, err := strconv.Atoi(head[1])
	whole = err == nil
	order := Order{Dir: head[0], Argv: argv, Env: env, KillDelayMillis: delay, Cgroup: head[2]}
	var ids []uint32
	for _, text := range idTexts {
		id, err := strconv.ParseUint(text, 10, 32)
		ids, whole = append(ids, uint32(id)), whole && err == nil
	}
	if ids != nil {
		order.User = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	}
	return order, whole
}

// cut is bytes.Cut, whose package would bring in the Unicode tables.
func cut(b []byte, separator byte) (before, after []byte, found bool) {
	for i, c := range b {
		if c == separator {
			return b[:i], b[i+1:], true
		}
	}
	return b, nil, false
}

// readAll returns what fd yields before its end or its first error.
func readAll(fd int) (all []byte) {
	var buf [1024]byte
	for {
		n, err := syscall.Read(fd, buf[:])
		if err == syscall.EINTR {
			continue
		}
		if n <= 0 {
			return all
		}
		all = append(all, buf[:n]...)
	}
}
