package rules

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"

	"shardwise/rewrite/plan"
)

// rejectsDefaults reports whether a condition is false when each of cols has its type's default: zero, the empty string or 1970.
func (r *rewriter) rejectsDefaults(cond plan.Expr, cols plan.ColSet) bool {
	rejects := func(e plan.Expr) bool { return r.rejectsDefaults(e, cols) }
	call, ok := cond.(*plan.Call)
	if !ok || !plan.Reads(cond).Meets(cols) {
		return false
	}
	switch call.Name {
	case "and":
		return slices.ContainsFunc(call.Args, rejects)
	case "or":
		return plan.All(call.Args, rejects)
	case "in":
		col, items := r.allowedValues(call)
		return cols.Has(col) && plan.All(items, func(item plan.Expr) bool { return rejects(plan.Fn("equals", col, item)) })
	}
	subject, op, constant, ok := plan.Compared(cond)
	col, named := subject.(plan.Col)
	literal, written := constant.(*plan.Const)
	if !ok || !named || !written || !cols.Has(col) {
		return false
	}
	t, verdict := r.Type(col), verdicts[op]
	fails := func(values ...string) bool {
		order, known := orderOfDefault(t, values[0])
		return known && !verdict(order)
	}
	if !fails(literal.SQL) {
		return false
	}
	r.Assume(fails, literal)
	return true
}

// afterEpoch matches a day or time that is after 1970 began in every zone, and that no type overflows on.
var afterEpoch = regexp.MustCompile(`^'(19[89]\d|20\d\d)-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])( [\d:.]+)?'$`)

// orderOfDefault compares a type's default with a literal.
func orderOfDefault(t plan.Type, literal string) (order int, known bool) {
	switch {
	case t.IsInteger() || t.IsDecimal() || t.IsFloat():
		value, err := strconv.ParseFloat(literal, 64)
		return cmp.Compare(0, value), err == nil && !math.IsNaN(value)
	case t.Base() == "String" && texts.holds(literal):
		return texts.compare("''", literal), true
	}
	return -1, t.IsTemporal() && afterEpoch.MatchString(literal)
}
