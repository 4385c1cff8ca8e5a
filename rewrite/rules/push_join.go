package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// pushIntoJoin filters a join. A filter above it may enter a side that is never padded, and a
// condition of ON may enter a side whose unmatched rows are dropped anyway.
func (r *rewriter) pushIntoJoin(n *plan.Join, conds []plan.Expr) plan.Node {
	join := *r.dropPadding(n, conds).(*plan.Join)
	left, right := plan.Outputs(join.Left), plan.Outputs(join.Right)
	into := func(side plan.ColSet, allowed bool, conds *[]plan.Expr) (down []plan.Expr) {
		down, *conds = r.movable(*conds, "a join", func(cond plan.Expr) bool {
			return allowed && plan.Reads(cond).Within(side) && r.CannotFail(cond)
		})
		if allowed {
			down = append(down, r.deriveFromOr(*conds, side)...)
		}
		return down
	}
	// With another strictness, which rows match depends on all rows of a side that is searched.
	standard := join.Strictness == "" && join.Kind != plan.Paste
	toLeft := into(left, standard && !join.PadsLeft() || join.Kind == plan.Left || join.Strictness == "ASOF" && join.Kind == plan.Inner, &conds)
	toRight := into(right, join.Is(plan.Inner) || join.Kind == plan.Right, &conds)
	toLeft = append(toLeft, into(left, join.Is(plan.Inner, plan.Semi, plan.Right), &join.On)...)
	toRight = append(toRight, into(right, join.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti), &join.On)...)

	if join.Is(plan.Inner) {
		conds = r.joinOn(&join, conds)
	}
	if join.Is(plan.Inner, plan.Semi) {
		join.Left, join.Right = r.dropPadding(join.Left, join.On), r.dropPadding(join.Right, join.On)
	}
	keys, _ := join.Keys()
	for _, key := range keys {
		if join.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti) {
			toRight = append(toRight, r.infer(key.Left, key.Right, join.Left, toLeft)...)
		}
		if join.Is(plan.Inner, plan.Right, plan.Semi) {
			toLeft = append(toLeft, r.infer(key.Right, key.Left, join.Right, toRight)...)
		}
	}
	join.Left, join.Right = r.push(join.Left, plan.Unique(toLeft)), r.push(join.Right, plan.Unique(toRight))
	return plan.Where(&join, conds...)
}

// joinOn moves conditions on both sides of an inner join into its ON, and returns the others.
// One that may fail moves only if it is a key, as it is on one node.
func (r *rewriter) joinOn(join *plan.Join, conds []plan.Expr) []plan.Expr {
	if !r.enabled(crossToInner) {
		return conds
	}
	left, right := plan.Outputs(join.Left), plan.Outputs(join.Right)
	moved, kept := plan.Partition(conds, func(cond plan.Expr) bool {
		keys, _ := plan.SplitKeys([]plan.Expr{cond}, left, right)
		if len(keys) > 0 {
			return r.Joinable(keys[0])
		}
		return plan.Reads(cond).Meets(left) && plan.Reads(cond).Meets(right) && r.CannotFail(cond)
	})
	if len(moved) > 0 {
		join.On = plan.Unique(slices.Concat(join.On, plan.Map(moved, r.asFiltered)))
		r.fired(crossToInner, r.show(moved...)+" joins two tables")
	}
	return kept
}

// asFiltered keeps a filter's meaning in ON, by hiding the equalities that a join would take for keys and match by their bytes.
// A plain one is left, as one node makes a key of that too.
func (r *rewriter) asFiltered(cond plan.Expr) plan.Expr {
	var hide func(plan.Expr) plan.Expr
	hide = func(e plan.Expr) plan.Expr {
		if _, ok := plan.IsCall(e, "and", "or"); ok {
			return plan.MapOperands(e, hide)
		}
		call, ok := plan.IsCall(e, "equals", "isNotDistinctFrom")
		if ok && !slices.ContainsFunc(call.Args, plan.Constant) && slices.ContainsFunc(r.Types(call.Args...), plan.Type.MatchesByBytes) {
			return plan.Fn("toBool", e)
		}
		return e
	}
	if _, plain := plan.IsCall(cond, "equals"); plain {
		return cond
	}
	return hide(cond)
}

// dropPadding makes outer joins in n inner where conds drop every padded row.
// Padding is NULL only in Nullable columns: "r.x = 0" keeps the padded rows of others, and "r.x > 0" drops them.
func (r *rewriter) dropPadding(n plan.Node, conds []plan.Expr) plan.Node {
	if len(conds) == 0 || !r.enabled(outerToInner) || plan.NeedsAllRows(n) {
		return n
	}
	switch n := n.(type) {
	case *plan.Filter:
		return plan.WithInputs(n, r.dropPadding(n.Input, conds))
	case *plan.Join:
		if n.Strictness != "" || !n.PadsLeft() && !n.PadsRight() {
			if n.Is(plan.Inner, plan.Semi, plan.Anti) {
				return plan.WithInputs(n, r.dropPadding(n.Left, conds), r.dropPadding(n.Right, conds))
			}
			return n
		}
		padsLeft, padsRight := n.PadsLeft() && !r.rejectsPadding(conds, n.Left), n.PadsRight() && !r.rejectsPadding(conds, n.Right)
		kind := map[[2]bool]plan.JoinKind{{false, false}: plan.Inner, {false, true}: plan.Left, {true, false}: plan.Right, {true, true}: plan.Full}[[2]bool{padsLeft, padsRight}]
		if kind != n.Kind {
			r.fired(outerToInner, "a filter drops the rows that a "+string(n.Kind)+" join pads")
			return &plan.Join{Kind: kind, Left: n.Left, Right: n.Right, On: n.On}
		}
	}
	return n
}

