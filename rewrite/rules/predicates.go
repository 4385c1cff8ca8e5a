package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// factorOr takes out of an OR what all its branches say: (a AND b) OR (a AND c) is a AND (b OR c), with NULLs too.
// A factor that may fail stays, as an earlier term of its branch may guard it.
func factorOr(r *rewriter, conds []plan.Expr) ([]plan.Expr, string) {
	var factored, found []plan.Expr
	for _, cond := range conds {
		branches := plan.Map(plan.Disjuncts(cond), plan.Conjuncts)
		common, _ := plan.Partition(branches[0], func(term plan.Expr) bool {
			return len(branches) > 1 && plan.All(branches, func(branch []plan.Expr) bool { return says(branch, term) }) &&
				!plan.Volatile(term) && r.CannotFail(term)
		})
		if len(common) == 0 {
			factored = append(factored, cond)
			continue
		}
		found, factored = append(found, common...), append(factored, common...)
		rests := plan.Map(branches, func(branch []plan.Expr) []plan.Expr {
			return slices.DeleteFunc(branch, func(term plan.Expr) bool { return says(common, term) })
		})
		if plan.All(rests, func(rest []plan.Expr) bool { return len(rest) > 0 }) {
			factored = append(factored, plan.Or(plan.Map(rests, func(rest []plan.Expr) plan.Expr { return plan.And(rest...) })...))
		}
	}
	if found == nil {
		return nil, ""
	}
	return plan.Unique(factored), "every branch of an OR has " + r.show(found...)
}

// says reports whether the terms include one, perhaps with its sides exchanged.
func says(terms []plan.Expr, term plan.Expr) bool {
	if call, ok := term.(*plan.Call); ok && plan.Mirrored[call.Name] != "" && plan.Has(terms, plan.Fn(plan.Mirrored[call.Name], call.Args[1], call.Args[0])) {
		return true
	}
	return plan.Has(terms, term)
}
