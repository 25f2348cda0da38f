package ipc

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestABriefCallHoldsUpOnlyItsOwnConnection(t *testing.T) {
	s := newTestServer(ServerConfig{})
	s.HandleBrief(testProtocol, "briefEcho", s.handlers[testProtocol]["echo"].handler)
	s.HandleBrief(testProtocol, "briefHold", s.handlers[testProtocol]["hold"].handler)
	s.HandleBrief(testProtocol, "briefPanic", func(context.Context, Caller, []byte) (proto.Message, error) { panic("on purpose") })
	s.serve(t, listen(t))

	const crowd = 2 * spareStacks
	var waiting []<-chan error
	for range crowd {
		waiting = append(waiting, askLater(t.Context(), s.client(t), "briefHold", "text"))
	}
	eventually(t, "every call is in its handler", func() bool { return s.held.Load() == crowd })

	client := s.client(t)
	_, err := ask(t.Context(), client, "briefPanic", "")
	wantException(t, err, YarnException, "failed inside Bobbin")
	// The longest does not fit in the socket's buffer, so only its start is written eagerly.
	for _, size := range []int{0, blockSize, 8 << 20} {
		text := strings.Repeat("abcdefg", size/7)
		if got, err := ask(t.Context(), client, "briefEcho", text); err != nil || got != text {
			t.Fatalf("an echo of %d bytes gave %d and %v", len(text), len(got), err)
		}
	}

	close(s.letGo)
	for _, outcome := range waiting {
		if err := <-outcome; err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "only the spare stacks are kept", func() bool {
		s.stacks.mu.Lock()
		defer s.stacks.mu.Unlock()
		return len(s.stacks.spare) == spareStacks
	})
}
