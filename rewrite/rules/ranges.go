package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// bound is "column op literal", for a literal whose order is known.
type bound struct {
	at     int
	col    plan.Col
	op     string
	value  *plan.Const
	domain *domain
}

// maxBounds keeps the comparison of each bound with every other cheap.
const maxBounds = 64

// boundPairs calls visit with each ordered pair of bounds on one column, until it returns true.
func (r *rewriter) boundPairs(conds []plan.Expr, visit func(a, b bound) bool) {
	var bounds []bound
	for i, cond := range conds {
		subject, op, constant, ok := plan.Compared(cond)
		col, named := subject.(plan.Col)
		if value, written := constant.(*plan.Const); ok && named && written && len(bounds) < maxBounds {
			bounds = append(bounds, bound{at: i, col: col, op: op, value: value})
		}
	}
	for _, a := range bounds {
		for _, b := range bounds {
			if a.at == b.at || a.col != b.col {
				continue
			}
			a.domain = domainOf(r.Type(a.col))
			_, okA := a.domain.literal(a.value)
			if _, okB := a.domain.literal(b.value); okA && okB && visit(a, b) {
				return
			}
		}
	}
}

// implies reports whether every value that passes "a x" passes "b y", and if so records what that assumes of x and y.
func (r *rewriter) implies(a bound, op string, y *plan.Const) bool {
	verdict := implication(a.op, op)
	if !verdict(a.domain.compare(a.value.SQL, y.SQL)) {
		return false
	}
	a.domain.assume(r.Env, a.value, y, verdict)
	return true
}

// implication tries a value at, between and beyond two literals, which stand at 0 and 2 in the given order.
func implication(known, wanted string) func(order int) bool {
	return func(order int) bool {
		x, y := 0, -2*order
		for v := -3; v <= 3; v++ {
			if verdicts[known](v-x) && !verdicts[wanted](v-y) {
				return false
			}
		}
		return true
	}
}

// mergeRanges drops a bound that another on the same column implies: x > 5 AND x > 3 is x > 5.
// The one that stays takes the earlier place, as the other may have guarded what is between them.
func mergeRanges(r *rewriter, conds []plan.Expr) (merged []plan.Expr, reason string) {
	r.boundPairs(conds, func(a, b bound) bool {
		if r.implies(a, b.op, b.value) {
			merged = slices.Clone(conds)
			merged[min(a.at, b.at)] = conds[a.at]
			merged = slices.Delete(merged, max(a.at, b.at), max(a.at, b.at)+1)
			reason = r.show(conds[a.at]) + " implies " + r.show(conds[b.at])
		}
		return reason != ""
	})
	return merged, reason
}

// findContradiction makes a filter false if one bound implies the opposite of another.
func findContradiction(r *rewriter, n *plan.Filter) (found plan.Node, reason string) {
	r.boundPairs(n.Conds, func(a, b bound) bool {
		if r.implies(a, plan.Negated[b.op], b.value) {
			found, reason = &plan.Filter{Input: n.Input, Conds: []plan.Expr{plan.False}}, "no row has both "+r.show(n.Conds[a.at], n.Conds[b.at])
		}
		return found != nil
	})
	return found, reason
}

// removeRepeatedConditions keeps the first of conditions that say the same, such as a = b and b = a.
func removeRepeatedConditions(r *rewriter, conds []plan.Expr) ([]plan.Expr, string) {
	var kept, repeated []plan.Expr
	for _, cond := range conds {
		if says(kept, cond) && !plan.Volatile(cond) {
			repeated = append(repeated, cond)
		} else {
			kept = append(kept, cond)
		}
	}
	if repeated == nil {
		return nil, ""
	}
	return kept, r.show(repeated...) + " is said twice"
}
