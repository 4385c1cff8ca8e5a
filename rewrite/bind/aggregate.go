package bind

import (
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

func isAggregate(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Aggregate
}

func hasAggregate(e plan.Expr) bool { return plan.Contains(e, isAggregate) }

// aggregate adds the Aggregate, and restates the later clauses in terms of its output.
func (p *pipeline) aggregate(sel *syntax.Select, form plan.Grouping, sets [][]plan.Expr) {
	agg := &plan.Aggregate{Grouping: form, Totals: sel.Totals}
	keys := p.realKeys(agg, plan.Unique(plan.Map(slices.Concat(sets...), p.lift)))
	keyCols := p.keyColumns(agg, keys)
	keyOf := func(e plan.Expr) (plan.Col, bool) {
		i := slices.IndexFunc(keys, func(key plan.Expr) bool { return plan.Equal(key, e) })
		if i < 0 {
			return 0, false
		}
		return keyCols[i], true
	}
	agg.Keys = plan.UniqueCols(keyCols)
	p.groupingSets(agg, plan.Map(sets, func(set []plan.Expr) []plan.Col {
		return plan.Map(set, func(e plan.Expr) plan.Col { col, _ := keyOf(p.lift(e)); return col })
	}))

	renamed := map[plan.Col]plan.Expr{}
	for i, key := range keys {
		if col, ok := key.(plan.Col); ok {
			renamed[col] = keyCols[i]
		}
	}
	var restate func(plan.Expr) plan.Expr
	restate = func(e plan.Expr) plan.Expr {
		if col, ok := keyOf(e); ok && (!plan.Constant(e) || agg.Grouping != plan.Plain) {
			return col
		}
		switch e := e.(type) {
		case *plan.Subquery:
			return plan.Substitute(e, renamed)
		case *plan.Call:
			if e.Name == "grouping" {
				return p.addAggregate(agg, e.With(plan.Map(e.Args, func(arg plan.Expr) plan.Expr { return plan.Replace(arg, restate) })...))
			}
			if e.Aggregate {
				return p.aggregateValue(agg, e)
			}
		}
		return nil
	}
	p.eachLater(func(e plan.Expr) plan.Expr { return plan.Replace(p.alreadyLifted(e), restate) })
	agg.Input, p.lifted = p.node, nil
	p.node = agg
	p.checkGrouped(agg)
	if agg.Grouping == plan.Sets && len(agg.Keys) == 0 && !p.ansi {
		plan.Refuse("GROUPING SETS has no key")
	}
	if p.ansi && !agg.Totals && agg.HasEmptySet() {
		// If no aggregate is read, a node loses the row of the empty set.
		agg.Having = plan.Fn("greaterOrEquals", plan.Agg("count"), plan.Int(0))
	}
	if agg.Totals && p.having != nil {
		agg.Having, p.having = plan.And(p.finishCond(p.having)...), nil
	}
}

func (p *pipeline) aggregateValue(agg *plan.Aggregate, call *plan.Call) plan.Expr {
	if slices.ContainsFunc(call.Args, hasAggregate) {
		fail(exception.IllegalAggregation, "An aggregate function is found inside %s", call.Name)
	}
	call = call.With(plan.Map(call.Args, func(arg plan.Expr) plan.Expr { return p.finish(p.lift(arg)) })...)
	mayBeEmpty := len(agg.Keys) == 0 || agg.Grouping != plan.Plain || strings.HasSuffix(call.Name, "If")
	value := func(call *plan.Call) plan.Expr {
		return p.dialectAggregate(call, mayBeEmpty, func(call *plan.Call) plan.Expr { return p.addAggregate(agg, call) })
	}
	switch {
	case p.ansi || !p.hoistsArithmetic:
	case (call.Name == "sum" || call.Name == "avg") && !p.nullForEmpty && p.env.CutsDigits(call):
		return p.hoistQuotient(call, value)
	case mayBeEmpty:
		return p.hoistConstant(call, value)
	}
	return value(call)
}

// dialectAggregate gives an aggregate, in GROUP BY or over a window, its result for no rows and too few.
func (p *pipeline) dialectAggregate(call *plan.Call, mayBeEmpty bool, add func(*plan.Call) plan.Expr) plan.Expr {
	nanIsNull := false
	if p.ansi {
		call, nanIsNull = p.standardAggregate(call)
	}
	if p.nullForEmpty || p.ansi && mayBeEmpty {
		call = p.orNull(call)
	}
	value := add(call)
	if nanIsNull {
		return plan.Fn("if", plan.Fn("isNaN", value), plan.Null, value)
	}
	return value
}

// orNull makes an aggregate NULL for no rows, unless it is one like count that is never NULL.
func (p *pipeline) orNull(call *plan.Call) *plan.Call {
	if len(call.Args) == 0 || strings.Contains(call.Name, "OrNull") || p.env.Type(call).IsNullable() {
		return call
	}
	if strings.HasSuffix(call.Name, "State") || strings.HasSuffix(call.Name, "Merge") {
		plan.Refuse("%s must be NULL for no rows", call.Name)
	}
	if base, _, _ := plan.FactsOfAggregate(call); base == "count" || strings.HasPrefix(base, "uniq") || !p.env.Type(call).CanBeNullable() {
		return call
	}
	if name, ok := strings.CutSuffix(call.Name, "If"); ok {
		return call.Named(name + "OrNullIf")
	}
	return call.Named(call.Name + "OrNull")
}

func (p *pipeline) addAggregate(agg *plan.Aggregate, call *plan.Call) plan.Col {
	i := slices.IndexFunc(agg.Aggs, func(item plan.Item) bool { return plan.Equal(item.Expr, call) })
	if i < 0 {
		i, agg.Aggs = len(agg.Aggs), append(agg.Aggs, p.env.Define(call))
	}
	return agg.Aggs[i].Col
}

func (p *pipeline) checkGrouped(agg *plan.Aggregate) {
	lost := plan.Outputs(agg.Input).Minus(plan.Outputs(agg))
	p.eachLater(func(e plan.Expr) plan.Expr {
		if cols := lost.Pick(plan.Reads(e).List()); len(cols) > 0 {
			fail(exception.NotAnAggregate, "Column %s is not under an aggregate function and not in GROUP BY keys", syntax.QuoteIdent(p.env.Name(cols[0])))
		}
		return e
	})
}
