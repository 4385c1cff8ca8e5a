package rules

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

// onAggregates makes a pattern of a rule that finds a cheaper way to one aggregate.
// Its result may read the keys and call aggregates, and must have the type of the old one.
func onAggregates(rule func(*rewriter, *plan.Aggregate, *plan.Call) plan.Expr) func(*rewriter, plan.Node) (plan.Node, string) {
	return on(func(r *rewriter, n *plan.Aggregate) (plan.Node, string) {
		grouped, items := *n, plan.Passing(n.Columns())
		grouped.Aggs = nil
		var reasons []string
		for i, agg := range n.Aggs {
			value := rule(r, n, agg.Expr.(*plan.Call))
			switch {
			case value == nil || !isAggregate(value) && (n.Totals || n.Having != nil):
				grouped.Aggs = append(grouped.Aggs, agg)
				continue
			case isAggregate(value):
				grouped.Aggs = append(grouped.Aggs, plan.Item{Col: agg.Col, Expr: value})
			default:
				items[len(n.Keys)+i].Expr = plan.Replace(value, func(part plan.Expr) plan.Expr {
					if !isAggregate(part) {
						return nil
					}
					inner := r.Define(part)
					grouped.Aggs = append(grouped.Aggs, inner)
					return inner.Col
				})
			}
			reasons = append(reasons, r.show(agg.Expr)+" comes to "+r.show(value))
		}
		switch {
		case reasons == nil:
			return nil, ""
		case plan.All(items, plan.Item.Passes):
			return &grouped, strings.Join(reasons, "; ")
		}
		return &plan.Project{Input: &grouped, Items: items}, strings.Join(reasons, "; ")
	})
}

func isAggregate(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Aggregate
}

// calls reports whether an aggregate is one of the named, with so many arguments and no modifier.
func calls(call *plan.Call, args int, names ...string) bool {
	return len(call.Args) == args && call.Nulls == "" && call.Params == nil && slices.Contains(names, call.Name)
}

// normalizeCount writes each way of counting rows as count(), which a node answers without reading a column.
func normalizeCount(r *rewriter, _ *plan.Aggregate, call *plan.Call) plan.Expr {
	if !calls(call, 1, "count", "sum") {
		return nil
	}
	counts := isTrue(call.Args[0])
	if call.Name == "count" && !counts {
		col, named := call.Args[0].(plan.Col)
		_, counts = integers.literal(call.Args[0])
		counts = counts || named && hasNoNulls(r.Type(col))
	}
	if !counts {
		return nil
	}
	return plan.Agg("count")
}

// sumIfToCountIf counts the rows that a sum would add 1 for. A NULL condition counts in neither.
func sumIfToCountIf(r *rewriter, _ *plan.Aggregate, call *plan.Call) plan.Expr {
	var cond plan.Expr
	if calls(call, 2, "sumIf") && isTrue(call.Args[0]) {
		cond = call.Args[1]
	} else if calls(call, 1, "sum") {
		if choice, ok := plan.IsCall(call.Args[0], "if", "multiIf"); ok && len(choice.Args) == 3 && isTrue(choice.Args[1]) && isFalse(choice.Args[2]) {
			cond = choice.Args[0]
		}
	}
	if cond == nil {
		return nil
	}
	if types := r.Types(call, cond); types[0] != "UInt64" || types[1].Base() != "UInt8" && types[1].Base() != "Bool" {
		return nil
	}
	return plan.Agg("countIf", cond)
}

// removeAggregateOfKey takes the key itself for its min, max or any, as a group has one value of it.
// Grouping sets blank the key in some rows, and not the aggregate.
func removeAggregateOfKey(r *rewriter, n *plan.Aggregate, call *plan.Call) plan.Expr {
	if !n.Simple() || !calls(call, 1, "min", "max", "any", "anyLast") {
		return nil
	}
	for _, key := range plan.ItemsOf(n.Input, n.Keys...) {
		if (call.Args[0] == plan.Expr(key.Col) || plan.Equal(call.Args[0], key.Expr) && !plan.Volatile(key.Expr)) && r.Type(key.Col).IsExact() {
			return r.Convert(key.Col, r.Type(call))
		}
	}
	return nil
}

