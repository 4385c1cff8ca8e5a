package bind

import (
	"slices"
	"strconv"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// pipeline stacks the operators of one SELECT. Its expressions are the clauses not yet applied.
type pipeline struct {
	*scope
	node plan.Node
	// lifted and computed hold expressions that already have a column.
	lifted, computed []plan.Item

	items           []column
	having, qualify plan.Expr
	order, limitBy  []plan.Expr
}

func (s *scope) selectQuery(sel *syntax.Select) relation {
	if sel.Recursive {
		plan.Refuse("it has a recursive CTE")
	}
	s.meaning, s.named = s.with(sel.Settings), sel.Windows
	s.declareAliases(sel)
	s.declare(sel.With)
	if !s.ansi {
		s.replaced = replacedBy(sel.Items)
	}

	p := &pipeline{scope: s, node: s.from(sel.From, sel.Prewhere)}
	s.bound = nil // Joins have changed what the columns are.
	where := s.expr(sel.Where)
	s.grouped = sel.GroupBy != nil
	p.bindLater(sel)
	form, sets := p.groupKeys(sel.GroupBy)
	p.uniqToCount(sel)
	p.markKeys(sel, form, sets)

	if hasAggregate(where) {
		fail(exception.IllegalAggregation, "An aggregate function is found in %s", "WHERE")
	}
	p.filter(where)
	aggregates := sel.GroupBy != nil
	p.eachLater(func(e plan.Expr) plan.Expr { aggregates = aggregates || hasAggregate(e); return e })
	if aggregates {
		p.aggregate(sel, form, sets)
		p.computed = nil
	} else if sel.Totals {
		plan.Refuse("it has totals and no aggregate")
	}
	having := p.having
	p.having = nil
	p.filter(having)
	p.liftWindows()
	p.filter(p.qualify)
	return p.output(sel)
}

func (s *scope) declareAliases(sel *syntax.Select) {
	s.collectAliases(sel.Items...)
	s.collectAliases(sel.Prewhere, sel.Where, sel.Having, sel.Qualify)
	if sel.GroupBy != nil {
		s.collectAliases(slices.Concat(sel.GroupBy.Keys, slices.Concat(sel.GroupBy.Sets...))...)
	}
	for _, term := range sel.OrderBy {
		s.collectAliases(term.Expr)
	}
	if sel.LimitBy != nil {
		s.collectAliases(sel.LimitBy.Keys...)
	}
	for source := sel.From; source != nil; {
		switch step := source.(type) {
		case *syntax.Join:
			s.collectAliases(step.On)
			source = step.Left
		case *syntax.ArrayJoin:
			source = step.Input
		default:
			source = nil
		}
	}
}

func (p *pipeline) bindLater(sel *syntax.Select) {
	for _, item := range sel.Items {
		if star, ok := item.(*syntax.Star); ok {
			p.items = append(p.items, p.star(star)...)
		} else {
			p.items = append(p.items, column{expr: p.expr(item), name: p.nameOf(item)})
		}
	}
	p.having, p.qualify = p.expr(sel.Having), p.expr(sel.Qualify)
	if orderByAll(sel) {
		p.order = relation{columns: p.items}.exprs()
	} else {
		p.order = plan.Map(sel.OrderBy, func(term syntax.OrderTerm) plan.Expr { return p.orderTerm(term.Expr) })
	}
	switch {
	case sel.LimitBy == nil:
	case sel.LimitBy.All:
		for _, item := range p.items {
			p.limitBy = append(p.limitBy, withoutAggregates(item.expr)...)
		}
	default:
		p.limitBy = p.positions(sel.LimitBy.Keys)
	}
}

// eachLater maps the clauses that come after GROUP BY.
func (p *pipeline) eachLater(f func(plan.Expr) plan.Expr) {
	for i := range p.items {
		p.items[i].expr = f(p.items[i].expr)
	}
	for _, clause := range []*plan.Expr{&p.having, &p.qualify} {
		if *clause != nil {
			*clause = f(*clause)
		}
	}
	p.order, p.limitBy = plan.Map(p.order, f), plan.Map(p.limitBy, f)
}

// positions binds keys, of which a number stands for a select item.
func (p *pipeline) positions(keys []syntax.Expr) []plan.Expr {
	var bound []plan.Expr
	for _, key := range keys {
		if item := p.position(key); item != nil {
			bound = append(bound, item)
		} else {
			bound = append(bound, p.list([]syntax.Expr{key})...)
		}
	}
	return bound
}

func (p *pipeline) position(key syntax.Expr) plan.Expr {
	if alias, ok := key.(*syntax.Alias); ok {
		key = alias.Expr
	}
	literal, ok := key.(*syntax.Literal)
	if !ok || !p.positional {
		return nil
	}
	n, err := strconv.Atoi(literal.SQL)
	if err != nil {
		return nil
	}
	if n < 0 {
		n += len(p.items) + 1
	}
	if n < 1 || n > len(p.items) {
		fail(exception.BadArguments, "Positional argument number %s is out of bounds", literal.SQL)
	}
	return p.items[n-1].expr
}

func (p *pipeline) filter(cond plan.Expr) {
	if cond != nil {
		conds := p.finishCond(p.lift(cond))
		p.node = &plan.Filter{Input: p.node, Conds: conds}
	}
}

// lift gives a column to each arrayJoin and random call in e. The same call written twice has one value.
func (p *pipeline) lift(e plan.Expr) plan.Expr {
	return plan.Transform(e, func(part plan.Expr) plan.Expr {
		call, ok := part.(*plan.Call)
		if !ok || call.Name != "arrayJoin" && plan.FactsOf(call.Name)&plan.Random == 0 || plan.InLambda(call) {
			return part
		}
		if col, ok := columnFor(p.lifted, call); ok {
			return col
		}
		item := p.env.Define(p.finish(call))
		if call.Name == "arrayJoin" {
			p.node = &plan.ArrayJoin{Input: p.node, Items: []plan.Item{{Col: item.Col, Expr: item.Expr.(*plan.Call).Args[0]}}}
		} else {
			p.node = plan.Extend(p.node, item)
		}
		p.lifted = append(p.lifted, plan.Item{Col: item.Col, Expr: call})
		return item.Col
	})
}

// alreadyLifted replaces only those calls that have been lifted before.
func (p *pipeline) alreadyLifted(e plan.Expr) plan.Expr {
	return plan.Transform(e, func(part plan.Expr) plan.Expr {
		if col, ok := columnFor(p.lifted, part); ok {
			return col
		}
		return part
	})
}

func columnFor(items []plan.Item, e plan.Expr) (plan.Col, bool) {
	i := slices.IndexFunc(items, func(item plan.Item) bool { return plan.Equal(item.Expr, e) })
	if i < 0 {
		return 0, false
	}
	return items[i].Col, true
}

// columns computes finished expressions, each only once.
func (p *pipeline) columns(exprs []plan.Expr) []plan.Col {
	var cols []plan.Col
	p.node, cols = p.materialize(p.node, plan.Map(exprs, func(e plan.Expr) plan.Expr {
		if col, ok := columnFor(p.computed, e); ok {
			return col
		}
		return e
	}))
	for i, col := range cols {
		p.computed = append(p.computed, plan.Item{Col: col, Expr: exprs[i]})
	}
	return cols
}

// nullable wraps each expression whose type allows it.
func (b *binder) nullable(exprs []plan.Expr) []plan.Expr {
	wrapped := slices.Clone(exprs)
	for i, t := range b.env.Types(exprs...) {
		if t.CanBeNullable() && !t.IsNullable() {
			wrapped[i] = plan.Fn("toNullable", exprs[i])
		}
	}
	return wrapped
}
