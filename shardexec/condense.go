package shardexec

import (
	"context"
	"errors"
	"maps"
	"slices"

	"shardwise/internal/native"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
)

// Inputs of this size take longer to hand over as multipart data than one more query takes.
const condenseAbove = 2 << 20

var errUncondensed = errors.New("the result is not a small, plain table")

// Condense is for a caller whose protocol is slow at handing a node large inputs. Where the last
// stage turns many rows into few, it runs that natively, and returns a stage that only presents
// the result. Otherwise it returns the last stage. The run must be prepared for that.
func (r *Run) Condense() (*stage.Stage, error) {
	last := r.Last()
	rows, bytes := r.inputSize(last)
	if bytes < condenseAbove || last.Rows*2 > float64(rows) || !r.divisible() {
		return last, nil
	}
	// An inner stage's settings stop those that act on the whole result, which must act only once.
	computing := *last
	computing.Settings = map[string]string{}
	maps.Copy(computing.Settings, last.Settings)
	maps.Copy(computing.Settings, r.Plan.Stages[last.Inputs[0].From].Settings)
	result, err := r.compute(&computing, bytes)
	if errors.Is(err, errUncondensed) {
		return last, nil
	} else if err != nil {
		return nil, err
	}
	r.releaseInputs(last)
	r.stages[last.ID].outputs = []*output{result}
	// One thread keeps the rows in order.
	settings := map[string]string{}
	maps.Copy(settings, last.Settings)
	settings["max_threads"] = "1"
	return &stage.Stage{
		ID: len(r.Plan.Stages), Site: stage.OnAnyNode, SQL: "SELECT * FROM _result", Settings: settings,
		Inputs: []stage.Input{{From: last.ID, Table: "_result", Mode: stage.Gather}},
	}, nil
}

func (r *Run) inputSize(s *stage.Stage) (rows, bytes uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, input := range s.Inputs {
		for _, shard := range r.stats[input.From] {
			rows, bytes = rows+shard.Rows, bytes+shard.Bytes
		}
	}
	return rows, bytes
}

// divisible reports whether the last stage's result could be handed to another node as a table.
func (r *Run) divisible() bool {
	plan := r.Plan
	opaque := slices.ContainsFunc(plan.Header, func(column catalog.Column) bool { return native.IsOpaque(column.Type) })
	return plan.Route == stage.Planned && !plan.Writes && r.Last().Site != stage.InSession &&
		r.MayChange("max_threads") && r.HasDistinctNames() && !opaque
}

// HasDistinctNames reports whether each of the result's columns can be reached by its name.
func (r *Request) HasDistinctNames() bool {
	names := map[string]bool{}
	for _, column := range r.Plan.Header {
		names[column.Name] = true
	}
	return len(names) > 0 && len(names) == len(r.Plan.Header)
}

// compute runs a stage on one node and keeps its output, unless that has totals or passes a size.
func (r *Run) compute(s *stage.Stage, limit uint64) (result *output, err error) {
	err = r.Attempt(r.ctx, s, Shards(s)[0], func(ctx context.Context, t *Task) error {
		t.Private()
		result = newOutput(&r.budget, false, 1)
		var size uint64
		err := t.Native(ctx, func(packet native.Packet) error {
			switch packet.Kind {
			case native.Totals:
				return errUncondensed
			case native.Data:
				if size += uint64(packet.Block.Size()); size > limit {
					return errUncondensed
				}
				return result.add(packet.Block)
			}
			return nil
		})
		if err != nil {
			result.free()
			return err
		}
		return t.Local(result.seal())
	})
	return result, err
}
