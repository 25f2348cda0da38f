package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// echoWindow is how long a further signal counts as the same request. The
// timeout command, for one, signals its child and then its whole group.
const echoWindow = time.Second

// signals makes SIGINT, SIGTERM or SIGHUP a request to stop. A later one ends the process.
type signals struct {
	// childHasTerminal leaves Ctrl-C to a child, which gets it from the terminal as we do.
	childHasTerminal atomic.Bool
}

// stopSignal is the cause of a context that a signal ended.
type stopSignal syscall.Signal

func (s stopSignal) Error() string { return syscall.Signal(s).String() }

// signalOf is the signal that ended ctx.
func signalOf(ctx context.Context) syscall.Signal {
	s, _ := errors.AsType[stopSignal](context.Cause(ctx))
	return syscall.Signal(s)
}

// watch returns a context that ends at the request.
func (s *signals) watch() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	arrivals := make(chan os.Signal, 3)
	signal.Notify(arrivals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(arrivals, syscall.SIGHUP)
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		var asked time.Time
		for arrival := range arrivals {
			switch number := arrival.(syscall.Signal); {
			case number == syscall.SIGINT && s.childHasTerminal.Load():
			case asked.IsZero():
				asked = time.Now()
				cancel(stopSignal(number))
			case time.Since(asked) > echoWindow:
				os.Exit(signalStatus(number))
			}
		}
	})
	return ctx, func() {
		signal.Stop(arrivals)
		close(arrivals)
		watcher.Wait()
		cancel(nil)
	}
}

// surviveClosedPipes makes a write to one fail, where it would end us before we have cleaned up.
func surviveClosedPipes() (stop func()) {
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, syscall.SIGPIPE)
	return func() { signal.Stop(ignored) }
}

// signalStatus is what a shell gives for a program that the signal ended.
func signalStatus(s syscall.Signal) int { return 128 + int(s) }
