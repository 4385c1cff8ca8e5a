package bind

import (
	"reflect"
	"slices"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

func (s *scope) subquery(query syntax.Query, kind plan.SubqueryKind) *plan.Subquery {
	result := s.query(query, true)
	if kind == plan.Exists {
		return &plan.Subquery{Kind: kind, Plan: result.node}
	}
	node, cols := s.materialize(result.node, result.exprs())
	sub := &plan.Subquery{Kind: kind, Plan: plan.Keep(node, cols), Cols: cols}
	if kind == plan.Scalar && len(cols) > 1 {
		sub.Names = plan.Map(result.columns, func(c column) string { return c.name })
	}
	if !plan.Outer(node).Empty() || s.env.RepeatablePlan(sub.Plan) {
		return sub
	}
	// Rules may copy the subquery, and all copies must see one result.
	reader := s.env.Read(s.env.Share(plan.Subplan{Name: "subquery", Plan: sub.Plan, Once: true}), cols)
	sub.Plan, sub.Cols = reader, reader.Cols
	return sub
}

func (s *scope) in(name string, left, right syntax.Expr) plan.Expr {
	value, set := s.expr(left), s.valueSet(right)
	if s.nullIn {
		return s.inWithNulls(strings.HasPrefix(name, "not"), value, set)
	}
	return plan.Fn(name, value, set)
}

func (s *scope) valueSet(e syntax.Expr) plan.Expr {
	if query := s.setQuery(e); query != nil {
		return s.repeatable(query, plan.Set)
	}
	set := s.expr(e)
	if sub, ok := set.(*plan.Subquery); ok && sub.Kind == plan.Scalar {
		return &plan.Subquery{Kind: plan.Set, Plan: sub.Plan, Cols: sub.Cols}
	}
	return set
}

// inWithNulls is IN under transform_null_in. Stages run without that setting, so their sets hold no NULL.
func (s *scope) inWithNulls(negated bool, value, set plan.Expr) plan.Expr {
	mayBeNull := func(exprs ...plan.Expr) bool {
		return slices.ContainsFunc(s.env.Types(exprs...), func(t plan.Type) bool { return strings.Contains(string(t), "Nullable(") })
	}
	rows, isQuery := set.(*plan.Subquery)
	members := []plan.Expr{set}
	if isQuery {
		members = plan.Exprs(rows.Cols)
	}
	var found plan.Expr = plan.Fn("nullIn", value, set)
	if mayBeNull(value) && mayBeNull(members...) {
		items, _ := plan.ListItems(set)
		var hasNull plan.Expr
		switch {
		case s.env.Type(value).IsTuple() || !s.env.Type(value).IsNullable():
			plan.Refuse("transform_null_in matches NULLs within tuples or arrays")
		case isQuery:
			copied, rename := s.env.Copy(rows.Plan)
			hasNull = &plan.Subquery{Kind: plan.Exists, Plan: plan.Where(copied, plan.Fn("isNull", rename(rows.Cols[0])))}
		case plan.Has(items, plan.Null):
			hasNull = plan.True
		default:
			plan.Refuse("transform_null_in meets a set that may hold NULL")
		}
		found = plan.Fn("or", found, plan.Fn("and", plan.Fn("isNull", value), hasNull))
	}
	if negated {
		return plan.Fn("not", found)
	}
	return found
}

// boundSubquery is a subquery of a grouped SELECT.
type boundSubquery struct {
	text  syntax.Query
	bound *plan.Subquery
}

// repeatable binds a subquery once however often a grouped SELECT repeats it, so that a key is known again in the select list.
func (s *scope) repeatable(query syntax.Query, kind plan.SubqueryKind) *plan.Subquery {
	if !s.grouped || len(s.lambdas) > 0 {
		return s.subquery(query, kind)
	}
	for _, known := range s.subqueries {
		if known.bound.Kind == kind && reflect.DeepEqual(known.text, query) {
			return known.bound
		}
	}
	bound := s.subquery(query, kind)
	s.subqueries = append(s.subqueries, boundSubquery{query, bound})
	return bound
}

// setQuery returns the query on the right of IN, which may be just a table's name.
func (s *scope) setQuery(right syntax.Expr) syntax.Query {
	switch right := right.(type) {
	case *syntax.Subquery:
		return right.Query
	case *syntax.Ident:
		parts := right.Parts
		if len(parts) > 2 || (len(parts) > 1 || s.findCTE(parts[0]) == nil) && s.resolve(parts) != nil {
			return nil
		}
		table := &syntax.Table{Name: parts[len(parts)-1]}
		if len(parts) == 2 {
			table.Database = parts[0]
		}
		return &syntax.Select{Items: []syntax.Expr{&syntax.Star{}}, From: table}
	}
	return nil
}

// quantified compares with the subquery's least or greatest value, having first seen that there is one.
func (s *scope) quantified(q *syntax.Quantified) plan.Expr {
	switch {
	case q.Op == "equals" && !q.All:
		return s.in("in", q.Left, &syntax.Subquery{Query: q.Query})
	case q.Op == "notEquals" && q.All:
		return s.in("notIn", q.Left, &syntax.Subquery{Query: q.Query})
	case !s.ansi:
		return s.expr(asOnServer(q))
	}
	value := s.expr(q.Left)
	against := func(extreme string) plan.Expr {
		rows := s.subquery(q.Query, plan.Set)
		if len(rows.Cols) != 1 {
			plan.Refuse("ANY or ALL compares with several columns")
		}
		item := s.env.Define(plan.Agg(extreme+"OrNull", rows.Cols[0]))
		aggregate := &plan.Aggregate{Input: rows.Plan, Aggs: []plan.Item{item}}
		return plan.Fn(q.Op, value, &plan.Subquery{Kind: plan.Scalar, Plan: aggregate, Cols: []plan.Col{item.Col}})
	}
	connective := "or"
	if q.All {
		connective = "and"
	}
	var result plan.Expr
	if q.Op == "equals" || q.Op == "notEquals" {
		result = plan.Fn(connective, against("min"), against("max"))
	} else {
		result = against(decidingExtreme(q))
	}
	result = s.unknownIfAnyNull(connective, result, s.subquery(q.Query, plan.Set))
	return decidedIfEmpty(connective, result, s.subquery(q.Query, plan.Exists).Plan)
}

func decidingExtreme(q *syntax.Quantified) string {
	if upward := q.Op == "greater" || q.Op == "greaterOrEquals"; upward == q.All {
		return "max"
	}
	return "min"
}

// asOnServer is ClickHouse's own reading of ANY and ALL. For no rows it compares with a default, unlike the standard.
func asOnServer(q *syntax.Quantified) syntax.Expr {
	operator, aggregate := q.Op, decidingExtreme(q)
	if membership := map[string]string{"equals": "in", "notEquals": "notIn"}[q.Op]; membership != "" {
		operator, aggregate = membership, "singleValueOrNull"
	}
	value := &syntax.Select{Items: []syntax.Expr{&syntax.Call{Name: aggregate, Args: []syntax.Expr{&syntax.Star{}}}}, From: &syntax.Table{Query: q.Query}}
	return &syntax.Call{Name: operator, Args: []syntax.Expr{q.Left, &syntax.Subquery{Query: value}}}
}

// decidedIfEmpty makes a condition over all rows true, and one over any row false, when there are no rows.
func decidedIfEmpty(connective string, result plan.Expr, rows plan.Node) plan.Expr {
	exists := &plan.Subquery{Kind: plan.Exists, Plan: rows}
	if connective == "and" {
		return plan.Fn("or", result, plan.Fn("not", exists))
	}
	return plan.Fn("and", result, exists)
}

// unknownIfAnyNull adds the comparison with NULL that a NULL among the rows stands for.
func (s *scope) unknownIfAnyNull(connective string, result plan.Expr, rows *plan.Subquery) plan.Expr {
	if !s.env.Type(rows.Cols[0]).IsNullable() {
		return result
	}
	return plan.Fn(connective, result, decidedIfEmpty(connective, plan.Null, plan.Where(rows.Plan, plan.Fn("isNull", rows.Cols[0]))))
}
