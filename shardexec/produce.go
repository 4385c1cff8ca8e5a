package shardexec

import (
	"context"
	"errors"
	"sync"

	"shardwise/internal/native"
	"shardwise/rewrite/stage"
)

// production gathers the outputs of one inner stage's shards.
type production struct {
	run   *Run
	stage *stage.Stage
	stop  context.CancelCauseFunc

	mu      sync.Mutex
	outputs []*output
	rows    uint64
	bytes   int64
	// enough is set once the outputs are final although queries still run.
	enough bool
}

// produce runs an inner stage on all of its shards, and keeps the outputs.
func (r *Run) produce(s *stage.Stage) error {
	if err := r.awaitInputs(s); err != nil {
		return err
	}
	shards := Shards(s)
	ctx, stop := context.WithCancelCause(r.ctx)
	defer stop(nil)
	p := &production{run: r, stage: s, stop: stop, outputs: make([]*output, len(shards))}
	results := make(chan error, len(shards))
	var running sync.WaitGroup
	for position, shard := range shards {
		running.Go(func() {
			results <- r.attempt(ctx, s, shard, true, func(ctx context.Context, t *Task) error {
				return p.read(ctx, t, position)
			})
		})
	}
	if len(s.Inputs) > 0 {
		go func() {
			running.Wait()
			r.releaseInputs(s)
		}()
	}
	err := firstError(ctx, results, len(shards))
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	r.stopReads(s)
	for _, o := range p.outputs {
		if o == nil {
			continue
		}
		if err := o.seal(); err != nil {
			return err
		}
	}
	r.stages[s.ID].outputs = p.outputs
	return nil
}

// firstError waits for so many results, but not for any after a failure.
func firstError(ctx context.Context, results <-chan error, count int) error {
	for range count {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// read is one try at one shard's output.
func (p *production) read(ctx context.Context, t *Task, position int) error {
	o := newOutput(&p.run.budget, p.stage.Bucketed, len(p.run.Cluster.Shards()))
	var rows uint64
	var bytes int64
	t.Private()
	// Splitting a block copies all its rows.
	t.transient = p.stage.Bucketed
	err := t.Native(ctx, func(packet native.Packet) error {
		if packet.Kind != native.Data {
			return nil
		}
		// Only a stage that may stop early shares an output that is still growing.
		shared := p.stage.EnoughRows > 0
		if !shared {
			if err := o.add(packet.Block); err != nil {
				return err
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.enough {
			return errEnough
		}
		if shared {
			if err := o.add(packet.Block); err != nil {
				return err
			}
		}
		p.outputs[position] = o
		rows += uint64(packet.Block.Rows)
		bytes += int64(packet.Block.Size())
		return p.count(packet.Block)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !p.enough {
		p.outputs[position] = nil
		p.rows -= rows
		p.bytes -= bytes
		o.free()
	}
	return err
}

// count applies the stage's limits to one more block.
func (p *production) count(block *native.Block) error {
	s := p.stage
	p.rows += uint64(block.Rows)
	p.bytes += int64(block.Size())
	if s.EnoughRows > 0 && p.rows >= s.EnoughRows {
		p.enough = true
		p.stop(errEnough)
		return errEnough
	}
	if s.MaxBytes > 0 && p.bytes > s.MaxBytes {
		err := &OversizedError{Stage: s.ID, Limit: s.MaxBytes}
		p.run.fail(err)
		return err
	}
	return nil
}
