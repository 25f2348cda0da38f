// Package parent is the small process that stands between the node and a
// container. It starts the container's command, outlives the node, ends every
// descendant when the command ends or the node says so, and writes down how the
// command ended. Package process is the node's side of this conversation.
//
// The parent is the node's own binary, taken over by this package's init. Go
// initializes a package as soon as its imports are ready, so importing little
// beyond syscall keeps the rest of the binary from ever being paged in. Every
// running container pays for an import added here.
//
// A newer node adopts the parents of an older one, so the control bytes and the
// outcome line may be added to but never changed.
package parent

import (
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// The binary becomes a parent when RoleVariable is set to Name.
const (
	RoleVariable = "BOBBIN_INTERNAL_ROLE"
	Name         = "container-parent"
)

// The descriptors that a parent is started with. Its [Order] comes on standard input.
const (
	ControlFD = 3 // a FIFO that carries one-byte commands
	OutcomeFD = 4 // a file to which the parent appends one line as it exits
)

// Stop is the control byte that ends the container. So does the FIFO's last writer closing it.
const Stop = 's'

// The outcome line is one of these words, a number, and "true" if a [Stop]
// arrived while the command was still running or else "false".
const (
	Exited    = "exited"    // with this code
	Signalled = "signalled" // by this signal
	Failed    = "failed"    // to start, with this errno
	Abandoned = "abandoned" // the node died before it had sent the whole order
)

const (
	prSetChildSubreaper = 36

	killEveryMillis = 20
	// A process stuck in the kernel, or beyond our privileges, is given up
	// after about a minute, so that the container does end.
	killRounds = 3000
)

func init() {
	if role, _ := syscall.Getenv(RoleVariable); role != Name {
		return
	}
	syscall.CloseOnExec(ControlFD)
	syscall.CloseOnExec(OutcomeFD)
	order, ok := decodeOrder(readAll(syscall.Stdin))
	if !ok {
		exit(Abandoned, 0, false)
	}
	pid, err := launch(order)
	if err != nil {
		errno, _ := err.(syscall.Errno) //nolint:errorlint // syscall wraps nothing
		exit(Failed, int(errno), false)
	}
	supervise(pid, order.KillDelayMillis)
}

func launch(o Order) (pid int, err error) {
	// Orphans now come to us instead of init, so no descendant can get away,
	// and having no children means that the whole tree is gone.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		return 0, errno
	}
	const devNull = 1 // our own standard output
	return syscall.ForkExec(o.Argv[0], o.Argv, &syscall.ProcAttr{
		Dir:   o.Dir,
		Env:   o.Env,
		Files: []uintptr{devNull, devNull, devNull},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Credential: o.User},
	})
}

// supervise reaps children until none is left, then exits with the outcome of
// the command. Its goroutines end with the process.
func supervise(command int, killDelayMillis int) {
	var (
		stopAsked atomic.Bool
		ending    sync.Once
		report    atomic.Pointer[func()] // set once the command has ended
	)
	finish := func() {
		if report := report.Load(); report != nil {
			(*report)()
		}
		syscall.Exit(1)
	}
	endTree := func() {
		signalDescendants(syscall.SIGTERM)
		sleep(killDelayMillis)
		for range killRounds {
			signalDescendants(syscall.SIGKILL)
			sleep(killEveryMillis)
		}
		finish()
	}
	go func() {
		if awaitStop() {
			stopAsked.Store(true)
			ending.Do(endTree)
		}
	}()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err == syscall.EINTR:
		case err != nil:
			finish()
		case pid == command:
			word, number, stopped := Exited, status.ExitStatus(), stopAsked.Load()
			if status.Signaled() {
				word, number = Signalled, int(status.Signal())
			}
			report.Store(new(func() { exit(word, number, stopped) }))
			go ending.Do(endTree)
		}
	}
}

func awaitStop() bool {
	var command [1]byte
	for {
		n, err := syscall.Read(ControlFD, command[:])
		switch {
		case err == syscall.EINTR:
		case err != nil:
			return false
		case n == 0, command[0] == Stop:
			return true
		}
	}
}

var exiting sync.Mutex

func exit(word string, number int, stopped bool) {
	exiting.Lock()
	line := word + " " + strconv.Itoa(number) + " " + strconv.FormatBool(stopped) + "\n"
	_, _ = syscall.Write(OutcomeFD, []byte(line)) // without the line, the node reports the container as lost
	syscall.Exit(0)
}

func sleep(millis int) {
	left := syscall.NsecToTimespec(int64(millis) * 1e6)
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		continue
	}
}
