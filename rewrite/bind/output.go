package bind

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

func orderByAll(sel *syntax.Select) bool {
	if len(sel.OrderBy) != 1 {
		return false
	}
	name, ok := sel.OrderBy[0].Expr.(*syntax.Ident)
	return ok && len(name.Parts) == 1 && strings.EqualFold(name.Parts[0], "ALL")
}

func (p *pipeline) orderTerm(e syntax.Expr) plan.Expr {
	if item := p.position(e); item != nil {
		return item
	}
	if !p.ansi {
		return p.expr(e)
	}
	// In standard SQL a result's name comes before a table's, but not within an aggregate.
	if call, ok := e.(*syntax.Call); ok && p.mentionsAggregate(call) {
		return p.expr(e)
	}
	results := map[string]plan.Expr{}
	for _, item := range slices.Backward(p.items) {
		results[p.key(item.name)] = item.expr
	}
	if name, ok := e.(*syntax.Ident); ok && len(name.Parts) == 1 && results[p.key(name.Parts[0])] != nil {
		return results[p.key(name.Parts[0])]
	}
	for name := range results {
		if p.aliases[name] != nil || slices.ContainsFunc(p.sources, func(src *source) bool { return p.names(src, []string{name}) }) {
			delete(results, name)
		}
	}
	p.lambdas = append(p.lambdas, results)
	defer func() { p.lambdas = p.lambdas[:len(p.lambdas)-1] }()
	return p.expr(e)
}

func (s *scope) mentionsAggregate(call *syntax.Call) bool {
	_, aggregate := s.canonical(call)
	return aggregate || slices.ContainsFunc(call.Args, func(arg syntax.Expr) bool {
		inner, ok := arg.(*syntax.Call)
		return ok && s.mentionsAggregate(inner)
	})
}

// output applies the select list, DISTINCT, ORDER BY and the limits.
func (p *pipeline) output(sel *syntax.Select) relation {
	p.qualify = nil
	p.eachLater(func(e plan.Expr) plan.Expr { return p.finish(p.lift(e)) })
	// A row that is filled in has defaults for constants too.
	fills := slices.ContainsFunc(sel.OrderBy, func(term syntax.OrderTerm) bool { return term.Fill != nil })
	for i := 0; fills && i < len(p.items); i++ {
		p.items[i].expr = materialized(p.items[i].expr)
	}
	shown, _ := plan.Partition(relation{columns: p.items}.exprs(), func(e plan.Expr) bool { return fills || !plan.Constant(e) })
	shownCols := plan.UniqueCols(p.columns(shown))
	p.eachLater(func(e plan.Expr) plan.Expr {
		return plan.Replace(e, func(part plan.Expr) plan.Expr {
			if col, ok := columnFor(p.computed, part); ok && slices.Contains(shownCols, col) {
				return col
			}
			return nil
		})
	})
	p.computed = nil
	for _, item := range p.items {
		if col, ok := item.expr.(plan.Col); ok && !strings.Contains(item.name, "(") && slices.Contains(shownCols, col) && p.aliases[p.key(item.name)] != nil {
			p.env.SetName(col, item.name)
		}
	}

	// DISTINCT is a grouping unless an order decides which of the equal rows stays.
	distinct := sel.Distinct
	if distinct && len(shownCols) > 0 && plan.Ordering(p.node) == nil && !plan.HasTotals(p.node) &&
		plan.Reads(slices.Concat(p.order, p.limitBy)...).Within(plan.SetOf(shownCols...)) {
		p.node, distinct = plan.Distinct(p.node, shownCols), false
	}
	byCols := p.columns(plan.Map(p.limitBy, materialized))
	p.sort(sel, shownCols)
	if sort, ok := p.node.(*plan.Sort); ok && sort.Fills() && (distinct || sel.LimitBy != nil) {
		plan.Refuse("WITH FILL meets DISTINCT or LIMIT BY")
	}
	if distinct {
		p.node = &plan.Limit{Input: p.node, Count: plan.Int(1), By: shownCols}
	}
	if by := sel.LimitBy; by != nil {
		p.node = &plan.Limit{Input: p.node, Count: p.expr(by.Limit), Offset: p.expr(by.Offset), By: plan.UniqueCols(byCols)}
	}
	if sel.Limit != nil || sel.Offset != nil {
		ties := sel.WithTies && plan.Ordering(p.node) != nil
		p.node = &plan.Limit{Input: p.node, Count: p.expr(sel.Limit), Offset: p.expr(sel.Offset), WithTies: ties}
	}
	return relation{plan.Keep(p.node, shownCols), p.items}
}

// materialized makes a constant an ordinary column, which no node mistakes for a position.
func materialized(e plan.Expr) plan.Expr {
	if plan.Constant(e) {
		return plan.Fn("materialize", e)
	}
	return e
}

func (p *pipeline) sort(sel *syntax.Select, shown []plan.Col) {
	if len(p.order) == 0 {
		return
	}
	sort := &plan.Sort{}
	for i, col := range p.columns(plan.Map(p.order, materialized)) {
		term := sel.OrderBy[min(i, len(sel.OrderBy)-1)]
		key := sortKey(term)
		key.Col = col
		if fill := term.Fill; fill != nil {
			if plan.Constant(p.order[i]) {
				plan.Refuse("it fills a constant")
			}
			key.Fill = &plan.Fill{From: p.expr(fill.From), To: p.expr(fill.To), Step: p.expr(fill.Step), Staleness: p.expr(fill.Staleness)}
		}
		sort.Keys = append(sort.Keys, key)
	}
	if sel.Interpolate != nil {
		sort.Interpolate = p.interpolate(sel.Interpolate, plan.SetOf(shown...).Minus(plan.SetOf(plan.SortCols(sort.Keys)...)))
	}
	sort.Input, p.node = p.node, sort
}

// interpolate binds INTERPOLATE, whose names are the result's own.
func (p *pipeline) interpolate(clause *syntax.Interpolate, unsorted plan.ColSet) []plan.Item {
	if len(clause.Items) == 0 {
		return plan.Passing(unsorted.List())
	}
	results := map[string]plan.Expr{}
	for _, item := range p.items {
		results[item.name] = item.expr
	}
	p.lambdas = append(p.lambdas, results)
	defer func() { p.lambdas = p.lambdas[:len(p.lambdas)-1] }()
	return plan.Map(clause.Items, func(item syntax.InterpolateItem) plan.Item {
		col, ok := results[item.Column].(plan.Col)
		sharers, _ := plan.Partition(p.items, func(c column) bool { return c.expr == plan.Expr(col) })
		if !ok || !unsorted.Has(col) || len(sharers) > 1 {
			plan.Refuse("INTERPOLATE names %s, which is not a column of its own", item.Column)
		}
		if item.Expr == nil {
			return plan.Item{Col: col, Expr: col}
		}
		return plan.Item{Col: col, Expr: p.expr(item.Expr)}
	})
}