func (r *rewriter) rejectsPadding(conds []plan.Expr, side plan.Node) bool {
	nullable, others := plan.Partition(plan.Reads(conds...).Pick(side.Columns()), func(col plan.Col) bool { return r.Type(col).IsNullable() })
	return slices.ContainsFunc(conds, func(cond plan.Expr) bool {
		return plan.RejectsNulls(cond, plan.SetOf(nullable...)) || r.rejectsDefaults(cond, plan.SetOf(others...))
	})
}

// deriveFromOr returns, for each OR that says something about one side in every branch, a filter for that side.
// The OR implies it, so it drops no row that the OR would keep.
func (r *rewriter) deriveFromOr(conds []plan.Expr, side plan.ColSet) []plan.Expr {
	var implied func(plan.Expr) plan.Expr
	implied = func(e plan.Expr) plan.Expr {
		if reads := plan.Reads(e); reads.Within(side) && !reads.Empty() && r.CannotFail(e) && !plan.HasSubquery(e) {
			return e
		}
		call, ok := plan.IsCall(e, "and", "or")
		if !ok {
			return nil
		}
		parts, missing := plan.Partition(plan.Map(call.Args, implied), func(part plan.Expr) bool { return part != nil })
		switch {
		case len(parts) == 0 || call.Name == "or" && len(missing) > 0:
			return nil
		case call.Name == "or":
			return plan.Or(plan.Unique(parts)...)
		}
		return plan.And(parts...)
	}
	var derived []plan.Expr
	for _, cond := range conds {
		if plan.Reads(cond).Within(side) || !r.enabled(deriveFromOr) {
			continue
		}
		if filter := implied(cond); filter != nil {
			derived = append(derived, plan.Conjuncts(filter)...)
			r.fired(deriveFromOr, "an OR over several tables implies "+r.show(filter))
		}
	}
	return derived
}

// infer restates for one side of a key what is known of the other, as matching rows have one value in both.
func (r *rewriter) infer(known, other plan.Expr, side plan.Node, pending []plan.Expr) []plan.Expr {
	from, ok := known.(plan.Col)
	if _, named := other.(plan.Col); !ok || !named || !r.enabled(inferPredicates) {
		return nil
	}
	facts := slices.Concat(constraintsAmong(pending, from), constraintsOn(side, from))
	if len(facts) == 0 || !r.SameValues(from, other) {
		return nil
	}
	// A string is read as the column's type, so it may fit one type and not the other.
	if r.Type(from).Base() != r.Type(other).Base() {
		facts = slices.DeleteFunc(facts, func(fact plan.Expr) bool {
			return plan.Contains(fact, func(e plan.Expr) bool { c, ok := e.(*plan.Const); return ok && c.Kind != plan.NumberConst })
		})
	}
	inferred := substituteAll(facts, map[plan.Col]plan.Expr{from: other})
	if len(inferred) > 0 {
		r.fired(inferPredicates, r.show(plan.Fn("equals", from, other))+" implies "+r.show(plan.Unique(inferred)...))
	}
	return inferred
}

// constraintsAmong picks the conditions that compare a column with constants.
func constraintsAmong(conds []plan.Expr, col plan.Col) []plan.Expr {
	picked, _ := plan.Partition(conds, func(cond plan.Expr) bool {
		if call, ok := cond.(*plan.Call); !ok || !slices.Contains(call.Args, plan.Expr(col)) {
			return false
		}
		if in, ok := plan.IsCall(cond, "in"); ok {
			return in.Args[0] == plan.Expr(col) && plan.Constant(in.Args[1]) && !plan.HasSubquery(in)
		}
		e, _, _, ok := plan.Compared(cond)
		return ok && e == plan.Expr(col) && !plan.HasSubquery(cond)
	})
	return picked
}

// constraintsOn finds the comparisons with constants that hold for a column in all of n's rows.
func constraintsOn(n plan.Node, col plan.Col) []plan.Expr {
	var own []plan.Expr
	if filter, ok := n.(*plan.Filter); ok {
		own = constraintsAmong(filter.Conds, col)
	}
	if input := carrierOf(n, col); input != nil {
		return append(own, constraintsOn(input, col)...)
	}
	return own
}

// carrierOf returns the input from which n takes every value of a column, or nil if it makes some up.
func carrierOf(n plan.Node, col plan.Col) plan.Node {
	inputs := plan.Inputs(n)
	switch n := n.(type) {
	case *plan.Join:
		if n.Strictness != "" || n.PadsLeft() && plan.Provides(n.Left, col) || n.PadsRight() && plan.Provides(n.Right, col) {
			return nil
		}
	case *plan.Aggregate:
		if !n.Simple() {
			return nil
		}
	case *plan.Sort:
		if n.Fills() {
			return nil
		}
	}
	if i := slices.IndexFunc(inputs, func(in plan.Node) bool { return plan.Provides(in, col) }); i >= 0 {
		return inputs[i]
	}
	return nil
}
