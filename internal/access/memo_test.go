package access

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/turns"
)

func TestADirectoryThatHangsHoldsUpOnlyNewNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var serial atomic.Int32
		var hung atomic.Bool
		m := newMemo("a number", func(ctx context.Context, _ string) ([]int32, error) {
			if hung.Load() {
				<-ctx.Done()
				return nil, context.Cause(ctx)
			}
			return []int32{serial.Add(1)}, nil
		}, slog.New(slog.DiscardHandler))
		want := func(number int32) {
			t.Helper()
			began := time.Now()
			if got, err := m.find(t.Context(), "old", addressLifetimes); err != nil || got[0] != number || time.Since(began) > 0 {
				t.Errorf("got %v and %v after %v, want %d at once", got, err, time.Since(began), number)
			}
			synctest.Wait()
		}
		want(1)
		hung.Store(true)
		time.Sleep(time.Hour)
		want(1)
		if _, err := m.find(t.Context(), "new", addressLifetimes); !errors.Is(err, turns.ErrNoAnswer) {
			t.Errorf("a new name gave %v", err)
		}
		time.Sleep(time.Minute)
		hung.Store(false)
		want(1)
		want(2)
	})
}
