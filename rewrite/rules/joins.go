package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// pullUpProjection computes a subquery's columns after the join that reads them, so that the joins inside
// and outside it can be ordered together. The side must not be padded: "x + 1" of a padded x is not 0.
func pullUpProjection(r *rewriter, n *plan.Join) (plan.Node, string) {
	if !n.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti) {
		return nil, ""
	}
	inputs := plan.Inputs(n)
	for i, input := range inputs {
		project, ok := input.(*plan.Project)
		if !ok || i == 1 && n.Kind != plan.Inner || slices.ContainsFunc(plan.Expressions(project), plan.Volatile) {
			continue
		}
		_, overJoin := project.Input.(*plan.Join)
		renames := plan.All(project.Items, func(item plan.Item) bool { _, ok := item.Expr.(plan.Col); return ok })
		defs := plan.Definitions(project.Items)
		on := substituteAll(n.On, defs)
		// A key that a node folds to a constant is no longer a key.
		if slices.ContainsFunc(on, r.MayFold) || !overJoin && !renames || !plan.All(on, r.CannotFail) && !renames {
			continue
		}
		inputs[i] = project.Input
		items := plan.Map(n.Columns(), func(col plan.Col) plan.Item { return plan.Item{Col: col, Expr: plan.Substitute(col, defs)} })
		return &plan.Project{Input: &plan.Join{Kind: n.Kind, Left: inputs[0], Right: inputs[1], On: on}, Items: items}, "a subquery joins the query around it"
	}
	return nil, ""
}

// mirrorRightJoin writes a right join as a left one, the form that can be reordered.
func mirrorRightJoin(_ *rewriter, n *plan.Join) (plan.Node, string) {
	if !n.Is(plan.Right) {
		return nil, ""
	}
	return &plan.Join{Kind: plan.Left, Left: n.Right, Right: n.Left, On: n.On}, "a RIGHT join is a LEFT join with its sides exchanged"
}

// inToSemiJoin lets the search place IN as it does any join. The types must compare alike in both.
// NOT IN is an anti join only if its value cannot be NULL, since NULL is in no set and not outside one either.
func inToSemiJoin(r *rewriter, n *plan.Filter) (plan.Node, string) {
	for i, cond := range n.Conds {
		in, ok := plan.IsCall(cond, "in", "notIn")
		if !ok || plan.Volatile(cond) || plan.Ordering(n) != nil || plan.HasTotals(n) {
			continue
		}
		sub, ok := in.Args[1].(*plan.Subquery)
		if !ok || sub.Kind != plan.Set {
			continue
		}
		rows, rename := r.Copy(sub.Plan)
		join := &plan.Join{Kind: map[string]plan.JoinKind{"in": plan.Semi, "notIn": plan.Anti}[in.Name], Right: rows}
		for at, value := range members(in) {
			if plan.Reads(value).Empty() || !r.SameValues(value, sub.Cols[at]) || join.Kind == plan.Anti && r.Type(value).IsNullable() {
				break
			}
			join.On = append(join.On, plan.Fn("equals", value, rename(sub.Cols[at])))
		}
		if len(join.On) == len(sub.Cols) {
			safe, guarded := plan.Partition(n.Conds[i+1:], r.CannotFail)
			join.Left = plan.Where(n.Input, slices.Concat(n.Conds[:i], safe)...)
			return plan.Where(join, guarded...), r.show(cond) + " becomes a " + string(join.Kind) + " join"
		}
	}
	return nil, ""
}

// removeUnreadJoins drops a left join whose right side nothing reads, if it gives one row for each left row.
// An inner join would drop the left rows that have no match.
func (r *rewriter) removeUnreadJoins(n plan.Node, need plan.ColSet) plan.Node {
	if r.class < Joins || !r.enabled(removeUnreadJoins) {
		return n
	}
	if join, ok := n.(*plan.Join); ok && join.Kind == plan.Left && !need.Meets(plan.Outputs(join.Right)) &&
		(join.Strictness == "ANY" || join.Strictness == "ASOF" || join.Strictness == "" && r.MatchesOnce(join)) {
		r.fired(removeUnreadJoins, "nothing reads the right side of the join on "+r.show(join.On...))
		return r.removeUnreadJoins(join.Left, need)
	}
	below := plan.Uses(n)
	switch n.(type) {
	case *plan.Project, *plan.Aggregate, *plan.SetOp:
	default:
		below = below.Union(need)
	}
	n = plan.Mapper{Input: func(in plan.Node) plan.Node { return r.removeUnreadJoins(in, below) }}.Apply(n)
	return plan.MapSubqueries(n, func(sub *plan.Subquery) plan.Expr {
		return sub.With(r.removeUnreadJoins(sub.Plan, plan.SetOf(sub.Cols...)))
	})
}
