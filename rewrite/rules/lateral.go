package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// lateral frees a subquery of the columns that it reads from the rows on its left.
type lateral struct {
	*rewriter
	left  plan.Node
	outer plan.ColSet
}

func (r *rewriter) newLateral(left plan.Node) *lateral {
	return &lateral{rewriter: r, left: left, outer: plan.Outputs(left)}
}

func (l *lateral) reads(exprs ...plan.Expr) bool { return plan.Reads(exprs...).Meets(l.outer) }

func (l *lateral) dependsOnLeft(n plan.Node) bool { return plan.Outer(n).Meets(l.outer) }

// pull returns a plan that reads no left column, and conditions that pick from it the rows that n has for a left row.
func (l *lateral) pull(n plan.Node) (plan.Node, []plan.Expr) {
	if !l.dependsOnLeft(n) {
		return n, nil
	}
	switch n := n.(type) {
	case *plan.Filter:
		input, on := l.pull(n.Input)
		conds := n.Conds
		if factored, reason := factorOr(l.rewriter, conds); reason != "" {
			conds = factored
		}
		pulled, kept := plan.Partition(conds, func(cond plan.Expr) bool { return l.reads(cond) })
		return plan.Where(input, append(kept, l.selfEqual(pulled, input)...)...), append(on, plan.Map(plan.Map(pulled, l.asFiltered), l.AsJoinCondition)...)
	case *plan.Project:
		input, on := l.pull(n.Input)
		input, on, freed := l.free(n, input, on)
		items := freed.(*plan.Project).Items
		carried := plan.Reads(on...).Minus(plan.Outputs(n)).Pick(input.Columns())
		return &plan.Project{Input: input, Items: slices.Concat(items, plan.Passing(carried))}, on
	case *plan.Join:
		return l.pullJoin(n)
	case *plan.Aggregate:
		if l.ANSI && len(n.Keys) == 0 {
			return l.pullTotal(n)
		}
		return l.pullAggregate(n)
	case *plan.SetOp:
		return l.pullSetOp(n)
	case *plan.Sort, *plan.ArrayJoin, *plan.Limit, *plan.Window:
		return l.pullThrough(n)
	}
	plan.Refuse("PREWHERE reads a column of an outer query")
	return nil, nil
}

// selfEqual returns filters for the keys among conditions, since a NaN or a tuple with a NULL equals itself in a join and not in a filter.
func (l *lateral) selfEqual(conds []plan.Expr, input plan.Node) (filters []plan.Expr) {
	keys, _ := plan.SplitKeys(conds, plan.Outputs(input), l.outer)
	for _, key := range keys {
		if l.Type(key.Left).MatchesByBytes() && l.CannotFail(key.Left) {
			filters = append(filters, plan.Fn("equals", key.Left, key.Left))
		}
	}
	return filters
}

// free returns an operator whose own expressions read no left column, with the input and conditions to match.
func (l *lateral) free(n, input plan.Node, on []plan.Expr) (plan.Node, []plan.Expr, plan.Node) {
	own := plan.Expressions(n)
	if !l.reads(own...) {
		return input, on, n
	}
	input, on, values := l.joinDomain(input, on, plan.Reads(own...))
	return input, on, plan.Mapper{Expr: func(e plan.Expr) plan.Expr { return plan.Substitute(e, values) }}.Apply(n)
}

func (l *lateral) pullThrough(n plan.Node) (plan.Node, []plan.Expr) {
	input, on := l.pull(plan.Inputs(n)[0])
	input, on, n = l.free(n, input, on)
	switch n := n.(type) {
	case *plan.Window:
		input, keys, on := l.keyed(input, on)
		return &plan.Window{Input: input, PartitionBy: plan.UniqueCols(slices.Concat(keys, n.PartitionBy)), Funcs: n.Funcs}, on
	case *plan.Limit:
		if _, _, plain := n.Range(); !plain || n.WithTies {
			plan.Refuse("a correlated subquery has a LIMIT that is not a plain range")
		}
		order := plan.Ordering(input)
		input, keys, on := l.keyed(input, on)
		if order != nil && plan.Ordering(input) == nil {
			if !plan.SetOf(plan.SortCols(order.Keys)...).Within(plan.Outputs(input)) {
				plan.Refuse("a correlated subquery limits rows whose order is lost")
			}
			input = &plan.Sort{Input: input, Keys: order.Keys}
		}
		return &plan.Limit{Input: input, Count: n.Count, Offset: n.Offset, By: plan.UniqueCols(slices.Concat(keys, n.By))}, on
	case *plan.Sort:
		if n.Fills() {
			plan.Refuse("a correlated subquery has WITH FILL")
		}
	}
	return plan.WithInputs(n, input), on
}

func (l *lateral) pullAggregate(n *plan.Aggregate) (plan.Node, []plan.Expr) {
	if !n.Simple() {
		plan.Refuse("a correlated subquery has grouping sets or totals")
	}
	input, on := l.pull(n.Input)
	input, on, freed := l.free(n, input, on)
	input, keys, on := l.keyed(input, on)
	if keys = plan.UniqueCols(slices.Concat(n.Keys, keys)); len(keys) == 0 && len(on) > 0 {
		input, keys = l.withConstantKey(input)
	}
	return &plan.Aggregate{Input: input, Keys: keys, Aggs: freed.(*plan.Aggregate).Aggs}, on
}

// pullTotal keeps the one row that an aggregate without keys has even for no input.
func (l *lateral) pullTotal(n *plan.Aggregate) (plan.Node, []plan.Expr) {
	groups, on := l.pullAggregate(n)
	domain, back, values := l.domain(plan.Reads(on...))
	return &plan.Join{Kind: plan.Left, Left: domain, Right: groups, On: substituteAll(on, values)}, back
}

