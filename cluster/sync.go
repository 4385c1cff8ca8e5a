package cluster

import (
	"context"
	"sync"
	"time"
)

// each runs a function on all items at once, and waits.
func each[T any](items []T, do func(int, T)) {
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { do(i, item) })
	}
	running.Wait()
}

// signal wakes one worker. Raising it again before the worker wakes adds nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// gate is a lock that a caller can stop waiting for.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

// batcher serves all waiting callers with one run. Unlike with singleflight, a caller
// never joins a run that has begun, so what it gets is no older than its call.
type batcher[K comparable, V any] struct {
	run func(keys map[K]bool) (V, error)
	// lingers gives a run's callers a moment to come again before the next one. Without it,
	// callers in a loop settle into two groups that take turns, and cost twice as many runs.
	lingers bool

	mu      sync.Mutex
	next    *batch[K, V]
	running bool
	// returned is raised once the awaited callers have all come.
	awaited  int
	returned signal
}

type batch[K comparable, V any] struct {
	keys    map[K]bool
	callers int
	done    chan struct{}
	value   V
	err     error
}

// A batcher lingers for a quarter of its last run's time, and at most for longestLinger.
const longestLinger = 5 * time.Millisecond

func (b *batcher[K, V]) do(ctx context.Context, keys ...K) (V, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[K, V]{keys: map[K]bool{}, done: make(chan struct{})}
	}
	mine := b.next
	for _, key := range keys {
		mine.keys[key] = true
	}
	mine.callers++
	if b.awaited--; b.awaited == 0 {
		b.returned.raise()
	}
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mu.Unlock()
	select {
	case <-mine.done:
		return mine.value, mine.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (b *batcher[K, V]) drain() {
	for {
		b.mu.Lock()
		current := b.next
		b.next, b.running = nil, current != nil
		b.mu.Unlock()
		if current == nil {
			return
		}
		start := time.Now()
		current.value, current.err = b.run(current.keys)
		returned := newSignal()
		b.mu.Lock()
		b.awaited, b.returned = current.callers, returned
		b.mu.Unlock()
		close(current.done)
		if b.lingers {
			select {
			case <-returned:
			case <-time.After(min(time.Since(start)/4, longestLinger)):
			}
		}
	}
}
