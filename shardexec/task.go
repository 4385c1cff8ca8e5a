package shardexec

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/stage"
)

// Anywhere stands for the shard of a stage that does not run on shards.
const Anywhere = -1

// rounds is how many times each candidate node may be tried, since a reset connection need not mean a dead node.
const rounds = 3

// Shards lists the shards on which a stage runs once each.
func Shards(s *stage.Stage) []int {
	if s.Site == stage.OnShards {
		return s.Shards
	}
	return []int{Anywhere}
}

// Task is one try at one stage on one node.
type Task struct {
	Node     *cluster.Node
	Settings map[string]string
	// InSession is true if the query must run in the client's session.
	InSession bool

	id, sql   string
	inputs    []table
	run       *Run
	stage     *stage.Stage
	stats     *ShardStats
	begun     bool
	transient bool
	silence   *time.Timer
	committed bool
	// local is a failure on the proxy's side, for which the node is not to blame.
	local error
}

// Attempt calls do for the query whose output on one shard goes to the client. If the
// node is lost, it calls do again for another, unless do has committed or the query writes.
func (r *Run) Attempt(ctx context.Context, s *stage.Stage, shard int, do func(context.Context, *Task) error) error {
	return r.attempt(ctx, s, shard, false, do)
}

func (r *Run) attempt(ctx context.Context, s *stage.Stage, shard int, inner bool, do func(context.Context, *Task) error) error {
	inputs, err := r.inputs(s, shard)
	if err != nil {
		return err
	}
	writes := r.Plan.Writes && !inner
	sql := s.SQLFor(shard)
	stats := r.newStats(s, shard)
	var tried []*cluster.Node
	for round := 1; ; {
		node, pickErr := r.pick(s, shard, writes, tried)
		if pickErr != nil && len(tried) > 0 && round < rounds {
			round, tried = round+1, nil
			continue
		}
		if pickErr != nil {
			return exhausted(shard, pickErr, err)
		}
		t := &Task{
			Node: node, id: r.nextID(s, shard), sql: sql, Settings: r.settingsFor(s, sql), inputs: inputs,
			InSession: writes || s.Site == stage.InSession,
			run:       r, stage: s, stats: stats,
		}
		r.spareThreads(t.Settings, s, inputs)
		if !writes {
			r.tryRead(s, shard, node)
		}
		err = t.execute(ctx, do)
		// A session dies with its connection, and a write may have been applied.
		if !Lost(err) || t.committed || t.InSession {
			return err
		}
		tried = append(tried, node)
	}
}

func (r *Run) nextID(s *stage.Stage, shard int) string {
	id := StagePrefix(r.QueryID) + strconv.Itoa(s.ID)
	if shard != Anywhere {
		id += "." + strconv.Itoa(shard+1)
	}
	return id + ":" + strconv.FormatUint(r.executor.attempts.Add(1), 36)
}

// execute calls do with a context that also ends if the node is found dead or falls silent.
func (t *Task) execute(parent context.Context, do func(context.Context, *Task) error) error {
	r := t.run
	if t.InSession {
		r.session.Lock()
		defer r.session.Unlock()
	}
	if err := context.Cause(parent); err != nil {
		return err
	}
	t.Node.Begin()
	defer t.Node.End()
	defer t.track()()

	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	watch := func() {
		stop := context.AfterFunc(t.Node.Alive(), func() { abort(errors.New("it fails its health checks")) })
		context.AfterFunc(ctx, func() { stop() })
	}
	if t.Node.Alive().Err() == nil {
		watch()
	} else {
		// A node that is marked down is a last resort, and gets a moment to be found alive.
		defer time.AfterFunc(r.budget.options.Connect, watch).Stop()
	}
	t.silence = time.AfterFunc(r.budget.options.Silence, func() {
		abort(fmt.Errorf("it sent nothing for %v", r.budget.options.Silence))
	})
	defer t.silence.Stop()

	err := do(ctx, t)
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		return context.Cause(parent)
	case t.local != nil && ctx.Err() == nil:
		return t.local
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	if _, raised := errors.AsType[*exception.Error](err); !raised {
		t.Node.Failed(err)
		r.executor.pool.drop(func(l login) bool { return l.address == t.Node.NativeAddr })
	}
	return attribute(t.Node, err)
}

// Commit says that some of this try's output is beyond recall, so that there can be no other.
func (t *Task) Commit() { t.committed = true }

// Local marks err, if it is not nil, as no fault of the node's, and returns it.
func (t *Task) Local(err error) error {
	if err != nil {
		t.local = err
	}
	return err
}

// Deliver calls hand, which passes on what the node has sent. A node is not silent while its reader is busy.
func (t *Task) Deliver(hand func() error) error {
	t.silence.Stop()
	defer t.silence.Reset(t.run.budget.options.Silence)
	return t.Local(hand())
}

// Query returns all that the node is to be sent.
func (t *Task) Query() *native.Query {
	query := &native.Query{
		ID: t.id, SQL: t.sql, QuotaKey: t.run.Identity.QuotaKey,
		Settings: native.SettingsOf(t.Settings), Parameters: t.run.Parameters, Transient: t.transient,
	}
	for i, setting := range query.Settings {
		if t.run.Literals[setting.Name] {
			query.Settings[i].Flags |= native.Custom
		}
	}
	if len(t.inputs) > 0 {
		query.Feed = t.feed
	}
	return query
}

// Native runs the query over the native protocol. It counts progress, and passes on all other packets.
func (t *Task) Native(ctx context.Context, on func(native.Packet) error) error {
	r := t.run
	receive := func(packet native.Packet) error {
		return t.Deliver(func() error {
			switch packet.Kind {
			case native.ProgressPacket:
				p := packet.Progress
				t.Advance(Progress{p.Rows, p.Bytes, p.TotalRows, p.WroteRows, p.WroteBytes})
				return nil
			case native.Data:
				t.Begun()
				t.Gave(uint64(packet.Block.Rows), uint64(packet.Block.Size()))
			}
			return on(packet)
		})
	}
	query := t.Query()
	if !t.InSession {
		return r.executor.Do(ctx, t.Node, r.Identity, query, receive)
	}
	if r.Session == nil {
		return t.Local(badPlan("Stage %d needs a session, and there is none", t.stage.ID))
	}
	return r.Session(ctx, query, receive)
}

// feed sends each input. One that has no rows is sent as its header.
func (t *Task) feed(send func(table string, block *native.Block) error) error {
	for _, input := range t.inputs {
		if len(input.held) == 0 {
			if err := send(input.name, input.header); err != nil {
				return err
			}
		}
		err := input.blocks(func(block *native.Block) error {
			t.silence.Reset(t.run.budget.options.Silence)
			return send(input.name, block)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