func (l *lateral) pullJoin(n *plan.Join) (plan.Node, []plan.Expr) {
	if n.Is(plan.Right) {
		n = &plan.Join{Kind: plan.Left, Left: n.Right, Right: n.Left, On: n.On}
	}
	left, on := l.pull(n.Left)
	right, rightOn := l.pull(n.Right)
	conds := slices.Concat(n.On, rightOn)
	switch {
	case n.Is(plan.Inner):
		pulled, kept := plan.Partition(conds, func(cond plan.Expr) bool { return l.reads(cond) })
		return &plan.Join{Kind: plan.Inner, Left: left, Right: right, On: kept}, append(on, pulled...)
	case !n.Is(plan.Left, plan.Semi, plan.Anti):
		plan.Refuse("a correlated subquery has a %s %s join", string(n.Kind), n.Strictness)
	case l.reads(conds...):
		var values map[plan.Col]plan.Expr
		left, on, values = l.joinDomain(left, on, plan.Reads(conds...))
		conds = substituteAll(conds, values)
	}
	return &plan.Join{Kind: n.Kind, Left: left, Right: right, On: conds}, on
}

func (l *lateral) pullSetOp(n *plan.SetOp) (plan.Node, []plan.Expr) {
	cols := l.outer.Pick(plan.Outer(n).List())
	twins := plan.Map(cols, l.Twin)
	branches := plan.Map(n.Branches, func(b plan.Branch) plan.Branch {
		input, on := l.pull(b.Input)
		input, _, values := l.joinDomain(input, on, plan.SetOf(cols...))
		return plan.Branch{Input: input, Cols: slices.Concat(b.Cols, plan.Map(cols, func(col plan.Col) plan.Col { return values[col].(plan.Col) }))}
	})
	return &plan.SetOp{Kind: n.Kind, Branches: branches, Cols: slices.Concat(n.Cols, twins)}, l.identical(cols, twins)
}

// keyed restates conditions so that they read only the returned columns of the input, and match one value of each to a left row.
func (l *lateral) keyed(input plan.Node, on []plan.Expr) (plan.Node, []plan.Col, []plan.Expr) {
	inner := plan.Outputs(input)
	var keys []plan.Col
	var computed []plan.Item
	var restated []plan.Expr
	for _, cond := range on {
		if !plan.Reads(cond).Meets(inner) {
			restated = append(restated, cond)
			continue
		}
		call, ok := plan.IsCall(cond, "equals", "isNotDistinctFrom")
		if ok && l.reads(call.Args[0]) {
			call = call.With(call.Args[1], call.Args[0])
		}
		if !ok || l.reads(call.Args[0]) || plan.Reads(call.Args[1]).Meets(inner) || !l.groupsAlike(call.Args[0], call.Args[1]) {
			return l.keyedByDomain(input, on)
		}
		key, named := call.Args[0].(plan.Col)
		if !named {
			item := l.Define(call.Args[0])
			key, computed = item.Col, append(computed, item)
		}
		keys, restated = append(keys, key), append(restated, call.With(key, call.Args[1]))
	}
	return plan.Extend(input, computed...), plan.UniqueCols(keys), restated
}

// groupsAlike reports whether no value of b equals two different values of a.
func (l *lateral) groupsAlike(a, b plan.Expr) bool {
	return l.SameValues(a, b) || l.Type(a).Base() == l.Type(b).Base()
}

func (l *lateral) keyedByDomain(input plan.Node, on []plan.Expr) (plan.Node, []plan.Col, []plan.Expr) {
	input, on, _ = l.joinDomain(input, on, nil)
	return input, plan.Reads(on...).Pick(input.Columns()), on
}

// joinDomain applies the conditions for each different left row, after which they are mere equalities.
func (l *lateral) joinDomain(input plan.Node, on []plan.Expr, also plan.ColSet) (plan.Node, []plan.Expr, map[plan.Col]plan.Expr) {
	domain, back, values := l.domain(plan.Reads(on...).Union(also))
	return &plan.Join{Kind: plan.Inner, Left: input, Right: domain, On: substituteAll(on, values)}, back, values
}

// domain returns the different values of some left columns, the conditions that match them to left rows, and their new ids.
func (l *lateral) domain(wanted plan.ColSet) (plan.Node, []plan.Expr, map[plan.Col]plan.Expr) {
	cols := l.outer.Pick(wanted.List())
	if !l.RepeatablePlan(l.left) {
		if !plan.Outer(l.left).Empty() {
			plan.Refuse("nested correlated subqueries read rows that may differ between runs")
		}
		_, l.left = l.share("outer rows", l.left)
	}
	copied, rename := l.Copy(l.left)
	twins := plan.Map(cols, rename)
	return plan.Distinct(copied, twins), l.identical(cols, twins), plan.Renaming(cols, twins)
}

func (r *rewriter) identical(cols, twins []plan.Col) []plan.Expr {
	conds := make([]plan.Expr, len(cols))
	for i, t := range r.Types(plan.Exprs(cols)...) {
		conds[i] = plan.Fn("equals", twins[i], cols[i])
		if t.IsNullable() {
			conds[i] = plan.Fn("isNotDistinctFrom", twins[i], cols[i])
		}
	}
	return conds
}

func substituteAll(exprs []plan.Expr, defs map[plan.Col]plan.Expr) []plan.Expr {
	return plan.Map(exprs, func(e plan.Expr) plan.Expr { return plan.Substitute(e, defs) })
}
