package shardexec

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/stage"
)

// A result that is only the shards' rows gains nothing by sitting in memory.
const streamMemory = 16 << 20

// Run is one execution of a plan. It runs the inner stages itself, and lends
// package merge the means to run the one whose output the client gets.
type Run struct {
	*Request
	executor *Executor
	ctx      context.Context
	fail     context.CancelCauseFunc
	deadline *time.Timer
	started  time.Time
	budget   budget
	proofs   proofs
	stages   []stageRun
	launch   sync.Once
	// session is held while the client's session is in use.
	session sync.Mutex

	mu       sync.Mutex
	progress Progress
	// stats has an entry for each stage, and one for a stage that only presents the result.
	stats [][]*ShardStats
}

// stageRun is the state of an inner stage.
type stageRun struct {
	// done is closed once outputs, which has an entry for each of the stage's shards, is final.
	done    chan struct{}
	outputs []*output
	// readers counts the stages that have yet to finish with the outputs.
	readers atomic.Int32
}

// Start sets up a run, which must be closed. It sends nothing yet.
func (e *Executor) Start(ctx context.Context, request *Request) *Run {
	stages := len(request.Plan.Stages)
	r := &Run{
		Request: request, executor: e, started: time.Now(),
		stages: make([]stageRun, stages), stats: make([][]*ShardStats, stages+1),
		budget: budget{ledger: &e.ledger, options: e.options.Load(), queryLimit: cmp.Or(request.QueryMemory, defaultQueryMemory)},
	}
	if request.Plan.Stream != nil && stages <= 2 {
		r.budget.queryLimit = min(r.budget.queryLimit, streamMemory)
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	if request.Timeout > 0 {
		r.deadline = time.AfterFunc(request.Timeout, func() {
			message := fmt.Sprintf("Timeout exceeded: elapsed %d ms, maximum: %d ms",
				time.Since(r.started).Milliseconds(), request.Timeout.Milliseconds())
			r.fail(exception.New(exception.TimeoutExceeded, message))
		})
	}
	return r
}

// Context ends when the run fails, times out or is closed. Its cause says why.
func (r *Run) Context() context.Context { return r.ctx }

// Close cancels what still runs and frees what the run holds. It waits only for
// the client's session: other queries wind down without delaying the answer.
func (r *Run) Close() {
	r.fail(errClosed)
	if r.deadline != nil {
		r.deadline.Stop()
	}
	r.session.Lock()
	defer r.session.Unlock()
	r.budget.close()
}

// Last returns the plan's last stage.
func (r *Run) Last() *stage.Stage { return r.Plan.Stages[len(r.Plan.Stages)-1] }

// Prepare runs all the stages that final reads, directly or not, each as soon as
// its own inputs are whole. Final is the last stage, or else the plan's stream.
func (r *Run) Prepare(final *stage.Stage) error {
	r.launch.Do(func() {
		needed := r.ancestors(final)
		r.expectReads(needed, final)
		for _, s := range needed {
			go func() {
				if err := r.produce(s); err != nil {
					r.fail(err)
					return
				}
				close(r.stages[s.ID].done)
			}()
		}
	})
	if err := r.awaitInputs(final); err != nil {
		return err
	}
	if r.Plan.Writes {
		return r.Confirmed(r.ctx)
	}
	return nil
}

// ancestors lists the stages that final needs, and counts each one's readers.
func (r *Run) ancestors(final *stage.Stage) []*stage.Stage {
	var needed []*stage.Stage
	var visit func(*stage.Stage)
	visit = func(consumer *stage.Stage) {
		for _, input := range consumer.Inputs {
			if state := &r.stages[input.From]; state.readers.Add(1) == 1 {
				state.done = make(chan struct{})
				needed = append(needed, r.Plan.Stages[input.From])
				visit(r.Plan.Stages[input.From])
			}
		}
	}
	visit(final)
	return needed
}

func (r *Run) awaitInputs(s *stage.Stage) error {
	for _, input := range s.Inputs {
		select {
		case <-r.stages[input.From].done:
		case <-r.ctx.Done():
		}
	}
	return context.Cause(r.ctx)
}

// inputs returns the tables that a stage is handed on one shard.
func (r *Run) inputs(s *stage.Stage, shard int) ([]table, error) {
	tables := make([]table, len(s.Inputs))
	for i, input := range s.Inputs {
		part, shuffled := 0, input.Mode == stage.Shuffle
		if shuffled != r.Plan.Stages[input.From].Bucketed || shuffled && shard == Anywhere {
			return nil, badPlan("Stage %d cannot read stage %d by %s", s.ID, input.From, input.Mode)
		}
		if shuffled {
			part = shard
		}
		var err error
		if tables[i], err = tableOf(input.Table, r.stages[input.From].outputs, part); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// releaseInputs frees the outputs that no other stage still needs.
func (r *Run) releaseInputs(s *stage.Stage) {
	for _, input := range s.Inputs {
		if state := &r.stages[input.From]; state.readers.Add(-1) == 0 {
			for _, o := range state.outputs {
				if o != nil {
					o.free()
				}
			}
		}
	}
}

// Finish runs the last stage over the native protocol and passes on its packets,
// all but progress. It holds the header back until rows follow it, so that until
// then a failure can still lead to another replica or another plan.
func (r *Run) Finish(on func(native.Packet) error) error {
	last := r.Last()
	if err := r.Prepare(last); err != nil {
		return err
	}
	return r.Attempt(r.ctx, last, Shards(last)[0], func(ctx context.Context, t *Task) error {
		var held []native.Packet
		flush := func() error {
			if !t.committed {
				if err := r.Confirmed(ctx); err != nil {
					return err
				}
				t.Commit()
			}
			for _, packet := range held {
				if err := on(packet); err != nil {
					return err
				}
			}
			held = held[:0]
			return nil
		}
		err := t.Native(ctx, func(packet native.Packet) error {
			if packet.Kind == native.Log || packet.Kind == native.ProfileEvents {
				return on(packet)
			}
			held = append(held, packet)
			if !t.committed && (packet.Block == nil || packet.Block.Rows == 0) {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return t.Local(flush())
	})
}

// Discard runs the whole plan and drops its result.
func (r *Run) Discard() error {
	return r.Finish(func(native.Packet) error { return nil })
}
