package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

// maxGroupingKeys is the most that grouping() takes.
const maxGroupingKeys = 64

// subtotalsInHalves has each shard compute its own subtotals, and then merges those of the same set and keys.
// That pays where the sets have far fewer groups than all their keys together, and lets counts of a disjoint column add up.
func (s *Search) subtotalsInHalves(g *group, n *plan.Aggregate, in *group, o *option, disjoint plan.ColSet) {
	if n.Totals || n.Having != nil || len(n.Keys) == 0 || len(n.Keys) > maxGroupingKeys || repeatsSet(n.Sets) {
		return
	}
	split, ok := s.env.SplitAggregates(n.Aggs, disjoint)
	// A shard with no rows may still give a grand total, whose default min and its like would take for a value.
	if !ok || slices.ContainsFunc(split.Final, func(agg plan.Item) bool { _, picks := plan.IsCall(agg.Expr, "min", "max", "any"); return picks }) {
		return
	}
	marks, merges := plan.Partition(split.Final, func(agg plan.Item) bool { _, marks := plan.IsCall(agg.Expr, "grouping"); return marks })
	set := plan.Item{Col: s.env.NewColumn("set", "UInt64"), Expr: plan.Agg("grouping", plan.Exprs(n.Keys)...)}
	marks = append(marks, set)
	own := *n
	own.Aggs = slices.Concat(split.Partial, marks)
	rows, work := s.shards*in.subtotals(n, o.rows/s.shards), groupCost(o.rows, g.rows, in.widthOf(n.Keys), weight(split.Partial), s.shards)
	if n.Grouping == plan.Sets {
		work = 0
		for _, keys := range n.Sets {
			work += groupCost(o.rows, s.shards*in.distinctOf(keys), in.widthOf(keys), weight(split.Partial), s.shards)
		}
	}
	partial := s.apply(&own, o, rows, work)
	partial.spread = scattered
	final := &plan.Aggregate{Input: &own, Keys: slices.Concat(n.Keys, plan.Defined(marks)), Aggs: merges}
	halves := &group{estimate: in.partlyGrouped(n.Keys, split.Partial, rows).with(plan.Defined(marks), stat{distinct: 1, width: 8}), options: []*option{partial}}
	halves.width = halves.widthOf(own.Columns())
	merged := &group{estimate: g.estimate}
	s.groupTogether(merged, final, halves)
	s.finishInto(g, merged, &plan.Project{Input: final, Items: append(plan.Passing(n.Keys), split.Finish...)})
}

func repeatsSet(sets [][]plan.Col) bool {
	for i, set := range sets {
		own := plan.SetOf(set...)
		if slices.ContainsFunc(sets[:i], func(other []plan.Col) bool {
			return own.Within(plan.SetOf(other...)) && plan.SetOf(other...).Within(own)
		}) {
			return true
		}
	}
	return false
}
