package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// top is what a limit wants of an operator beneath it: the first rows in some order, or in any.
type top struct {
	input plan.Node
	keys  []plan.SortKey
	rows  uint64
}

// tops finds each plain limit, and follows it through its sort and through projections that leave the sort's keys alone.
func tops(root plan.Node) []top {
	var found []top
	plan.Walk(root, func(n plan.Node) {
		limit, ok := n.(*plan.Limit)
		if !ok {
			return
		}
		count, offset, ok := plainRange(limit)
		t := top{input: limit.Input, rows: count + offset}
		if sort, sorted := t.input.(*plan.Sort); sorted {
			t.input, t.keys = sort.Input, slices.Clone(sort.Keys)
			ok = ok && !sort.Fills()
		}
		for project, projects := t.input.(*plan.Project); ok && projects; project, projects = t.input.(*plan.Project) {
			for i, item := range plan.ItemsOf(project, plan.SortCols(t.keys)...) {
				col, named := plan.Underlying(item.Expr).(plan.Col)
				t.keys[i].Col, ok = col, ok && named
			}
			t.input, ok = project.Input, ok && !plan.NeedsAllRows(project)
		}
		if ok {
			found = append(found, t)
		}
	})
	return found
}

// of returns just the wanted rows of n, whose columns the keys name.
func (t top) of(n plan.Node, keys []plan.SortKey) plan.Node {
	if len(keys) > 0 {
		n = &plan.Sort{Input: n, Keys: keys}
	}
	return &plan.Limit{Input: n, Count: plan.Int(int64(t.rows))}
}

func isLimited(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Limit:
		return n.By == nil
	case *plan.Shared:
		return true
	case *plan.Project:
		return isLimited(n.Input)
	}
	return false
}

// pushLimitIntoUnion takes the first rows of each branch, since the first rows of all are among those.
func pushLimitIntoUnion(_ *rewriter, root plan.Node) []change {
	var changes []change
	for _, t := range tops(root) {
		union, ok := t.input.(*plan.SetOp)
		if !ok || union.Kind != plan.Union || plan.All(plan.Inputs(union), isLimited) {
			continue
		}
		changes = append(changes, change{"the first rows of a union are among the first of its branches", func() plan.Node {
			return plan.Swap(root, union, &plan.SetOp{Kind: plan.Union, Cols: union.Cols, Branches: plan.Map(union.Branches, func(b plan.Branch) plan.Branch {
				if isLimited(b.Input) {
					return b
				}
				return plan.Branch{Cols: b.Cols, Input: t.of(b.Input, plan.Map(t.keys, func(key plan.SortKey) plan.SortKey {
					key.Col = b.Cols[slices.Index(union.Cols, key.Col)]
					return key
				}))}
			})})
		}})
	}
	return changes
}

// pushLimitIntoOuterJoin takes the first rows of a left join's left side, if the order reads only that side: each
// gives at least one row. Then only their keys are looked up on the right. An inner join may need any number of left rows.
func pushLimitIntoOuterJoin(r *rewriter, root plan.Node) []change {
	var changes []change
	for _, t := range tops(root) {
		var joins []*plan.Join
		for n := t.input; ; {
			join, ok := n.(*plan.Join)
			if !ok || !join.Is(plan.Left) || !plan.SetOf(plan.SortCols(t.keys)...).Within(plan.Outputs(join.Left)) {
				break
			}
			joins, n = append(joins, join), join.Left
		}
		if len(joins) == 0 || isLimited(joins[len(joins)-1].Left) {
			continue
		}
		changes = append(changes, change{"the first rows of a LEFT join come from the first rows of its left side", func() plan.Node {
			_, first := r.share("first rows", t.of(joins[len(joins)-1].Left, t.keys))
			var limited plan.Node = first
			for _, join := range slices.Backward(joins) {
				limited = &plan.Join{Kind: plan.Left, Left: limited, Right: r.lookedUp(join, first), On: join.On}
			}
			return plan.Swap(root, t.input, limited)
		}})
	}
	return changes
}

// lookedUp returns those of a join's right rows that have a key of the given left rows.
func (r *rewriter) lookedUp(join *plan.Join, left plan.Node) plan.Node {
	keys, _ := join.Keys()
	for _, key := range keys {
		from, named := plan.Underlying(key.Left).(plan.Col)
		if to, ok := key.Right.(plan.Col); ok && named && plan.Outputs(left).Has(from) {
			return r.restrict(join.Right, to, keySource{left, from})
		}
	}
	return join.Right
}
