package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// removeEmptyPlans reads no table for a part of the plan that can have no rows, and drops such a branch of a union.
// An aggregate without keys has a row even then, so it stays, over an empty input.
func (r *rewriter) removeEmptyPlans(n plan.Node) plan.Node {
	if !r.enabled(removeEmptyPlans) {
		return n
	}
	if isEmpty(n) && readsTable(n) {
		r.fired(removeEmptyPlans, "a false filter leaves no rows to read")
		none := &plan.Filter{Input: &plan.OneRow{}, Conds: []plan.Expr{plan.False}}
		items := plan.Passing(n.Columns())
		for i, t := range r.Types(plan.Exprs(n.Columns())...) {
			items[i].Expr = plan.Fn("materialize", plan.Fn("defaultValueOfTypeName", plan.String(string(t))))
		}
		return &plan.Project{Input: none, Items: items}
	}
	if union, ok := n.(*plan.SetOp); ok && union.Kind == plan.Union {
		if empty, kept := plan.Partition(union.Branches, isEmptyBranch); len(empty) > 0 && len(kept) > 0 {
			r.fired(removeEmptyPlans, "a branch of a union has no rows")
			n = unionOf(kept, union.Cols)
		}
	}
	return plan.MapChildren(n, r.removeEmptyPlans)
}

func unionOf(branches []plan.Branch, cols []plan.Col) plan.Node {
	if len(branches) > 1 {
		return &plan.SetOp{Kind: plan.Union, Branches: branches, Cols: cols}
	}
	items := plan.Passing(cols)
	for i, col := range branches[0].Cols {
		items[i].Expr = col
	}
	return &plan.Project{Input: branches[0].Input, Items: items}
}

func isEmptyBranch(b plan.Branch) bool { return isEmpty(b.Input) }

// isEmpty is false wherever there are totals, as they come even with no rows.
func isEmpty(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Filter:
		return slices.ContainsFunc(n.Conds, isFalse) && !plan.HasTotals(n) || isEmpty(n.Input)
	case *plan.Project, *plan.Limit, *plan.Window, *plan.ArrayJoin:
		return isEmpty(plan.Inputs(n)[0])
	case *plan.Sort:
		return !n.Fills() && isEmpty(n.Input)
	case *plan.Aggregate:
		return n.Simple() && len(n.Keys) > 0 && isEmpty(n.Input)
	case *plan.Join:
		return n.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti) && isEmpty(n.Left) || n.Is(plan.Inner, plan.Semi) && isEmpty(n.Right)
	case *plan.SetOp:
		return plan.All(n.Branches, isEmptyBranch)
	}
	return false
}

func readsTable(n plan.Node) bool {
	switch n.(type) {
	case *plan.Scan, *plan.Shared:
		return true
	}
	return slices.ContainsFunc(plan.Inputs(n), readsTable)
}
