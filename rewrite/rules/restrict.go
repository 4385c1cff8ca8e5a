package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// restrictToKeys filters one side of a join by the keys that the other side has, before the side is
// grouped or moved. It drops only rows that could match nothing, and only from a side that the join does not preserve.
func restrictToKeys(r *rewriter, root plan.Node) []change {
	var changes []change
	plan.Walk(root, func(n plan.Node) {
		join, ok := n.(*plan.Join)
		if !ok || !join.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti) {
			return
		}
		keys, _ := join.Keys()
		for _, key := range keys {
			left, leftNamed := key.Left.(plan.Col)
			right, rightNamed := key.Right.(plan.Col)
			if !leftNamed || !rightNamed || !r.SameValues(left, right) {
				continue
			}
			changes = append(changes, r.restrictions(root, join.Right, right, join.Left, left, join.Kind != plan.Inner)...)
			if join.Is(plan.Inner, plan.Semi) {
				changes = append(changes, r.restrictions(root, join.Left, left, join.Right, right, false)...)
			}
		}
	})
	return append(changes, r.restrictionsFromAbove(root)...)
}

// restrictionsFromAbove filters the right side of a semi join by the keys that pass the inner joins above it.
func (r *rewriter) restrictionsFromAbove(root plan.Node) []change {
	var changes []change
	plan.Walk(root, func(n plan.Node) {
		top, ok := n.(*plan.Join)
		if !ok || !top.Is(plan.Inner) {
			return
		}
		joined, semis := withoutSemiJoins(top)
		for _, semi := range semis {
			keys, _ := semi.Keys()
			if len(keys) == 0 || !r.RepeatablePlan(joined) {
				continue
			}
			left, leftNamed := keys[0].Left.(plan.Col)
			right, rightNamed := keys[0].Right.(plan.Col)
			if leftNamed && rightNamed && r.SameValues(left, right) && !isRestricted(semi.Right, right) && !plan.HasTotals(semi.Right) {
				changes = append(changes, change{r.Name(right) + " must be among the joined values of " + r.Name(left), func() plan.Node {
					return plan.Swap(root, semi.Right, r.restrict(semi.Right, right, keySource{joined, left}))
				}})
			}
		}
	})
	// The highest join leaves the fewest keys.
	slices.Reverse(changes)
	return changes
}

// withoutSemiJoins returns a tree of inner joins less the semi joins in it, and those. It has all the rows that n has.
func withoutSemiJoins(n plan.Node) (_ plan.Node, semis []*plan.Join) {
	switch join, ok := n.(*plan.Join); {
	case ok && join.Is(plan.Semi):
		left, inner := withoutSemiJoins(join.Left)
		return left, append(inner, join)
	case ok && join.Is(plan.Inner) && plan.All(join.On, func(cond plan.Expr) bool { _, _, ok := plan.Equality(cond); return ok }):
		left, onLeft := withoutSemiJoins(join.Left)
		right, onRight := withoutSemiJoins(join.Right)
		return plan.WithInputs(n, left, right), append(onLeft, onRight...)
	}
	return n, nil
}

// restrictions lists the ways to filter target by the values of a column of other. Unless the target
// is apart, that is, outside the order of inner joins, the filter must get beneath a grouping or a union to be of use.
func (r *rewriter) restrictions(root, target plan.Node, targetKey plan.Col, other plan.Node, otherKey plan.Col, apart bool) []change {
	if !apart && !hidesKey(target, targetKey) || isRestricted(target, targetKey) || plan.HasTotals(target) {
		return nil
	}
	var changes []change
	for _, source := range keySources(other, otherKey) {
		reason := r.Name(targetKey) + " must be among the values of " + r.Name(source.key)
		if r.RepeatablePlan(source.node) {
			changes = append(changes, change{reason, func() plan.Node {
				return plan.Swap(root, target, r.restrict(target, targetKey, source))
			}})
		}
		if _, shared := other.(*plan.Shared); !shared && source.node == other && plan.Ordering(other) == nil {
			changes = append(changes, change{reason + ", which are computed once", func() plan.Node {
				_, reader := r.share("keys", plan.Keep(other, plan.UsedOutside(root, other).Union(plan.Outputs(root)).Pick(other.Columns())))
				return replaceAll(root, map[plan.Node]plan.Node{other: reader, target: r.restrict(target, targetKey, keySource{reader, source.key})})
			}})
		}
	}
	return changes
}

