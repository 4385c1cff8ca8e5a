package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// onSortKeys makes a pattern of a rule that says whether the key at a position can go. WITH FILL gives every key a use.
func onSortKeys(needless func(r *rewriter, n *plan.Sort, at int) bool, because string) func(*rewriter, plan.Node) (plan.Node, string) {
	return on(func(r *rewriter, n *plan.Sort) (plan.Node, string) {
		if len(n.Keys) < 2 || n.Fills() || slices.ContainsFunc(n.Keys, func(key plan.SortKey) bool { return key.Collate != "" }) {
			return nil, ""
		}
		for i, key := range n.Keys {
			if needless(r, n, i) {
				return &plan.Sort{Input: n.Input, Keys: slices.Delete(slices.Clone(n.Keys), i, i+1)}, r.show(key.Col) + because
			}
		}
		return nil, ""
	})
}

// repeatsSortKey is true of a key that only sees rows which are tied on it.
func repeatsSortKey(_ *rewriter, n *plan.Sort, at int) bool {
	return slices.Contains(plan.SortCols(n.Keys[:at]), n.Keys[at].Col)
}

// breaksNoTie is true of a key if rows that are tied on the earlier ones are tied on it too, or if there are no such rows.
func breaksNoTie(r *rewriter, n *plan.Sort, at int) bool {
	earlier := plan.SortCols(n.Keys[:at])
	if at == 0 || repeatsSortKey(r, n, at) {
		return false
	}
	if _, derived := r.derive(plan.ItemsOf(n.Input, n.Keys[at].Col)[0].Expr, plan.ItemsOf(n.Input, earlier...)); derived {
		return true
	}
	return r.UniqueOn(n.Input, plan.SetOf(earlier...)) && plan.All(r.Types(plan.Exprs(earlier)...), plan.Type.IsExact)
}

// coarsensNextKey is true of f(x) just before x, if f never reverses x's order: x alone then sorts alike, and may be
// the table's order. Alone, f(x) must stay, for it has more ties. Clocks go back in other zones, and wider types wrap.
func coarsensNextKey(r *rewriter, n *plan.Sort, at int) bool {
	if at+1 == len(n.Keys) {
		return false
	}
	key, next := n.Keys[at], n.Keys[at+1]
	items := plan.ItemsOf(n.Input, key.Col, next.Col)
	call, ok := items[0].Expr.(*plan.Call)
	if !ok || plan.FactsOf(call.Name)&plan.Monotonic == 0 || len(call.Args) != 1 || !plan.Equal(call.Args[0], items[1].Expr) ||
		plan.Volatile(call) || key.Descending != next.Descending || key.NullsFirst != next.NullsFirst {
		return false
	}
	types := r.Types(next.Col, key.Col)
	return types[0].Base() == "DateTime('UTC')" || types[0].Base() == "Date" && (types[1].Base() == "Date" || types[1].IsInteger())
}

// removeDerivedLimitKey drops from LIMIT BY a column that repeats the others or is a function of them, as it splits no group.
func removeDerivedLimitKey(r *rewriter, n *plan.Limit) (plan.Node, string) {
	source := n.Input
	if sort, ok := source.(*plan.Sort); ok && !sort.Fills() {
		source = sort.Input
	}
	keys := plan.ItemsOf(source, n.By...)
	for i, key := range slices.Backward(keys) {
		others := slices.Delete(slices.Clone(keys), i, i+1)
		if _, derived := r.derive(key.Expr, others); derived {
			fewer := *n
			fewer.By = plan.Defined(others)
			return &fewer, r.show(key.Expr) + " follows from the other columns of LIMIT BY"
		}
	}
	return nil, ""
}

// plainRange returns the bounds of a limit that keeps one run of rows.
func plainRange(n *plan.Limit) (count, offset uint64, ok bool) {
	count, offset, ok = n.Range()
	return count, offset, ok && n.By == nil && !n.WithTies && !plan.HasTotals(n)
}

// mergeLimits takes a range of a range at once.
func mergeLimits(_ *rewriter, n *plan.Limit) (plan.Node, string) {
	inner, ok := n.Input.(*plan.Limit)
	if !ok {
		return nil, ""
	}
	count, offset, outerPlain := plainRange(n)
	innerCount, innerOffset, innerPlain := plainRange(inner)
	if !outerPlain || !innerPlain || offset >= innerCount {
		return nil, ""
	}
	merged := &plan.Limit{Input: inner.Input, Count: plan.Int(int64(min(count, innerCount-offset)))}
	if offset+innerOffset > 0 {
		merged.Offset = plan.Int(int64(offset + innerOffset))
	}
	return merged, "one limit does the work of two"
}
