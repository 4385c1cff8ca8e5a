package plan

import (
	"slices"
)

// Reads returns the columns that expressions read, their subqueries' outer columns among them.
func Reads(exprs ...Expr) ColSet {
	var cols ColSet
	for _, e := range exprs {
		Contains(e, func(part Expr) bool {
			switch part := part.(type) {
			case Col:
				cols.Add(part)
			case *Subquery:
				cols = cols.Union(Outer(part.Plan))
			}
			return false
		})
	}
	return cols
}

// Uses returns the columns that the operator itself reads.
func Uses(n Node) ColSet {
	var cols ColSet
	Mapper{
		Expr: func(e Expr) Expr { cols = cols.Union(Reads(e)); return e },
		Use:  func(c Col) Col { cols.Add(c); return c },
	}.Apply(n)
	return cols
}

// Outer returns the columns that a plan reads but does not produce.
func Outer(n Node) ColSet {
	outer := Uses(n).Minus(Outputs(n))
	var below ColSet
	for _, input := range Inputs(n) {
		outer, below = outer.Minus(Outputs(input)), below.Union(Outer(input))
	}
	return outer.Union(below)
}

// Constant reports whether e has one value for the whole query.
func Constant(e Expr) bool {
	_, named := e.(Col)
	return !named && Reads(e).Empty() && !Volatile(e) && !hasFreeVar(e, nil)
}

func hasFreeVar(e Expr, bound []Var) bool {
	switch e := e.(type) {
	case Var:
		return !slices.Contains(bound, e)
	case *Lambda:
		return hasFreeVar(e.Body, slices.Concat(bound, e.Params))
	case *Call:
		return slices.ContainsFunc(e.Args, func(arg Expr) bool { return hasFreeVar(arg, bound) })
	}
	return false
}

// InLambda reports whether e reads the parameter of a lambda around it.
func InLambda(e Expr) bool { return hasFreeVar(e, nil) }

// Volatile reports whether e may give two values for one row, so that it must be neither copied nor moved.
func Volatile(e Expr) bool { return callsAny(e, Random|Stateful) }

// NeedsAllRows reports whether an operator's expressions depend on which rows came before.
func NeedsAllRows(n Node) bool {
	// The binder lets no stateful function into ON, which can be long.
	if _, ok := n.(*Join); ok {
		return false
	}
	return slices.ContainsFunc(Expressions(n), func(e Expr) bool { return callsAny(e, Stateful) })
}

func callsAny(e Expr, facts Facts) bool {
	return Contains(e, func(part Expr) bool {
		call, ok := part.(*Call)
		return ok && FactsOf(call.Name)&facts != 0
	})
}

// CannotFail reports whether e is safe to evaluate on rows that the query would not have shown it.
func (env *Env) CannotFail(e Expr) bool {
	call, ok := e.(*Call)
	if !ok {
		if lambda, ok := e.(*Lambda); ok {
			return env.CannotFail(lambda.Body)
		}
		return true
	}
	if Constant(call) {
		return true
	}
	return env.total(call) && !slices.ContainsFunc(call.Args, func(arg Expr) bool { return !env.CannotFail(arg) })
}

func (env *Env) total(call *Call) bool {
	facts := FactsOf(call.Name)
	switch {
	case facts&Total != 0:
		return true
	case InLambda(call) || len(call.Args) == 0:
		return false
	case facts&Division != 0:
		divisor, ok := call.Args[len(call.Args)-1].(*Const)
		return ok && divisor.Slot == 0 && divisor.Kind == NumberConst && divisor.SQL[0] > '0' && divisor.SQL[0] <= '9' ||
			call.Name == "divide" && !slices.ContainsFunc(env.Types(call.Args...), Type.IsDecimal)
	case facts&Conversion != 0:
		from := env.Type(call.Args[0])
		return from.IsInteger() || from.IsTemporal() || from.IsDecimal()
	}
	return false
}

// NullIfNull reports whether e is NULL whenever all of cols are.
func NullIfNull(e Expr, cols ColSet) bool {
	switch e := e.(type) {
	case Col:
		return cols.Has(e)
	case *Call:
		args := e.Args
		if e.Name == "in" || e.Name == "notIn" {
			args = args[:1]
		}
		return FactsOf(e.Name)&Strict != 0 && slices.ContainsFunc(args, func(arg Expr) bool { return NullIfNull(arg, cols) })
	}
	return false
}

// RejectsNulls reports whether a condition cannot be true when all of cols are NULL.
func RejectsNulls(cond Expr, cols ColSet) bool {
	rejects := func(e Expr) bool { return RejectsNulls(e, cols) }
	if call, ok := cond.(*Call); ok {
		switch call.Name {
		case "and":
			return slices.ContainsFunc(call.Args, rejects)
		case "or":
			return All(call.Args, rejects)
		case "isNotNull":
			return NullIfNull(call.Args[0], cols)
		}
	}
	return NullIfNull(cond, cols)
}

