package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// mergeProjections substitutes one projection into another. A random value must stay where it is drawn.
func mergeProjections(_ *rewriter, n *plan.Project) (plan.Node, string) {
	inner, ok := n.Input.(*plan.Project)
	if !ok || slices.ContainsFunc(plan.Expressions(inner), plan.Volatile) {
		return nil, ""
	}
	defs := plan.Definitions(inner.Items)
	items := make([]plan.Item, len(n.Items))
	for i, item := range n.Items {
		if items[i] = (plan.Item{Col: item.Col, Expr: plan.Substitute(item.Expr, defs)}); !small(items[i].Expr, item.Expr) && !item.Passes() {
			return nil, ""
		}
	}
	return &plan.Project{Input: inner.Input, Items: items}, "one projection does the work of two"
}

// mergeFilters keeps the inner conditions first, as they may guard the outer ones.
func mergeFilters(_ *rewriter, n *plan.Filter) (plan.Node, string) {
	if _, ok := n.Input.(*plan.Filter); !ok || slices.ContainsFunc(n.Conds, plan.Volatile) {
		return nil, ""
	}
	return plan.Where(n.Input, n.Conds...), "one filter does the work of two"
}

// removeInnerSort drops an order that nothing sees: that of a set, or one beneath a sort or aggregates that ignore it.
// One node drops those too. An order beneath LIMIT, groupArray or any stays.
func removeInnerSort(_ *rewriter, n plan.Node) (plan.Node, string) {
	unordered := plan.MapSubqueries(n, func(sub *plan.Subquery) plan.Expr { return sub.With(withoutOrder(sub.Plan)) })
	if join, ok := n.(*plan.Join); ok && join.Is(plan.Semi, plan.Anti) {
		unordered = plan.WithInputs(unordered, join.Left, withoutOrder(join.Right))
	} else if sort, ok := n.(*plan.Sort); ok && !sort.Fills() || !plan.NeedsOrder(n) {
		unordered = plan.Mapper{Input: withoutOrder}.Apply(unordered)
	}
	if unordered == n {
		return nil, ""
	}
	return unordered, "nothing sees a subquery's order"
}

func withoutOrder(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Sort:
		if !n.Fills() {
			return withoutOrder(n.Input)
		}
	case *plan.Filter, *plan.Project, *plan.ArrayJoin:
		if !plan.NeedsAllRows(n) {
			return plan.Mapper{Input: withoutOrder}.Apply(n)
		}
	}
	return n
}

// removeInnerDistinct drops a DISTINCT whose rows go only to aggregates that ignore repeats.
func removeInnerDistinct(_ *rewriter, n *plan.Aggregate) (plan.Node, string) {
	if !plan.All(n.Aggs, func(agg plan.Item) bool {
		return agg.Expr.(*plan.Call).Is(plan.IgnoresRepeats) && !plan.Volatile(agg.Expr)
	}) {
		return nil, ""
	}
	if input := withRepeats(n.Input); input != n.Input {
		return plan.WithInputs(n, input), "repeated rows change nothing above a DISTINCT"
	}
	return nil, ""
}

func withRepeats(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Aggregate:
		if n.Simple() && len(n.Aggs) == 0 {
			return plan.Keep(withRepeats(n.Input), n.Keys)
		}
	case *plan.SetOp:
		if n.Kind == plan.Union {
			return plan.Mapper{Input: withRepeats}.Apply(n)
		}
	case *plan.Filter, *plan.Project:
		if !slices.ContainsFunc(plan.Expressions(n), plan.Volatile) {
			return plan.Mapper{Input: withRepeats}.Apply(n)
		}
	}
	return n
}
