package rules

import (
	"slices"
	"strconv"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// onTerms makes a pattern of a rule about a filter's conditions and the terms of their ANDs and ORs.
// There only truth matters, so a replacement may have another type, and may be false for NULL.
func onTerms(rule func(*rewriter, plan.Expr) plan.Expr) func(*rewriter, plan.Node) (plan.Node, string) {
	return on(func(r *rewriter, n *plan.Filter) (plan.Node, string) {
		reason := ""
		var visit func(plan.Expr) plan.Expr
		visit = func(e plan.Expr) plan.Expr {
			if _, ok := plan.IsCall(e, "and", "or"); ok {
				e = plan.MapOperands(e, visit)
			}
			replaced := rule(r, e)
			if replaced == nil {
				return e
			}
			reason = r.show(e) + " comes to " + r.show(replaced)
			return replaced
		}
		conds := plan.Map(n.Conds, visit)
		if reason == "" {
			return nil, ""
		}
		conds = slices.DeleteFunc(plan.Conjuncts(plan.And(conds...)), isTrue)
		if len(conds) == 0 {
			return n.Input, reason
		}
		return &plan.Filter{Input: n.Input, Conds: conds}, reason
	})
}

func isTrue(e plan.Expr) bool  { return plan.Equal(e, plan.True) }
func isFalse(e plan.Expr) bool { return plan.Equal(e, plan.False) }

func truth(value bool) plan.Expr {
	if value {
		return plan.True
	}
	return plan.False
}

// foldConstants decides a term that is the same for all rows, and then the AND or OR that it decides.
func foldConstants(r *rewriter, e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Const:
		if e.Kind == plan.BoolConst || e.Kind == plan.NullConst {
			return truth(e.SQL == "true")
		}
	case *plan.Call:
		switch e.Name {
		case "and":
			return foldConnective(e, plan.False, isTrue, plan.And)
		case "or":
			return foldConnective(e, plan.True, isFalse, plan.Or)
		case "isNull", "isNotNull":
			if col, ok := unwrapped(e.Args[0]).(plan.Col); ok && hasNoNulls(r.Type(col)) {
				return truth(e.Name == "isNotNull")
			}
		}
		return r.foldComparison(e)
	}
	return nil
}

func foldConnective(call *plan.Call, decisive plan.Expr, neutral func(plan.Expr) bool, connect func(...plan.Expr) plan.Expr) plan.Expr {
	if plan.Has(call.Args, decisive) {
		return decisive
	}
	if dropped, kept := plan.Partition(call.Args, neutral); len(dropped) > 0 {
		return connect(kept...)
	}
	return nil
}

func (r *rewriter) foldComparison(call *plan.Call) plan.Expr {
	verdict := verdicts[call.Name]
	if verdict == nil {
		return nil
	}
	for _, d := range []*domain{integers, texts} {
		a, okA := d.literal(unwrapped(call.Args[0]))
		b, okB := d.literal(unwrapped(call.Args[1]))
		if okA && okB {
			d.assume(r.Env, a, b, verdict)
			return truth(verdict(d.compare(a.SQL, b.SQL)))
		}
	}
	return nil
}

// pushNot moves NOT inwards, so that other rules see comparisons. De Morgan's laws hold with NULLs too.
// NOT (a < b) is a >= b only if neither side can be NaN.
func pushNot(r *rewriter, e plan.Expr) plan.Expr {
	not, ok := plan.IsCall(e, "not")
	if !ok {
		return nil
	}
	call, ok := not.Args[0].(*plan.Call)
	if !ok {
		return nil
	}
	negated := plan.Map(call.Args, func(arg plan.Expr) plan.Expr { return plan.Fn("not", arg) })
	switch call.Name {
	case "and":
		return plan.Or(negated...)
	case "or":
		return plan.And(negated...)
	case "isNull":
		return call.Named("isNotNull")
	case "isNotNull":
		return call.Named("isNull")
	case "not":
		if inner, ok := call.Args[0].(*plan.Call); ok && plan.FactsOf(inner.Name)&plan.Comparison != 0 {
			return inner
		}
	}
	if opposite := plan.Negated[call.Name]; opposite != "" && r.alwaysOrdered(call.Args) {
		return call.Named(opposite)
	}
	return nil
}

