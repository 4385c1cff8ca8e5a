package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

func (s *Search) aggregate(n *plan.Aggregate) *group {
	in := s.group(n.Input, plan.Uses(n))
	g := &group{estimate: in.grouped(n)}
	s.groupRows(g, n, in)
	if !in.ordered && !plan.NeedsAllRows(n) {
		s.aggregateEarly(g, n)
	}
	return g
}

// groupRows adds the ways to aggregate a group: where each group's rows meet, or in two halves.
func (s *Search) groupRows(g *group, n *plan.Aggregate, in *group) {
	s.groupTogether(g, n, in)
	if plan.NeedsAllRows(n) || in.first(divided) == nil {
		return
	}
	s.inHalves(g, n, in, in.first(divided), nil)
	if n.Grouping == plan.Sets {
		s.subtotalsInHalves(g, n, in, in.first(divided), nil)
	}
	// Counts of different values add up over shards, but not over the groups of a subtotal.
	addCounts := s.inHalves
	if !n.Simple() {
		addCounts = s.subtotalsInHalves
	}
	for _, agg := range n.Aggs {
		col, ok := plan.CountsDistinct(agg.Expr)
		if !ok {
			continue
		}
		for _, o := range s.together(in, []plan.Col{col}) {
			if o.kind == divided {
				addCounts(g, n, in, o, plan.SetOf(col))
			}
		}
	}
}

func (s *Search) groupTogether(g *group, n *plan.Aggregate, in *group) {
	keys := n.Keys
	if !n.Simple() || plan.NeedsAllRows(n) {
		keys = nil
	}
	for _, o := range s.together(in, keys) {
		// Only one node's totals reach the client.
		if o.kind == single || !n.Totals {
			g.offer(s.apply(n, o, g.rows, groupCost(o.rows, min(g.rows, o.rows*sets(n)), in.widthOf(n.Keys), weight(n.Aggs), s.nodes(o.spread))))
		}
	}
}

// inHalves aggregates each shard's rows, and then the results.
func (s *Search) inHalves(g *group, n *plan.Aggregate, in *group, o *option, disjoint plan.ColSet) {
	split, ok := s.env.SplitAggregates(n.Aggs, disjoint)
	if !ok || len(n.Keys)+len(split.Partial) == 0 {
		return
	}
	partial := s.partial(in, o, n.Keys, split.Partial)
	halves := &group{estimate: in.partlyGrouped(n.Keys, split.Partial, partial.rows), options: []*option{partial}}
	halves.width = halves.widthOf(slices.Concat(n.Keys, plan.Defined(split.Partial)))
	final, finish := secondHalf(n, split)
	merged := &group{estimate: g.estimate}
	s.groupTogether(merged, final, halves)
	if n.Simple() && halves.rows < 1000 {
		merged.offer(s.apply(final, s.copied(halves), g.rows, 0))
	}
	s.finishInto(g, merged, finish)
}

// partial aggregates rows where they are. With no keys, a node that has no rows gives none, or min would see a default.
func (s *Search) partial(in *group, o *option, keys []plan.Col, aggs []plan.Item) *option {
	n := &plan.Aggregate{Input: &plan.OneRow{}, Keys: keys, Aggs: aggs}
	if len(keys) == 0 {
		n.Having = plan.Fn("greater", plan.Agg("count"), plan.Int(0))
	}
	groups := min(in.distinctOf(keys), o.rows)
	if !o.keepsTogether(plan.SetOf(keys...)) {
		groups = s.shards * drawn(groups, o.rows/s.shards)
	}
	return s.apply(n, o, groups, groupCost(o.rows, groups, in.widthOf(keys), weight(aggs), s.nodes(o.spread)))
}

// secondHalf returns the aggregation that merges a split's first half, and the projection that gives n's columns.
func secondHalf(n *plan.Aggregate, split plan.Split) (*plan.Aggregate, *plan.Project) {
	final := *n
	if final.Aggs = split.Final; n.Having != nil {
		final.Having = plan.Substitute(n.Having, plan.Definitions(split.Finish))
	}
	return &final, &plan.Project{Input: &final, Items: append(plan.Passing(n.Keys), split.Finish...)}
}

func (s *Search) finishInto(g, merged *group, finish *plan.Project) {
	for _, o := range merged.options {
		g.add(&option{spread: o.spread, cost: o.cost, rows: o.rows, build: func() plan.Node { return plan.WithInputs(finish, o.plan()) }})
	}
}

// aggregateEarly adds the ways in which the first half runs beneath some of the joins. A partial row
// that a join repeats is merged as often as the rows in it would have been, so any split stays right.
func (s *Search) aggregateEarly(g *group, n *plan.Aggregate) {
	input, aggs, keys := n.Input, n.Aggs, plan.Passing(n.Keys)
	if project, ok := input.(*plan.Project); ok {
		restate := func(item plan.Item) plan.Item {
			return plan.Item{Col: item.Col, Expr: plan.Substitute(item.Expr, plan.Definitions(project.Items))}
		}
		input, aggs, keys = project.Input, plan.Map(aggs, restate), plan.Map(keys, restate)
	}
	join, ok := input.(*plan.Join)
	movable := func(agg plan.Item) bool {
		return plan.All(agg.Expr.(*plan.Call).Args, s.env.CannotFail) && !plan.Volatile(agg.Expr) || agg.Expr.(*plan.Call).Name == "grouping"
	}
	if !ok || !reorderable(join) || !plan.All(aggs, movable) || slices.ContainsFunc(keys, func(key plan.Item) bool { return plan.Volatile(key.Expr) }) {
		return
	}
	for i, agg := range n.Aggs {
		if agg.Expr.(*plan.Call).Name == "grouping" {
			aggs[i] = agg
		}
	}
	split, ok := s.env.SplitAggregates(aggs, nil)
	if !ok {
		return
	}
	project := &plan.Project{Input: join, Items: append(keys, plan.Passing(plan.Defined(split.Partial))...)}
	joined := s.joinWithPartial(join, plan.Uses(project), split.Partial)
	if joined == nil {
		return
	}
	final, finish := secondHalf(n, split)
	merged := &group{estimate: g.estimate}
	s.groupRows(merged, final, s.project(project, joined))
	s.finishInto(g, merged, finish)
}

// sets is the number of groupings that each row counts in.
func sets(n *plan.Aggregate) float64 {
	switch n.Grouping {
	case plan.Rollup:
		return float64(len(n.Keys) + 1)
	case plan.Cube:
		return float64(int(1) << min(len(n.Keys), 20))
	}
	return float64(max(len(n.Sets), 1))
}
