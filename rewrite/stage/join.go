package stage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

func (p *printer) join(n *plan.Join) *block {
	if test, ok := p.env.MembershipTest(n); ok {
		return p.filter(&plan.Filter{Input: n.Left, Conds: []plan.Expr{test}})
	}
	// A node loses all rows if it folds the ON of a join without keys to true.
	if n.Is(plan.Inner) && len(n.On) > 0 && !n.Hashable() {
		return p.filter(&plan.Filter{Input: &plan.Join{Kind: plan.Inner, Left: n.Left, Right: n.Right}, Conds: n.On})
	}
	p.joins, p.prefilters = true, p.prefilters || n.Prefilter == plan.ByRow
	p.asof = p.asof || n.Strictness == "ASOF"
	left := p.before(wherePhase, n.Left)
	// A node takes for a key only what reads a table's column.
	constantKey := slices.ContainsFunc(plan.Reads(n.On...).Pick(n.Left.Columns()), func(col plan.Col) bool { return !left.readsTable(col) })
	if left.computed && (n.PadsLeft() || constantKey) || n.Kind == plan.Paste && left.joined {
		left = p.nest(left, n.Left.Columns())
	}
	right := p.before(wherePhase, n.Right)
	if right.computed || right.joined {
		right = p.nest(right, n.Right.Columns())
	}
	maps.Copy(left.values, right.values)
	left.joined, left.generates, left.constants = true, left.generates || right.generates, left.constants.Union(right.constants)

	words := cmp.Or(n.Strictness, "ALL") + " " + string(n.Kind)
	switch {
	case n.Kind == plan.Paste:
		left.from += " PASTE JOIN " + right.from
		return left
	case n.Is(plan.Inner) && len(n.On) == 0:
		left.from += " CROSS JOIN " + right.from
		return left
	case n.Is(plan.Semi, plan.Anti):
		words = string(n.Kind) + " LEFT"
	}
	on := plan.Map(n.On, func(cond plan.Expr) string {
		return p.in(left).Expr(p.nullAsFalse(n, p.env.AsJoinCondition(cond), left.constants))
	})
	left.from += " " + words + " JOIN " + right.from + " ON " + cmp.Or(strings.Join(on, " AND "), "1")
	return left
}

// nullAsFalse guards a term that may fold to NULL, which a node drops from ON as if it were true.
// Keys and ASOF's inequality must stay bare for the node to find them.
func (p *printer) nullAsFalse(n *plan.Join, cond plan.Expr, constants plan.ColSet) plan.Expr {
	if _, ok := plan.IsCall(cond, "and", "or"); ok {
		return plan.MapOperands(cond, func(term plan.Expr) plan.Expr { return p.nullAsFalse(n, term, constants) })
	}
	mayFold := plan.Contains(cond, func(e plan.Expr) bool {
		_, literal := e.(*plan.Const)
		return !literal && plan.Reads(e).Within(constants)
	})
	isKey := (&plan.Join{Left: n.Left, Right: n.Right, On: []plan.Expr{cond}}).Hashable()
	if !mayFold || isKey || n.Strictness == "ASOF" || !p.env.Type(cond).IsNullable() {
		return cond
	}
	return plan.Fn("ifNull", cond, plan.False)
}