// alwaysOrdered reports whether of two values that are not NULL one is always less, or they are equal. That fails
// for NaN, and for a string that the other side's type cannot hold, which makes every comparison false.
func (r *rewriter) alwaysOrdered(sides []plan.Expr) bool {
	numbers, others := plan.Partition(sides, func(e plan.Expr) bool { _, ok := integers.literal(e); return ok })
	types := r.Types(others...)
	spelled, rest := plan.Partition(types, plan.Type.IsString)
	return plan.All(types, plan.Type.IsExact) && (len(spelled) == 0 || len(rest)+len(numbers) == 0)
}

// exposeColumns compares a column itself, not the Nullable or wider copy that a join or a union made of it.
// The value is the same, and indexes, shard skipping and inference all look for a plain column.
func exposeColumns(r *rewriter, e plan.Expr) plan.Expr {
	call, ok := e.(*plan.Call)
	if !ok || plan.FactsOf(call.Name)&plan.Comparison == 0 && call.Name != "in" || plan.HasSubquery(call) {
		return nil
	}
	for i, arg := range call.Args {
		col, ok := r.beforeWidening(arg).(plan.Col)
		// A string is read as the type of what it is compared with.
		if !ok || arg == plan.Expr(col) || !plan.Constant(call.Args[1-i]) || plan.Underlying(arg) != plan.Expr(col) && !allIntegers(call.Args[1-i]) {
			continue
		}
		args := slices.Clone(call.Args)
		args[i] = col
		return call.With(args...)
	}
	return nil
}

func allIntegers(e plan.Expr) bool {
	items, ok := plan.ListItems(e)
	return ok && plan.All(items, func(item plan.Expr) bool { _, ok := integers.literal(item); return ok })
}

// beforeWidening sees through toNullable, and a cast of an integer column to a type that holds all its values.
func (r *rewriter) beforeWidening(e plan.Expr) plan.Expr {
	e = plan.Underlying(e)
	cast, ok := plan.IsCall(e, "_CAST")
	if !ok {
		return e
	}
	col, named := cast.Args[0].(plan.Col)
	target, written := texts.literal(cast.Args[1])
	if named && written && widens(r.Type(col), plan.Type(syntax.Unquote(target.SQL))) {
		return col
	}
	return e
}

func widens(from, to plan.Type) bool {
	bits := func(t plan.Type) int {
		n, _ := strconv.Atoi(strings.TrimLeft(string(t.Base()), "UInt"))
		return n
	}
	return from.IsInteger() && to.IsInteger() && bits(from) < bits(to) && (from.IsUnsigned() || !to.IsUnsigned()) && (to.IsNullable() || !from.IsNullable())
}

// equalityChainToIn makes one IN of an OR's equalities on a column, which is one lookup a row and can name shards.
// IN converts its list to the column's type, so the literals must need no conversion.
func equalityChainToIn(r *rewriter, e plan.Expr) plan.Expr {
	terms := plan.Disjuncts(e)
	if len(terms) < 2 {
		return nil
	}
	lists, counts := map[plan.Col][]plan.Expr{}, map[plan.Col]int{}
	cols := plan.Map(terms, func(term plan.Expr) plan.Col {
		col, items := r.allowedValues(term)
		lists[col], counts[col] = append(lists[col], items...), counts[col]+1
		return col
	})
	var merged []plan.Expr
	for i, col := range cols {
		if col == 0 || counts[col] == 1 {
			merged = append(merged, terms[i])
		} else if items, first := lists[col]; first {
			merged = append(merged, plan.Fn("in", col, plan.Fn("tuple", items...)))
			delete(lists, col)
		}
	}
	if len(merged) == len(terms) {
		return nil
	}
	return plan.Or(merged...)
}

// allowedValues reads "column = literal" or "column IN (literals)". The column is 0 for any other term.
func (r *rewriter) allowedValues(term plan.Expr) (plan.Col, []plan.Expr) {
	subject, op, constant, ok := plan.Compared(term)
	items := []plan.Expr{constant}
	if in, isIn := plan.IsCall(term, "in"); isIn {
		subject, op = in.Args[0], "equals"
		items, ok = plan.ListItems(in.Args[1])
	}
	col, named := subject.(plan.Col)
	if !ok || !named || op != "equals" || len(items) == 0 {
		return 0, nil
	}
	d := domainOf(r.Type(col))
	if d == dates || !plan.All(items, func(item plan.Expr) bool { _, ok := d.literal(item); return ok }) {
		return 0, nil
	}
	return col, items
}
