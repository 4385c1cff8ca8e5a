package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// decorrelation is not among Names: no node can run a correlated subquery over other shards' rows.
const decorrelation = "Decorrelate"

func isCorrelated(e plan.Expr) bool {
	return plan.Contains(e, func(part plan.Expr) bool {
		sub, ok := part.(*plan.Subquery)
		return ok && !plan.Outer(sub.Plan).Empty()
	})
}

// decorrelate turns each correlated subquery into a join, innermost first.
func (r *rewriter) decorrelate(root plan.Node) plan.Node {
	if r.class < Joins {
		return root
	}
	return plan.Rewrite(root, func(n plan.Node) plan.Node {
		if !slices.ContainsFunc(plan.Expressions(n), isCorrelated) {
			return n
		}
		if slices.ContainsFunc(plan.Inputs(n), plan.HasTotals) {
			plan.Refuse("totals pass through a correlated subquery")
		}
		return plan.Keep(r.decorrelateOperator(n), n.Columns())
	})
}

func (r *rewriter) decorrelateOperator(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Filter:
		return r.decorrelateFilter(n.Input, n.Conds)
	case *plan.Join:
		if n.Is(plan.Inner) {
			correlated, plain := plan.Partition(n.On, isCorrelated)
			return r.decorrelateFilter(&plan.Join{Kind: plan.Inner, Left: n.Left, Right: n.Right, On: plain}, correlated)
		}
	}
	inputs := plan.Inputs(n)
	n = plan.Mapper{Expr: func(e plan.Expr) plan.Expr {
		return r.replaceCorrelated(e, func(reads plan.ColSet) *plan.Node {
			own, _ := plan.Partition(inputs, func(in plan.Node) bool { return reads.Meets(plan.Outputs(in)) })
			if len(own) > 1 || len(inputs) == 0 {
				plan.Refuse("a correlated subquery is in PREWHERE, or reads both sides of an outer join")
			}
			return &inputs[slices.Index(inputs, append(own, inputs[0])[0])]
		})
	}}.Apply(n)
	return plan.WithInputs(n, inputs...)
}

func (r *rewriter) decorrelateFilter(input plan.Node, conds []plan.Expr) plan.Node {
	correlated, plain := plan.Partition(conds, isCorrelated)
	input = plan.Where(input, plain...)
	var rest []plan.Expr
	for _, cond := range correlated {
		rows, kind := r.existence(cond)
		if rows == nil {
			rest = append(rest, cond)
			continue
		}
		l := r.newLateral(input)
		right, on := l.pull(r.own(rows))
		input = &plan.Join{Kind: kind, Left: l.left, Right: right, On: on}
		r.fired(decorrelation, "a subquery on "+r.show(on...)+" becomes a "+string(kind)+" join")
	}
	rest = plan.Map(rest, func(cond plan.Expr) plan.Expr {
		return r.replaceCorrelated(cond, func(plan.ColSet) *plan.Node { return &input })
	})
	return plan.Where(input, rest...)
}

// own copies a subquery's plan, as an alias can put one subquery in several places.
func (r *rewriter) own(n plan.Node) plan.Node {
	copied, _ := r.Copy(n)
	return copied
}

// existence returns the rows that must exist, or must not, for a condition to be true.
func (r *rewriter) existence(cond plan.Expr) (plan.Node, plan.JoinKind) {
	if sub, ok := cond.(*plan.Subquery); ok && sub.Kind == plan.Exists {
		return sub.Plan, plan.Semi
	}
	if not, ok := plan.IsCall(cond, "not"); ok {
		if sub, ok := not.Args[0].(*plan.Subquery); ok && sub.Kind == plan.Exists {
			return sub.Plan, plan.Anti
		}
	}
	if in, ok := plan.IsCall(cond, "in", "nullIn"); ok && !isCorrelated(in.Args[0]) && !plan.Volatile(in.Args[0]) {
		if _, ok := in.Args[1].(*plan.Subquery); ok {
			return r.matchingRows(in), plan.Semi
		}
	}
	return nil, ""
}

// members returns the values that IN compares with each column of its subquery.
func members(in *plan.Call) []plan.Expr {
	width := len(in.Args[1].(*plan.Subquery).Cols)
	if width == 1 {
		return in.Args[:1]
	}
	if row, ok := plan.IsCall(in.Args[0], "tuple"); ok && len(row.Args) == width {
		return row.Args
	}
	values := make([]plan.Expr, width)
	for i := range values {
		values[i] = plan.Fn("tupleElement", in.Args[0], plan.Int(int64(i+1)))
	}
	return values
}

func (r *rewriter) matchingRows(in *plan.Call) plan.Node {
	sub, equals := in.Args[1].(*plan.Subquery), "equals"
	if in.Name == "nullIn" || in.Name == "notNullIn" {
		equals = "isNotDistinctFrom"
	}
	var conds []plan.Expr
	for i, value := range members(in) {
		conds = append(conds, plan.Fn(equals, sub.Cols[i], value))
	}
	return &plan.Filter{Input: sub.Plan, Conds: conds}
}

