package admission

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"shardwise/internal/config"
	"shardwise/internal/exception"
)

func enter(t *testing.T, g *Gate, limits *config.UserLimits, want exception.Code) {
	t.Helper()
	if err := g.Enter(t.Context(), "ann", limits); exception.CodeOf(err) != want {
		t.Fatalf("got %v, want code %d", err, want)
	}
}

func TestQueueIsBoundedAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, limits := new(Gate), &config.UserLimits{MaxConcurrent: 1, MaxQueued: 3, MaxQueueTime: time.Minute}
		enter(t, g, limits, 0)
		var order []int
		impatient, leave := context.WithCancel(t.Context())
		for i, ctx := range []context.Context{t.Context(), impatient, t.Context()} {
			go func() {
				if err := g.Enter(ctx, "ann", limits); !errors.Is(err, context.Canceled) {
					order = append(order, i)
					g.Leave("ann")
				}
			}()
			synctest.Wait()
		}
		enter(t, g, limits, exception.TooManyQueries)
		if err := g.Enter(t.Context(), "bob", limits); err != nil {
			t.Fatal(err)
		}
		leave()
		synctest.Wait()
		g.Leave("ann")
		if synctest.Wait(); !slices.Equal(order, []int{0, 2}) || g.Waiting() != 0 {
			t.Fatalf("order %v, %d waiting", order, g.Waiting())
		}
	})
}

func TestWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, limits := new(Gate), &config.UserLimits{MaxConcurrent: 1, MaxQueued: 1, MaxQueueTime: time.Minute}
		enter(t, g, limits, 0)
		enter(t, g, limits, exception.TooManyQueries)
		g.Leave("ann")
		enter(t, g, limits, 0)
	})
}

func TestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, limits := new(Gate), &config.UserLimits{MaxPerMinute: 2}
		enter(t, g, limits, 0)
		enter(t, g, limits, 0)
		enter(t, g, limits, exception.QuotaExceeded)
		time.Sleep(31 * time.Second)
		enter(t, g, limits, 0)
		enter(t, g, limits, exception.QuotaExceeded)
	})
}
