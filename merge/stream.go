// Package merge turns the end of a plan into the client's one result, for either
// protocol. It relays the last stage, or joins or merges the shards' own rows.
package merge

import (
	"context"
	"errors"
	"math"
	"sync"

	"shardwise/internal/exception"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// restarts is how often a stream begins again after losing a node before the client got anything.
const restarts = 3

var (
	errStopped = errors.New("no more rows are wanted")
	// errEnd is not io.EOF, which a broken connection could pass for.
	errEnd = errors.New("the result is whole")
)

// scatter is a stream's stage running on all of its shards. Each hands its items
// over one at a time, so a slow client slows the nodes and nothing piles up.
type scatter[T any] struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	// lanes has one channel that all shards share, or one for each.
	lanes []chan item[T]
	open  int
}

// item is a piece of the output of the shard at a position, or else its end.
type item[T any] struct {
	position int
	value    T
	end      bool
}

// shardReader is one try at a shard's output, which it gives to emit.
type shardReader[T any] func(ctx context.Context, t *shardexec.Task, position int, emit func(T) error) error

func startScatter[T any](run *shardexec.Run, streamed *stage.Stage, ownLanes bool, read shardReader[T]) *scatter[T] {
	shards := shardexec.Shards(streamed)
	s := &scatter[T]{open: len(shards)}
	s.ctx, s.stop = context.WithCancelCause(run.Context())
	for position := range shards {
		if ownLanes || position == 0 {
			s.lanes = append(s.lanes, make(chan item[T]))
		}
	}
	for position, shard := range shards {
		lane := s.lanes[position%len(s.lanes)]
		s.running.Go(func() {
			err := run.Attempt(s.ctx, streamed, shard, func(ctx context.Context, t *shardexec.Task) error {
				confirmed := false
				return read(ctx, t, position, func(value T) error {
					if !confirmed {
						if err := run.Confirmed(ctx); err != nil {
							return err
						}
						confirmed = true
						t.Commit()
					}
					return s.put(lane, item[T]{position: position, value: value})
				})
			})
			if err == nil {
				err = run.Confirmed(s.ctx)
			}
			if err == nil {
				err = s.put(lane, item[T]{position: position, end: true})
			}
			if err != nil {
				s.stop(err)
			}
		})
	}
	return s
}

func (s *scatter[T]) put(lane chan<- item[T], it item[T]) error {
	select {
	case lane <- it:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// next waits for an item from one lane, or for any shard's failure.
func (s *scatter[T]) next(lane int) (item[T], error) {
	select {
	case it := <-s.lanes[lane]:
		if it.end {
			s.open--
		}
		return it, nil
	case <-s.ctx.Done():
		return item[T]{}, context.Cause(s.ctx)
	}
}

// stopper is a scatter of any kind.
type stopper interface {
	halt()
	shouldRestart(err error, tries int) bool
}

func (s *scatter[T]) halt() { s.stop(errStopped) }

// shouldRestart stops the shards after a failure, and reports whether to start them all again.
func (s *scatter[T]) shouldRestart(err error, tries int) bool {
	s.halt()
	if !shardexec.Lost(err) || tries >= restarts {
		return false
	}
	s.running.Wait()
	return true
}

// tooLate keeps an error that follows part of a result from asking for another plan.
func tooLate(err error) error {
	if unproved, ok := errors.AsType[*shardexec.UnprovedError](err); ok {
		return exception.New(exception.Aborted, "After a move to another replica, "+unproved.Error())
	}
	return err
}

// window applies an offset and a limit to consecutive runs of rows.
type window struct {
	skip, keep uint64
}

func windowOf(stream *stage.Stream) window {
	if stream.HasLimit {
		return window{stream.Offset, stream.Limit}
	}
	return window{stream.Offset, math.MaxUint64}
}

// take says which of the next so many rows are kept.
func (w *window) take(rows int) (start, end int) {
	skipped := min(w.skip, uint64(rows))
	kept := min(w.keep, uint64(rows)-skipped)
	w.skip -= skipped
	w.keep -= kept
	return int(skipped), int(skipped + kept)
}

func (w *window) full() bool { return w.keep == 0 }