// replaceCorrelated gives each correlated subquery in e a column, joined to the input that the function picks.
func (r *rewriter) replaceCorrelated(e plan.Expr, pick func(reads plan.ColSet) *plan.Node) plan.Expr {
	join := func(part plan.Expr, value func(*lateral) plan.Expr) plan.Expr {
		input := pick(plan.Reads(part))
		l := r.newLateral(*input)
		result := value(l)
		*input = l.left
		r.fired(decorrelation, "a subquery that reads "+r.show(plan.Exprs(plan.Reads(part).List())...)+" becomes a LEFT join")
		return r.Convert(result, r.Type(part))
	}
	return plan.Transform(e, func(part plan.Expr) plan.Expr {
		if sub, ok := part.(*plan.Subquery); ok && sub.Kind != plan.Set && isCorrelated(sub) {
			if sub.Kind == plan.Exists {
				return join(sub, func(l *lateral) plan.Expr { return l.exists(r.own(sub.Plan)) })
			}
			return join(sub, func(l *lateral) plan.Expr { return l.scalar(sub) })
		}
		in, ok := plan.IsCall(part, "in", "notIn", "nullIn", "notNullIn")
		if !ok || !isCorrelated(in.Args[1]) {
			return part
		}
		if plan.InLambda(in) {
			plan.Refuse("a lambda holds a correlated IN")
		}
		return join(in, func(l *lateral) plan.Expr {
			found := l.exists(r.own(r.matchingRows(in)))
			if in.Name == "notIn" || in.Name == "notNullIn" {
				found = plan.Fn("not", found)
			}
			if r.Type(in).IsNullable() {
				return plan.Fn("if", plan.Fn("isNull", in.Args[0]), plan.Null, found)
			}
			return found
		})
	})
}

// exists joins a mark to the left rows for which the subquery has a row. The others are padded with 0.
func (l *lateral) exists(rows plan.Node) plan.Expr {
	right, keys, on := l.keyed(l.pull(rows))
	if len(keys) == 0 {
		right, keys = l.withConstantKey(right)
	}
	mark := l.Define(plan.Fn("materialize", plan.True))
	l.SetName(mark.Col, "exists")
	l.left = &plan.Join{Kind: plan.Left, Left: l.left, Right: plan.Extend(plan.Distinct(right, keys), mark), On: on}
	return mark.Col
}

func (r *rewriter) withConstantKey(n plan.Node) (plan.Node, []plan.Col) {
	key := r.Define(plan.Fn("materialize", plan.True))
	return plan.Extend(n, key), []plan.Col{key.Col}
}

// scalar joins the subquery's value to each left row. A row with no match gets NULL.
func (l *lateral) scalar(sub *plan.Subquery) plan.Expr {
	rows, rename := l.Copy(sub.Plan)
	value := plan.Tuple(plan.Exprs(plan.Map(sub.Cols, rename)))
	// What is computed from the subquery's one row may read the left row, and is then computed after the join.
	for project, ok := rows.(*plan.Project); ok && !slices.ContainsFunc(plan.Expressions(project), plan.Volatile); project, ok = rows.(*plan.Project) {
		rows, value = project.Input, plan.Substitute(value, plan.Definitions(project.Items))
	}
	if agg, ok := rows.(*plan.Aggregate); ok && l.ANSI && agg.Simple() && len(agg.Keys) == 0 {
		// The defaults that pad a row are what standard aggregates give for no rows: 0 for a count, and NULL for the rest.
		right, on := l.pullAggregate(agg)
		l.left = &plan.Join{Kind: plan.Left, Left: l.left, Right: right, On: on}
		return value
	}
	result := l.Define(l.Convert(value, l.Type(sub)))
	if plan.Constant(result.Expr) {
		result.Expr = plan.Fn("materialize", result.Expr)
	}
	right, keys, on := l.keyed(l.pull(plan.Extend(rows, result)))
	value = result.Col
	if !l.UniqueOn(right, plan.SetOf(keys...)) {
		if len(keys) == 0 {
			right, keys = l.withConstantKey(right)
		}
		one, count := l.Define(plan.Agg("any", result.Col)), l.Define(plan.Agg("count"))
		right, value = &plan.Aggregate{Input: right, Keys: keys, Aggs: []plan.Item{one, count}}, one.Col
		// One node takes any of several rows, where the standard asks for an error.
		if l.ANSI {
			several := plan.Fn("throwIf", plan.Fn("greater", count.Col, plan.Int(1)), plan.String("Scalar subquery returned more than one row"))
			value = plan.Fn("if", several, value, value)
		}
	}
	l.left = &plan.Join{Kind: plan.Left, Left: l.left, Right: right, On: on}
	return value
}
