package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// selfJoin is a join of some tables' rows to their own groups.
type selfJoin struct {
	join *plan.Join
	agg  *plan.Aggregate
	// outer is the join's left side, and inner what the grouping reads, in outer's columns.
	outer, inner reading
	// same maps the grouping's input columns to outer's.
	same map[plan.Col]plan.Expr
}

// joinToWindow reads once the tables that a query joins to their own groups, as a correlated aggregate makes it do.
// It holds if each row passes the grouping's conditions and is joined to its own group, which is then its partition.
func joinToWindow(r *rewriter, root plan.Node) []change {
	var changes []change
	plan.Walk(root, func(n plan.Node) {
		if join, ok := n.(*plan.Join); ok && join.Is(plan.Inner) {
			if s, ok := r.selfJoinOf(join); ok {
				changes = append(changes, change{"rows are joined to their own group by " + r.show(plan.Exprs(s.agg.Keys)...), func() plan.Node {
					return plan.Swap(root, join, r.windowed(s))
				}})
			}
		}
	})
	return changes
}

func (r *rewriter) selfJoinOf(join *plan.Join) (s selfJoin, ok bool) {
	s.join, s.same = join, map[plan.Col]plan.Expr{}
	right := join.Right
	if project, projects := right.(*plan.Project); projects && !slices.ContainsFunc(plan.Expressions(project), plan.Volatile) {
		right = project.Input
	}
	if s.agg, ok = right.(*plan.Aggregate); !ok || !s.agg.Simple() || len(s.agg.Keys) == 0 || len(s.agg.Aggs) == 0 {
		return s, false
	}
	if s.inner, ok = r.readingOf(&plan.Aggregate{Input: s.agg.Input, Aggs: s.agg.Aggs}); !ok {
		return s, false
	}
	if s.outer, ok = r.readingOf(&plan.Aggregate{Input: join.Left}); !ok || !s.pairScans() {
		return s, false
	}
	s.inner.conds = substituteAll(s.inner.conds, s.same)
	conds := slices.Concat(s.outer.conds, substituteAll(join.On, plan.Definitions(plan.ItemsOf(join.Right, join.Right.Columns()...))))
	return s, plan.All(s.inner.conds, func(cond plan.Expr) bool { return says(s.outer.conds, cond) }) &&
		plan.All(s.agg.Keys, func(key plan.Col) bool {
			own, _ := s.same[key].(plan.Col)
			return slices.Contains(r.equalTo(key, conds), own)
		})
}

// pairScans moves from outer to inner the one scan of each table that the grouping reads, with the columns of both.
func (s *selfJoin) pairScans() bool {
	for i, inner := range s.inner.scans {
		paired, others := plan.Partition(s.outer.scans, func(outer *plan.Scan) bool { return outer.From == inner.From })
		if len(paired) != 1 {
			return false
		}
		both := *paired[0]
		for at, name := range inner.Names {
			if own := slices.Index(both.Names, name); own >= 0 {
				s.same[inner.Cols[at]] = both.Cols[own]
			} else {
				both.Cols, both.Names = append(slices.Clone(both.Cols), inner.Cols[at]), append(slices.Clone(both.Names), name)
			}
		}
		s.inner.scans[i], s.outer.scans = &both, others
	}
	return true
}

// equalTo lists a column and those that a chain of equalities ties to it.
func (r *rewriter) equalTo(col plan.Col, conds []plan.Expr) []plan.Col {
	equal := []plan.Col{col}
	for i := 0; i < len(equal); i++ {
		for _, cond := range conds {
			if a, b, ok := plan.Equality(cond); ok && (a == equal[i] || b == equal[i]) && r.SameValues(a, b) {
				equal = plan.UniqueCols(append(equal, a, b))
			}
		}
	}
	return equal
}

func (r *rewriter) windowed(s selfJoin) plan.Node {
	product := func(first plan.Node, scans []*plan.Scan) plan.Node {
		for _, scan := range scans {
			first = &plan.Join{Kind: plan.Inner, Left: first, Right: scan}
		}
		return first
	}
	window := &plan.Window{
		Input:       plan.Where(product(s.inner.scans[0], s.inner.scans[1:]), s.inner.conds...),
		PartitionBy: plan.UniqueCols(plan.Map(s.agg.Keys, func(key plan.Col) plan.Col { return s.same[key].(plan.Col) })),
		Funcs: plan.Map(s.agg.Aggs, func(agg plan.Item) plan.WindowFunc {
			return plan.WindowFunc{Col: agg.Col, Call: plan.Substitute(agg.Expr, s.same).(*plan.Call)}
		}),
	}
	items := plan.Passing(s.join.Left.Columns())
	for _, item := range plan.ItemsOf(s.join.Right, s.join.Right.Columns()...) {
		items = append(items, plan.Item{Col: item.Col, Expr: plan.Substitute(item.Expr, s.same)})
	}
	_, rest := plan.Partition(slices.Concat(s.outer.conds, substituteAll(s.join.On, plan.Definitions(items))), func(cond plan.Expr) bool {
		return says(s.inner.conds, cond)
	})
	rows := product(r.restrictedWindow(window, s.outer), s.outer.scans)
	return r.settle(&plan.Project{Input: plan.Where(rows, rest...), Items: items}, plan.Outputs(s.join))
}

// restrictedWindow leaves out the partitions whose key a filtered table of the join lacks.
func (r *rewriter) restrictedWindow(window *plan.Window, others reading) plan.Node {
	for _, key := range window.PartitionBy {
		for _, scan := range others.scans {
			own, _ := plan.Partition(others.conds, func(cond plan.Expr) bool { return plan.Reads(cond).Within(plan.Outputs(scan)) })
			if joined := plan.Outputs(scan).Pick(r.equalTo(key, others.conds)); len(own) > 0 && len(joined) > 0 {
				return plan.WithInputs(window, r.restrict(r.pushFilters(window.Input), key, keySource{plan.Where(scan, own...), joined[0]}))
			}
		}
	}
	return window
}
