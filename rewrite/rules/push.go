package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// pushFilters moves each condition as near to the tables as it can go, in subqueries too.
func (r *rewriter) pushFilters(root plan.Node) plan.Node {
	root = r.push(root, nil)
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		return plan.MapSubqueries(plan.Mapper{Input: visit}.Apply(n), func(sub *plan.Subquery) plan.Expr { return sub.With(r.pushFilters(sub.Plan)) })
	}
	return visit(root)
}

// push returns n filtered by conds. A condition passes an operator if it has the same value for
// all rows that the operator treats together, so that whole groups come or go.
func (r *rewriter) push(n plan.Node, conds []plan.Expr) plan.Node {
	// A row of totals counts rows that a later filter drops, and a stateful function sees them.
	if len(conds) > 0 && (plan.NeedsAllRows(n) || plan.HasTotals(n)) {
		return plan.Where(r.push(n, nil), conds...)
	}
	switch n := n.(type) {
	case *plan.Filter:
		if slices.ContainsFunc(n.Conds, plan.Volatile) {
			return plan.Where(&plan.Filter{Input: r.push(n.Input, nil), Conds: n.Conds}, conds...)
		}
		return r.push(n.Input, plan.Unique(slices.Concat(n.Conds, conds)))
	case *plan.Join:
		return r.pushIntoJoin(n, conds)
	case *plan.SetOp:
		// Rows that a set operation takes for equal may differ in a float's sign.
		down, kept := r.movable(conds, "a set operation", func(cond plan.Expr) bool {
			return n.Kind == plan.Union || r.CannotFail(cond) && r.readsExact(cond)
		})
		return plan.Where(&plan.SetOp{Kind: n.Kind, Cols: n.Cols, Branches: plan.Map(n.Branches, func(b plan.Branch) plan.Branch {
			return plan.Branch{Input: r.push(b.Input, substituteAll(down, plan.Renaming(n.Cols, b.Cols))), Cols: b.Cols}
		})}, kept...)
	case *plan.Project:
		defs := plan.Definitions(n.Items)
		down, kept := r.movable(conds, "a projection", func(cond plan.Expr) bool {
			below := plan.Substitute(cond, defs)
			return !plan.Volatile(below) && small(below, cond)
		})
		return plan.Where(plan.WithInputs(n, r.push(n.Input, substituteAll(down, defs))), kept...)
	}
	inputs := plan.Inputs(n)
	if len(inputs) == 0 {
		return plan.Where(n, conds...)
	}
	passing, name, grouped := passingColumns(n)
	down, kept := r.movable(conds, name, func(cond plan.Expr) bool {
		return passing != nil && plan.Reads(cond).Within(passing) && r.CannotFail(cond) && (!grouped || r.readsExact(cond))
	})
	if grouped && r.enabled(pushFilters) {
		implied, _ := plan.Partition(r.deriveFromOr(kept, passing), r.readsExact)
		down = append(down, implied...)
	}
	return plan.Where(plan.WithInputs(n, r.push(inputs[0], down)), kept...)
}

// passingColumns returns the columns on which a filter may go beneath n, or nil, and whether n groups rows by them.
func passingColumns(n plan.Node) (_ plan.ColSet, name string, grouped bool) {
	switch n := n.(type) {
	case *plan.Aggregate:
		// Other keys are blank in some rows, and a set with no keys has a row even for no input.
		keys := n.Keys
		if n.Grouping != plan.Plain {
			keys, _ = plan.Partition(keys, func(key plan.Col) bool {
				return n.Grouping == plan.Sets && plan.All(n.Sets, func(set []plan.Col) bool { return slices.Contains(set, key) })
			})
		}
		return plan.SetOf(keys...), "GROUP BY", true
	case *plan.Window:
		return plan.SetOf(n.PartitionBy...), "a window", true
	case *plan.Limit:
		return plan.SetOf(n.By...), "LIMIT BY", true
	case *plan.Sort:
		if !n.Fills() {
			return plan.Outputs(n), "ORDER BY", false
		}
	case *plan.ArrayJoin:
		return plan.Outputs(n.Input), "ARRAY JOIN", false
	}
	return nil, "", false
}

// readsExact reports whether rows that are equal as keys are alike to e.
func (r *rewriter) readsExact(e plan.Expr) bool {
	return !slices.ContainsFunc(r.Types(plan.Exprs(plan.Reads(e).List())...), plan.Type.IsFloat)
}

// movable splits conditions into those that pass an operator and those that stay above it.
func (r *rewriter) movable(conds []plan.Expr, operator string, passes func(plan.Expr) bool) (down, kept []plan.Expr) {
	if !r.enabled(pushFilters) {
		return nil, conds
	}
	for _, cond := range conds {
		// A condition that may fail must not overtake one that guards it.
		if passes(cond) && (len(kept) == 0 || r.CannotFail(cond)) {
			down = append(down, cond)
		} else {
			kept = append(kept, cond)
		}
	}
	if len(down) > 0 {
		r.fired(pushFilters, r.show(down...)+" goes beneath "+operator)
	}
	return down, kept
}

// maxGrowth keeps substitution through many layers from multiplying an expression.
const maxGrowth = 200

func small(grown, original plan.Expr) bool { return size(grown) <= size(original)+maxGrowth }

func size(e plan.Expr) int {
	n := 0
	plan.Contains(e, func(plan.Expr) bool { n++; return false })
	return n
}
