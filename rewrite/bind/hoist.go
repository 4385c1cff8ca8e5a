package bind

import (
	"slices"

	"shardwise/rewrite/plan"
)

// A node moves arithmetic with a constant out of an aggregate. A plan does the same where that changes the result.

// withConstant returns an aggregate's argument if it is such arithmetic, and the place of the constant in it.
func withConstant(call *plan.Call) (op *plan.Call, at int, ok bool) {
	if len(call.Args) != 1 {
		return nil, 0, false
	}
	op, ok = plan.IsCall(call.Args[0], "plus", "minus", "multiply", "divide")
	if !ok || len(op.Args) != 2 || plan.Constant(op.Args[0]) == plan.Constant(op.Args[1]) {
		return nil, 0, false
	}
	return op, slices.IndexFunc(op.Args, plan.Constant), true
}

// hoistQuotient reads sum(x / 7) as sum(x) / 7, and avg likewise. A decimal's digits are then cut once, and not in each row.
func (p *pipeline) hoistQuotient(call *plan.Call, value func(*plan.Call) plan.Expr) plan.Expr {
	op, at, ok := withConstant(call)
	if !ok || op.Name == "divide" && at == 0 || call.Name == "sum" && (op.Name == "plus" || op.Name == "minus") {
		return value(call)
	}
	args, inner := slices.Clone(op.Args), call.With(op.Args[1-at])
	args[1-at] = inner
	// A node keeps the call whose type would change.
	if types, err := p.env.TryTypes(call, op.With(args...)); err != nil || types[0] != types[1] {
		return value(call)
	}
	args[1-at] = p.hoistQuotient(inner, value)
	return op.With(args...)
}

// hoistConstant reads min(x + 1) as min(x) + 1, and min(x * -2) as max(x) * -2, as a node does.
// For no rows those are 1 and -0, not 0.
func (p *pipeline) hoistConstant(call *plan.Call, value func(*plan.Call) plan.Expr) plan.Expr {
	opposite := map[string]string{"min": "max", "max": "min", "sum": "sum"}[call.Name]
	op, at, ok := withConstant(call)
	if opposite == "" || !ok {
		return value(call)
	}
	switch factor, literal := op.Args[at].(*plan.Const); {
	case op.Name == "plus" || op.Name == "minus":
		if call.Name == "sum" {
			return value(call)
		} else if op.Name == "minus" && at == 0 {
			call = call.Named(opposite)
		}
	case literal && factor.Slot == 0 && factor.SQL[0] == '-' && (op.Name == "multiply" || at == 1) && p.env.Type(call).IsFloat():
		call = call.Named(opposite)
	default:
		return value(call)
	}
	args := slices.Clone(op.Args)
	args[1-at] = p.hoistConstant(call.With(args[1-at]), value)
	return op.With(args...)
}
