package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

func (s *Search) window(n *plan.Window, in *group) *group {
	g := &group{estimate: in.with(plan.Map(n.Funcs, func(f plan.WindowFunc) plan.Col { return f.Col }), stat{distinct: in.rows, domain: in.rows, width: 8})}
	keys := n.PartitionBy
	if plan.NeedsAllRows(n) {
		keys = nil
	}
	for _, o := range s.together(in, keys) {
		g.offer(s.apply(n, o, o.rows, windowCost(o.rows, in.width, len(n.Funcs))))
	}
	return g
}

// topOfEach plans a filter that keeps the first ranks of each partition, or returns nil. A row's rank
// on its own shard is no greater than among all rows, so the shards may drop those that rank too low there.
func (s *Search) topOfEach(n *plan.Filter, need plan.ColSet) *group {
	window, ok := n.Input.(*plan.Window)
	if !ok || plan.NeedsAllRows(n) || !plan.All(window.Funcs, func(f plan.WindowFunc) bool {
		_, ranks := plan.IsCall(f.Call, "row_number", "rank", "denseRank")
		return ranks && slices.Equal(f.OrderBy, window.Funcs[0].OrderBy)
	}) {
		return nil
	}
	rank, last := rankBound(window, n.Conds)
	if last == nil {
		return nil
	}
	in := s.group(window.Input, need.Union(plan.Uses(window)))
	places, _ := evaluate(last, false)
	kept := min(max(places, 1)*in.distinctOf(window.PartitionBy), in.rows)
	ranked := s.group(window, need)
	g := s.rowByRow(n, ranked, ranked.scaled(kept))

	o := in.first(divided)
	if o == nil {
		return g
	}
	rank.Col = s.env.DefineWindow(rank.Call)
	rows := min(kept*s.shards, o.rows)
	o = s.apply(&plan.Window{Input: window.Input, PartitionBy: window.PartitionBy, Funcs: []plan.WindowFunc{rank}}, o, o.rows, windowCost(o.rows, in.width, 1))
	o = s.apply(&plan.Filter{Input: window.Input, Conds: []plan.Expr{plan.Fn("lessOrEquals", rank.Col, last)}}, o, rows, 0)
	thinned := s.window(window, &group{estimate: in.scaled(rows), width: in.width, options: []*option{o}})
	for _, o := range s.rowByRow(n, thinned, g.estimate).options {
		g.add(o)
	}
	return g
}

// rankBound finds a function of the window, and a number that the conditions do not let it pass.
func rankBound(window *plan.Window, conds []plan.Expr) (plan.WindowFunc, *plan.Const) {
	for _, cond := range conds {
		value, op, constant, _ := plan.Compared(cond)
		last, literal := constant.(*plan.Const)
		at := slices.IndexFunc(window.Funcs, func(f plan.WindowFunc) bool { return value == plan.Expr(f.Col) })
		if at >= 0 && literal && last.Kind == plan.NumberConst && (op == "equals" || op == "less" || op == "lessOrEquals") {
			return window.Funcs[at], last
		}
	}
	return plan.WindowFunc{}, nil
}