// All reports whether every item passes the test.
func All[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// Ordering returns the Sort whose order n's rows come in, or nil.
func Ordering(n Node) *Sort {
	switch n := n.(type) {
	case *Sort:
		return n
	case *Filter, *Project, *Limit, *ArrayJoin:
		return Ordering(Inputs(n)[0])
	}
	return nil
}

// HasTotals reports whether n's result comes with a row of totals.
func HasTotals(n Node) bool {
	if agg, ok := n.(*Aggregate); ok {
		return agg.Totals
	}
	return slices.ContainsFunc(Inputs(n), HasTotals)
}

// UniqueOn reports whether no two rows agree on all of cols. With no cols, there is at most one row.
func (env *Env) UniqueOn(n Node, cols ColSet) bool {
	switch n := n.(type) {
	case *OneRow:
		return true
	case *Aggregate:
		return n.Grouping == Plain && (SetOf(n.Keys...).Within(cols) || env.UniqueOn(n.Input, SetOf(cols.Pick(n.Keys)...)))
	case *Filter, *Window, *Exchange:
		return env.UniqueOn(Inputs(n)[0], cols)
	case *Sort:
		return !n.Fills() && env.UniqueOn(n.Input, cols)
	case *Limit:
		count, _, ok := n.Range()
		return ok && count <= 1 && !n.WithTies && SetOf(n.By...).Within(cols) || env.UniqueOn(n.Input, cols)
	case *Project:
		var below ColSet
		for _, item := range n.Items {
			if col, ok := Underlying(item.Expr).(Col); ok && cols.Has(item.Col) {
				below.Add(col)
			}
		}
		return env.UniqueOn(n.Input, below)
	case *Join:
		return (n.Is(Semi, Anti) || n.Is(Inner, Left) && env.MatchesOnce(n)) && env.UniqueOn(n.Left, cols)
	case *Shared:
		var below ColSet
		for i, col := range n.Cols {
			if cols.Has(col) {
				below.Add(n.Source[i])
			}
		}
		return env.UniqueOn(env.Shared(n.ID).Plan, below)
	}
	return false
}

// MatchesOnce reports whether no left row can match two right rows.
func (env *Env) MatchesOnce(j *Join) bool {
	keys, _ := j.Keys()
	var cols ColSet
	for _, key := range keys {
		if col, ok := key.Right.(Col); ok && env.SameValues(key.Left, col) {
			cols.Add(col)
		}
	}
	return env.UniqueOn(j.Right, cols)
}

// Repeatable reports whether the operator alone gives the same rows each time that it gets the same rows.
// Only then may every shard compute its own copy.
func (env *Env) Repeatable(n Node) bool {
	if slices.ContainsFunc(Expressions(n), Volatile) {
		return false
	}
	switch n := n.(type) {
	case *Scan:
		return n.Sample == "" && n.Table != nil
	case *Limit:
		return false
	case *Join:
		return n.Strictness == "" && n.Kind != Paste
	case *Aggregate:
		return All(n.Aggs, func(agg Item) bool { return env.ExactAggregate(agg.Expr.(*Call)) })
	case *Window:
		return All(n.Funcs, func(f WindowFunc) bool {
			return f.Call.Name == "rank" || f.Call.Name == "denseRank" || f.Frame == "" && env.ExactAggregate(f.Call)
		})
	}
	return true
}

// RepeatablePlan is Repeatable for a whole plan.
func (env *Env) RepeatablePlan(n Node) bool {
	repeatable := true
	Walk(n, func(n Node) { repeatable = repeatable && env.Repeatable(n) })
	return repeatable
}

// Random reports whether a plan calls a function that may give another value each time.
func (env *Env) Random(n Node) bool {
	random := false
	env.WalkShared(n, func(n Node) { random = random || slices.ContainsFunc(Expressions(n), Volatile) })
	return random
}

// NeedsOrder reports whether an operator's result may depend on the order of its input.
func NeedsOrder(n Node) bool {
	if agg, ok := n.(*Aggregate); ok {
		return !All(agg.Aggs, func(item Item) bool { return item.Expr.(*Call).Is(Unordered) }) || NeedsAllRows(n)
	}
	return true
}

// Provides reports whether a column is among n's, without listing those of its joins.
func Provides(n Node, col Col) bool {
	switch n := n.(type) {
	case *Join:
		return n.Kind != Semi && n.Kind != Anti && Provides(n.Right, col) || Provides(n.Left, col)
	case *Filter:
		return Provides(n.Input, col)
	}
	return slices.Contains(n.Columns(), col)
}

// MayFold reports whether a node may fold e to a constant although it names a column.
func (env *Env) MayFold(e Expr) bool {
	return Contains(e, func(part Expr) bool {
		call, ok := part.(*Call)
		if !ok || Constant(call) {
			return false
		}
		switch call.Name {
		case "if", "multiIf":
			return Constant(call.Args[0])
		case "and", "or":
			return slices.ContainsFunc(call.Args, Constant)
		case "isNull", "isNotNull":
			return !InLambda(call) && !env.Type(call.Args[0]).IsNullable()
		}
		return call.Name == "toTypeName" || call.Name == "isNullable" || call.Name == "indexHint"
	})
}