// keySource is a part of a plan with a column that holds every value that can be joined.
type keySource struct {
	node plan.Node
	key  plan.Col
}

// keySources lists n and those of its parts that have the key, or a column that is joined to it, and drop some rows.
func keySources(n plan.Node, key plan.Col) []keySource {
	var sources []keySource
	switch n := n.(type) {
	case *plan.Filter, *plan.Shared:
		return []keySource{{n, key}}
	case *plan.Join:
		keys, _ := n.Keys()
		for _, pair := range keys {
			left, leftNamed := pair.Left.(plan.Col)
			right, rightNamed := pair.Right.(plan.Col)
			switch {
			case !n.Is(plan.Inner, plan.Semi) || !leftNamed || !rightNamed:
			case left == key:
				sources = append(sources, keySources(n.Right, right)...)
			case right == key:
				sources = append(sources, keySources(n.Left, left)...)
			}
		}
		sources = append(sources, keySource{n, key})
	case *plan.Project:
		if below, ok := plan.Underlying(plan.Substitute(key, plan.Definitions(n.Items))).(plan.Col); ok {
			return keySources(n.Input, below)
		}
	}
	if input := carrierOf(n, key); input != nil {
		inner := keySources(input, key)
		return slices.Concat(slices.DeleteFunc(inner, func(s keySource) bool { _, joined := s.node.(*plan.Join); return joined && s.node != input }), sources)
	}
	return sources
}

// beneath returns the input of n into which a filter on a column may go, with the column's name there.
func beneath(n plan.Node, key plan.Col) (plan.Node, plan.Col) {
	if plan.NeedsAllRows(n) {
		return nil, 0
	}
	switch n := n.(type) {
	case *plan.Filter:
		return n.Input, key
	case *plan.Project:
		if below, ok := plan.Underlying(plan.Substitute(key, plan.Definitions(n.Items))).(plan.Col); ok {
			return n.Input, below
		}
		return nil, 0
	case *plan.Join:
		if input := carrierOf(n, key); input != nil && n.Kind != plan.Paste {
			return input, key
		}
	}
	if passing, _, grouped := passingColumns(n); grouped && passing.Has(key) {
		return plan.Inputs(n)[0], key
	}
	return nil, 0
}

// hidesKey reports whether the key comes from beneath an operator that joins cannot be ordered across.
func hidesKey(n plan.Node, key plan.Col) bool {
	input, below := beneath(n, key)
	switch n := n.(type) {
	case *plan.SetOp:
		return n.Kind == plan.Union
	case *plan.Aggregate, *plan.Window:
		return input != nil
	}
	return input != nil && hidesKey(input, below)
}

func isRestricted(n plan.Node, key plan.Col) bool {
	switch n := n.(type) {
	case *plan.Join:
		if n.Is(plan.Semi) && plan.Reads(n.On...).Has(key) {
			return true
		}
	case *plan.SetOp:
		return isRestricted(n.Branches[0].Input, n.Branches[0].Cols[slices.Index(n.Cols, key)])
	}
	input, below := beneath(n, key)
	return input != nil && isRestricted(input, below)
}

// restrict adds a semi join to the source as deep in n as the key goes.
func (r *rewriter) restrict(n plan.Node, key plan.Col, source keySource) plan.Node {
	if union, ok := n.(*plan.SetOp); ok && union.Kind == plan.Union {
		return &plan.SetOp{Kind: plan.Union, Cols: union.Cols, Branches: plan.Map(union.Branches, func(b plan.Branch) plan.Branch {
			return plan.Branch{Input: r.restrict(b.Input, b.Cols[slices.Index(union.Cols, key)], source), Cols: b.Cols}
		})}
	}
	_, filters := n.(*plan.Filter)
	if input, below := beneath(n, key); input != nil && (!filters || hidesKey(input, below)) {
		return plan.Swap(n, input, r.restrict(input, below, source))
	}
	if !r.SameValues(key, source.key) {
		return n
	}
	keys, rename := r.Copy(source.node)
	return &plan.Join{Kind: plan.Semi, Left: n, Right: keys, On: []plan.Expr{plan.Fn("equals", key, rename(source.key))}}
}