// moveFunctionOutOfAny computes f(any(x)) once a group in place of any(f(x)) once a row.
// The two differ for no rows, and where any skips a NULL. A string may be wider than f of it, so it is left.
func moveFunctionOutOfAny(r *rewriter, n *plan.Aggregate, call *plan.Call) plan.Expr {
	if !n.Simple() || len(n.Keys) == 0 || !calls(call, 1, "any", "anyLast") {
		return nil
	}
	read := plan.Reads(call).List()
	if _, computed := call.Args[0].(*plan.Call); !computed || len(read) != 1 || plan.HasSubquery(call) {
		return nil
	}
	if _, ok := plan.Restate(call.Args[0], plan.Passing(read)); !ok || !hasNoNulls(r.Type(read[0])) || r.Type(read[0]).IsString() {
		return nil
	}
	value := plan.Substitute(call.Args[0], map[plan.Col]plan.Expr{read[0]: call.With(read[0])})
	if types := r.Types(call, value); types[0] != types[1] || !hasNoNulls(types[0]) {
		return nil
	}
	return value
}

// unwrapInjectiveInUniq counts the different x in place of the different f(x). One node does the same, for any
// type, but not for the first half of a split aggregate. An estimate agrees with that node's only if it hashes x too.
func unwrapInjectiveInUniq(r *rewriter, _ *plan.Aggregate, call *plan.Call) plan.Expr {
	if !slices.Contains([]string{"uniq", "uniqExact", "uniqHLL12", "uniqCombined", "uniqCombined64"}, call.Name) {
		return nil
	}
	bare := plan.MapOperands(call, func(arg plan.Expr) plan.Expr {
		// The server keeps toNullable and its like.
		if f, ok := arg.(*plan.Call); ok && unwrapped(f) == arg && len(f.Args) == 1 && !plan.Constant(f) &&
			(plan.FactsOf(f.Name)&(plan.Injective|plan.Spelling) != 0 || f.Name == "tuple") {
			return f.Args[0]
		}
		return arg
	})
	if bare == plan.Expr(call) || r.Type(bare) != r.Type(call) {
		return nil
	}
	return bare
}

// distinctAggregateToSet gathers a set of the values and aggregates that. Sets merge, so any number
// of DISTINCT aggregates share one pass over each shard, and no row has to move.
func distinctAggregateToSet(r *rewriter, _ *plan.Aggregate, call *plan.Call) plan.Expr {
	if !calls(call, 1, "sumDistinct", "avgDistinct", "sumDistinctOrNull", "avgDistinctOrNull") {
		return nil
	}
	types := r.Types(call.Args[0], call)
	if !types[0].IsInteger() && !types[0].IsDecimal() {
		return nil
	}
	base, _, _ := strings.Cut(call.Name, "Distinct")
	if types[1].IsNullable() {
		base += "OrNull"
	}
	value := plan.Fn("arrayReduce", plan.String(base), plan.Agg("groupUniqArray", call.Args[0]))
	if r.Type(value) != types[1] {
		return nil
	}
	return value
}

// reuseAggregate computes once what other rules have made equal, such as count(1) and count().
func reuseAggregate(r *rewriter, n *plan.Aggregate) (plan.Node, string) {
	for i, agg := range n.Aggs {
		first := slices.IndexFunc(n.Aggs, func(other plan.Item) bool { return plan.Equal(other.Expr, agg.Expr) })
		if first < i && n.Having == nil && !n.Totals && !plan.Volatile(agg.Expr) {
			fewer := *n
			fewer.Aggs = slices.Delete(slices.Clone(n.Aggs), i, i+1)
			return computing(&fewer, n.Columns(), plan.Item{Col: agg.Col, Expr: n.Aggs[first].Col}), r.show(agg.Expr) + " is wanted twice"
		}
	}
	return nil, ""
}

// removeNeedlessDistinct drops a DISTINCT over rows that all differ already.
func removeNeedlessDistinct(r *rewriter, n *plan.Aggregate) (plan.Node, string) {
	if !n.Simple() || n.Having != nil || len(n.Aggs) > 0 || len(n.Keys) == 0 || plan.HasTotals(n.Input) || !r.UniqueOn(n.Input, plan.SetOf(n.Keys...)) {
		return nil, ""
	}
	return plan.Keep(n.Input, n.Keys), "no two rows agree on " + r.show(plan.Exprs(n.Keys)...)
}
