package bind

import (
	"cmp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// query binds a query nested in s.
func (s *scope) query(query syntax.Query, correlated bool) relation {
	defer s.nest()()
	inner := s.child(correlated)
	if sel, ok := query.(*syntax.Select); ok {
		return inner.selectQuery(sel)
	}
	// The first SELECT's WITH is in sight in the others.
	first := query
	for op, ok := first.(*syntax.SetOp); ok; op, ok = first.(*syntax.SetOp) {
		first = op.Left
	}
	inner.declare(first.(*syntax.Select).With)
	return inner.setOp(query.(*syntax.SetOp), first.(*syntax.Select))
}

var setKinds = map[syntax.SetKind]plan.SetKind{syntax.Union: plan.Union, syntax.Intersect: plan.Intersect, syntax.Except: plan.Except}

func (s *scope) setMode(op *syntax.SetOp) string {
	usual := map[syntax.SetKind]string{syntax.Union: s.unionMode, syntax.Intersect: s.intersectMode, syntax.Except: s.exceptMode}
	mode := strings.ToUpper(cmp.Or(op.Mode, usual[op.Kind]))
	if mode == "" {
		fail(exception.ExpectedAllOrDistinct, "Expected ALL or DISTINCT after %s", string(op.Kind))
	}
	return mode
}

func (s *scope) setOp(op *syntax.SetOp, first *syntax.Select) relation {
	mode := s.setMode(op)
	// A run of unions is one operator with one common type; DISTINCT takes in any union on its left.
	operands := []syntax.Query{op.Right, op.Left}
	for op.Kind == syntax.Union {
		left, ok := operands[len(operands)-1].(*syntax.SetOp)
		if !ok || left.Kind != syntax.Union || mode == "ALL" && s.setMode(left) != "ALL" {
			break
		}
		operands = append(operands[:len(operands)-1], left.Right, left.Left)
	}
	slices.Reverse(operands)
	branches := plan.Map(operands, func(operand syntax.Query) relation {
		if operand == syntax.Query(first) {
			bare := *first
			bare.With, operand = nil, &bare
			if slices.ContainsFunc(first.With, func(with syntax.With) bool { return with.Query == nil }) {
				operand = first
			}
		}
		return s.query(operand, true)
	})
	result := s.combine(setKinds[op.Kind], branches)
	switch combined := result.node.(*plan.SetOp); {
	case mode != "DISTINCT":
	case op.Kind == syntax.Except:
		// EXCEPT ALL takes away one copy for each that it finds, so the copies must go first.
		first := &combined.Branches[0]
		first.Input = plan.Distinct(first.Input, first.Cols)
	default:
		result.node = plan.Distinct(result.node, result.node.Columns())
	}
	return result
}

func (s *scope) combine(kind plan.SetKind, branches []relation) relation {
	var all []plan.Expr
	width := len(branches[0].columns)
	for _, branch := range branches {
		if len(branch.columns) != width {
			fail(exception.TypeMismatch, "The queries of %s have different numbers of columns", string(kind))
		}
		if plan.HasTotals(branch.node) {
			plan.Refuse("totals pass through a set operation")
		}
		all = append(all, branch.exprs()...)
	}
	types := s.env.Types(all...)
	op := &plan.SetOp{Kind: kind}
	result := relation{node: op}
	for i, first := range branches[0].columns {
		var candidates []plan.Type
		for at := i; at < len(types); at += width {
			candidates = append(candidates, types[at])
		}
		col := s.env.NewColumn(first.name, s.commonType(candidates))
		op.Cols, result.columns = append(op.Cols, col), append(result.columns, column{name: first.name, expr: col})
	}
	for _, branch := range branches {
		exprs := branch.exprs()
		for i := range exprs {
			exprs[i] = s.env.Convert(exprs[i], s.env.Type(op.Cols[i]))
		}
		node, cols := s.materialize(branch.node, exprs)
		op.Branches = append(op.Branches, plan.Branch{Input: node, Cols: cols})
	}
	return result
}

// cte is a named subquery. It is bound when first used, and then shared.
type cte struct {
	syntax.With
	scope   *scope
	binding bool
	id      int
	columns []column
}

func (s *scope) declare(withs []syntax.With) {
	for _, with := range withs {
		if with.Query == nil {
			s.collectAliases(with.Expr)
			continue
		}
		if s.ctes == nil {
			s.ctes = map[string]*cte{}
		}
		s.ctes[s.key(with.Name)] = &cte{With: with, scope: s}
	}
}

// findCTE passes over a CTE that is being bound: within its own text, its name is the table's.
func (s *scope) findCTE(name string) *cte {
	for at := s; at != nil; at = at.parent {
		if found := at.ctes[s.key(name)]; found != nil && !found.binding {
			return found
		}
	}
	return nil
}

func (s *scope) readCTE(c *cte) relation {
	if c.id == 0 {
		c.binding = true
		result := rename(c.scope.query(c.Query, false), c.Columns)
		c.binding = false
		once := c.Materialized && (s.ansi || IsOn(s.options.Settings["enable_materialized_cte"])) && !s.env.RepeatablePlan(result.node)
		// Order and totals do not survive sharing, and a correlated plan has no one result.
		if plan.Ordering(result.node) != nil && !once || plan.HasTotals(result.node) || !plan.Outer(result.node).Empty() {
			return result
		}
		c.id, c.columns = s.env.Share(plan.Subplan{Name: c.Name, Plan: result.node, Once: once}), result.columns
	}
	plan.Walk(s.env.Shared(c.id).Plan, func(plan.Node) { s.expand(100) })
	reader := s.env.Read(c.id, s.env.Shared(c.id).Plan.Columns())
	own := plan.Renaming(reader.Source, reader.Cols)
	return relation{reader, plan.Map(c.columns, func(c column) column {
		return column{name: c.name, expr: plan.Substitute(c.expr, own), key: c.key}
	})}
}

// rename applies a list of column names, as in "AS t (a, b)".
func rename(r relation, names []string) relation {
	if len(names) > len(r.columns) {
		fail(exception.BadArguments, "There are fewer columns than the names (%s)", strings.Join(names, ", "))
	}
	r.columns = slices.Clone(r.columns)
	for i, name := range names {
		r.columns[i].name = name
	}
	return r
}
