package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// choice is sum(if(cond, value, otherwise)), where otherwise is NULL or 0 and so adds nothing.
type choice struct {
	cond, value plan.Expr
	// with is the same sum of another value.
	with func(plan.Expr) plan.Expr
}

func (r *rewriter) choiceOf(agg plan.Item) (choice, bool) {
	sum := agg.Expr.(*plan.Call)
	if sum.Name == "sumIf" {
		return choice{sum.Args[1], sum.Args[0], func(value plan.Expr) plan.Expr { return sum.With(value, sum.Args[1]) }}, true
	}
	if sum.Name != "sum" && sum.Name != "sumOrNull" {
		return choice{}, false
	}
	branch, ok := plan.IsCall(sum.Args[0], "if", "multiIf")
	if !ok || len(branch.Args) != 3 || !plan.Equal(branch.Args[2], plan.Null) && !plan.Equal(branch.Args[2], plan.False) {
		return choice{}, false
	}
	return choice{branch.Args[0], branch.Args[1], func(value plan.Expr) plan.Expr {
		return sum.With(branch.With(branch.Args[0], value, branch.Args[2]))
	}}, true
}

// sumBeforeChoosing turns a pivot, which tests every row once for each of its columns, into one that tests subtotals.
// Rows that agree on all that the conditions read are chosen together, so their values can be added first.
func sumBeforeChoosing(r *rewriter, root plan.Node) []change {
	var changes []change
	plan.Walk(root, func(n plan.Node) {
		agg, ok := n.(*plan.Aggregate)
		if !ok || !agg.Simple() || len(agg.Aggs) < 2 {
			return
		}
		var choices []choice
		for _, item := range agg.Aggs {
			c, ok := r.choiceOf(item)
			if !ok || plan.Volatile(item.Expr) || !r.CannotFail(c.value) || !r.readsExact(c.cond) {
				return
			}
			choices = append(choices, c)
		}
		tested := plan.Reads(plan.Map(choices, func(c choice) plan.Expr { return c.cond })...).List()
		if len(tested) > 0 {
			changes = append(changes, change{"sums choose their rows by " + r.show(plan.Exprs(tested)...), func() plan.Node {
				return plan.Swap(root, agg, r.bySubtotals(agg, choices, tested))
			}})
		}
	})
	return changes
}

func (r *rewriter) bySubtotals(agg *plan.Aggregate, choices []choice, tested []plan.Col) plan.Node {
	inner := &plan.Aggregate{Input: agg.Input, Keys: plan.UniqueCols(slices.Concat(agg.Keys, tested))}
	outer := &plan.Aggregate{Input: inner, Keys: agg.Keys}
	for i, c := range choices {
		subtotal := plan.Agg("sum", c.value)
		at := slices.IndexFunc(inner.Aggs, func(item plan.Item) bool { return plan.Equal(item.Expr, subtotal) })
		if at < 0 {
			at, inner.Aggs = len(inner.Aggs), append(inner.Aggs, r.Define(subtotal))
		}
		outer.Aggs = append(outer.Aggs, plan.Item{Col: agg.Aggs[i].Col, Expr: c.with(inner.Aggs[at].Col)})
	}
	types, err := r.TryTypes(slices.Concat(plan.Expressions(outer), plan.Expressions(agg))...)
	if err != nil || !slices.Equal(types[:len(choices)], types[len(choices):2*len(choices)]) || agg.Having != nil {
		return agg
	}
	return outer
}
