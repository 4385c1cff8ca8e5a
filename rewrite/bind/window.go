package bind

import (
	"regexp"
	"slices"
	"strconv"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// windowCall is the name under which a window function waits to be lifted. Its arguments are the
// function's, then the partition's keys, then the order's, and its parameter indexes binder.windows.
const windowCall = "OVER "

type windowSpec struct {
	function   *plan.Call
	partitions int
	order      []plan.SortKey
	frame      string
}

func isWindow(e plan.Expr) bool {
	_, ok := plan.IsCall(e, windowCall)
	return ok
}

func (s *scope) over(function *plan.Call, over *syntax.Window) plan.Expr {
	window := s.completeWindow(*over)
	partition := s.list(window.PartitionBy)
	order := plan.Map(window.OrderBy, func(term syntax.OrderTerm) plan.Expr { return s.expr(term.Expr) })
	spec := windowSpec{function.With(), len(partition), plan.Map(window.OrderBy, sortKey), window.Frame}
	i := slices.IndexFunc(s.windows, func(other windowSpec) bool {
		return plan.Equal(other.function, spec.function) && other.partitions == spec.partitions &&
			slices.Equal(other.order, spec.order) && other.frame == spec.frame
	})
	if i < 0 {
		i, s.windows = len(s.windows), append(s.windows, spec)
	}
	return &plan.Call{Name: windowCall, Params: []plan.Expr{plan.Int(int64(i))}, Args: slices.Concat(function.Args, partition, order)}
}

func sortKey(term syntax.OrderTerm) plan.SortKey {
	return plan.SortKey{Descending: term.Descending, NullsFirst: term.NullsFirst, Collate: term.Collate}
}

// completeWindow fills in what a window takes from the named one that it extends.
func (s *scope) completeWindow(window syntax.Window) syntax.Window {
	if window.Base == "" {
		return window
	}
	defer s.nest()()
	i := slices.IndexFunc(s.named, func(named syntax.NamedWindow) bool { return s.same(named.Name, window.Base) })
	if i < 0 {
		fail(exception.BadArguments, "Window %s is not defined", syntax.QuoteIdent(window.Base))
	}
	base := s.completeWindow(s.named[i].Window)
	if window.OrderBy != nil {
		base.OrderBy = window.OrderBy
	}
	if window.Frame != "" {
		base.Frame = window.Frame
	}
	return base
}

// liftWindows adds a Window for each partitioning, and restates the later clauses in terms of its output.
func (p *pipeline) liftWindows() {
	var windows []*plan.Window
	var calls, values []plan.Expr
	p.eachLater(func(e plan.Expr) plan.Expr {
		return plan.Replace(e, func(part plan.Expr) plan.Expr {
			if !isWindow(part) {
				return nil
			}
			i := slices.IndexFunc(calls, func(call plan.Expr) bool { return plan.Equal(call, part) })
			if i < 0 {
				i, calls, values = len(calls), append(calls, part), append(values, p.windowValue(part.(*plan.Call), &windows))
			}
			return values[i]
		})
	})
	// The finest partitioning goes first, as it is the likeliest to run on the shards.
	slices.SortStableFunc(windows, func(a, b *plan.Window) int { return len(b.PartitionBy) - len(a.PartitionBy) })
	for _, window := range windows {
		window.Input, p.node = p.node, window
	}
}

func (p *pipeline) windowValue(call *plan.Call, windows *[]*plan.Window) plan.Expr {
	index, _ := strconv.Atoi(call.Params[0].(*plan.Const).SQL)
	spec := p.windows[index]
	if slices.ContainsFunc(call.Args, func(arg plan.Expr) bool { return plan.Contains(arg, isWindow) }) {
		fail(exception.IllegalAggregation, "A window function is found inside %s", spec.function.Name)
	}
	operands := plan.Map(call.Args, func(arg plan.Expr) plan.Expr { return p.finish(p.lift(arg)) })
	arity := len(operands) - spec.partitions - len(spec.order)
	if p.ansi && len(spec.order) == 1 && rangeWithOffset.MatchString(spec.frame) {
		operands[len(operands)-1] = p.withNullsApart(operands[len(operands)-1], spec.order[0])
	}
	keys := p.columns(operands[arity:])
	partition, order := plan.UniqueCols(keys[:spec.partitions]), slices.Clone(spec.order)
	for i := range order {
		order[i].Col = keys[spec.partitions+i]
	}
	i := slices.IndexFunc(*windows, func(w *plan.Window) bool { return slices.Equal(w.PartitionBy, partition) })
	if i < 0 {
		i, *windows = len(*windows), append(*windows, &plan.Window{PartitionBy: partition})
	}
	window := (*windows)[i]
	add := func(function *plan.Call) plan.Expr {
		col := p.env.DefineWindow(function)
		window.Funcs = append(window.Funcs, plan.WindowFunc{Col: col, Call: function, OrderBy: order, Frame: spec.frame})
		return col
	}
	function := spec.function.With(operands[:arity]...)
	// The server's first_value and last_value are any and anyLast, which skip NULLs.
	if _, picks := plan.IsCall(function, "any", "anyLast", "first_value", "last_value"); picks && p.ansi && function.Nulls == "" {
		respecting := function.With(p.nullable(function.Args)...)
		respecting.Nulls = "RESPECT NULLS"
		return add(respecting)
	}
	if _, _, facts := plan.FactsOfAggregate(function); facts != 0 {
		return p.dialectAggregate(function, spec.frame != "", add)
	}
	if p.ansi && arity > 0 && slices.Contains([]string{"lag", "lead", "lagInFrame", "leadInFrame", "nth_value"}, function.Name) {
		function = function.With(append(p.nullable(operands[:1]), operands[1:arity]...)...)
	}
	return add(function)
}

var rangeWithOffset = regexp.MustCompile(`^RANGE .*\d`)

// withNullsApart puts a far value in place of NULL, since the server lets a frame's offset reach the NULLs beside it.
func (p *pipeline) withNullsApart(key plan.Expr, order plan.SortKey) plan.Expr {
	t, far := p.env.Type(key), int64(1)<<62
	if order.NullsFirst != order.Descending {
		far = -far
	}
	switch {
	case t.IsNullable() && t.IsFloat():
		return plan.Fn("ifNull", key, plan.Fn("divide", plan.Int(far), plan.Int(0)))
	case t.IsNullable() && (t.IsInteger() || isDay(t)):
		return plan.Fn("ifNull", plan.Fn("toInt64", key), plan.Fn("toInt64", plan.Int(far)))
	}
	return key
}
