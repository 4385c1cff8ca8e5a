package bind

import (
	"slices"

	"shardwise/rewrite/plan"
)

// comparableIn gives a value and a subquery's column one numeric type. The server would cut 1.5 down to fit a set of integers.
func (s *scope) comparableIn(call *plan.Call) *plan.Call {
	rows, ok := call.Args[1].(*plan.Subquery)
	if !ok || len(rows.Cols) != 1 {
		return call
	}
	types := s.env.Types(call.Args[0], rows.Cols[0])
	if !types[0].IsDecimal() || types[0].Base() == types[1].Base() || !types[1].IsDecimal() && !types[1].IsInteger() {
		return call
	}
	common := s.env.CommonType(types)
	member := s.env.Define(s.env.Convert(rows.Cols[0], common))
	return call.With(s.env.Convert(call.Args[0], common), &plan.Subquery{Kind: plan.Set, Plan: plan.Extend(rows.Plan, member), Cols: []plan.Col{member.Col}})
}

// threeValuedIn is unknown where ClickHouse ignores a NULL in the set.
func (s *scope) threeValuedIn(call *plan.Call) plan.Expr {
	connective := map[string]string{"in": "or", "notIn": "and"}[call.Name]
	values := call.Args[:1]
	if row, ok := plan.IsCall(call.Args[0], "tuple"); ok {
		values = row.Args
	}
	nullable := func(exprs []plan.Expr) bool { return slices.ContainsFunc(s.env.Types(exprs...), plan.Type.IsNullable) }
	negated := func(in plan.Expr) plan.Expr {
		if call.Name == "notIn" {
			return plan.Fn("not", in)
		}
		return in
	}
	rows, ok := call.Args[1].(*plan.Subquery)
	if !ok {
		items, _ := plan.ListItems(call.Args[1])
		hasNull := plan.Contains(call.Args[1], func(e plan.Expr) bool { return plan.Equal(e, plan.Null) })
		switch {
		case len(values) == 1 && !plan.All(items, plan.Constant) && nullable(items):
			return negated(plan.Or(plan.Map(items, func(item plan.Expr) plan.Expr { return plan.Fn("equals", values[0], item) })...))
		case len(values) == 1 && hasNull:
			return plan.Fn(connective, call, plan.Null)
		case len(values) > 1 && (hasNull || nullable(values)) && plan.All(items, func(item plan.Expr) bool { return isRow(item, len(values)) }):
			return negated(plan.Or(plan.Map(items, func(item plan.Expr) plan.Expr { return rowsEqual(values, item.(*plan.Call).Args) })...))
		}
		return call
	}
	copyRows := func() *plan.Subquery {
		copied, rename := s.env.Copy(rows.Plan)
		return &plan.Subquery{Kind: plan.Set, Plan: copied, Cols: plan.Map(rows.Cols, rename)}
	}
	if len(values) != len(rows.Cols) || !nullable(values) && !nullable(plan.Exprs(rows.Cols)) {
		return call
	}
	if len(values) > 1 {
		maybe := copyRows()
		undecided := plan.Where(maybe.Plan, plan.Fn("ifNull", rowsEqual(values, plan.Exprs(maybe.Cols)), plan.True))
		return negated(plan.Fn("or", call.Named("in"), decidedIfEmpty("or", plan.Null, undecided)))
	}
	result := s.unknownIfAnyNull(connective, call, copyRows())
	if nullable(values) {
		result = decidedIfEmpty(connective, result, copyRows().Plan)
	}
	return result
}

func isRow(e plan.Expr, width int) bool {
	row, ok := plan.IsCall(e, "tuple")
	return ok && len(row.Args) == width
}

func rowsEqual(a, b []plan.Expr) plan.Expr {
	terms := make([]plan.Expr, len(a))
	for i := range a {
		terms[i] = plan.Fn("equals", a[i], b[i])
	}
	return plan.And(terms...)
}
