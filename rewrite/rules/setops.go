package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// flattenUnions makes one UNION ALL of nested ones.
func flattenUnions(_ *rewriter, n *plan.SetOp) (plan.Node, string) {
	branches := flatBranches(n)
	if n.Kind != plan.Union || len(branches) == len(n.Branches) {
		return nil, ""
	}
	return &plan.SetOp{Kind: plan.Union, Branches: branches, Cols: n.Cols}, "a union is a branch of another"
}

// flatBranches returns n's branches, with those that are the same operation opened up.
func flatBranches(n *plan.SetOp) []plan.Branch {
	var flat []plan.Branch
	for _, b := range n.Branches {
		inner, ok := b.Input.(*plan.SetOp)
		if !ok || inner.Kind != n.Kind {
			flat = append(flat, b)
			continue
		}
		for _, nested := range inner.Branches {
			flat = append(flat, plan.Branch{Input: nested.Input, Cols: plan.Map(b.Cols, func(col plan.Col) plan.Col {
				return nested.Cols[slices.Index(inner.Cols, col)]
			})})
		}
	}
	return flat
}

// intersectToGrouping finds the rows that every branch has by grouping all of them, which shards can begin
// on their own rows. Both ways take NULLs for equal. It needs DISTINCT, as INTERSECT ALL counts copies.
func intersectToGrouping(r *rewriter, n *plan.Aggregate) (plan.Node, string) {
	op, ok := n.Input.(*plan.SetOp)
	if !ok || op.Kind != plan.Intersect || !n.Simple() || len(n.Aggs) > 0 || len(n.Keys) != len(op.Cols) {
		return nil, ""
	}
	return r.groupBranches(op, 0b11), "INTERSECT DISTINCT keeps the groups that both branches have"
}

// exceptToGrouping is the same for the rows that only the first branch has, if that has no copies.
func exceptToGrouping(r *rewriter, n *plan.SetOp) (plan.Node, string) {
	if n.Kind != plan.Except || !r.UniqueOn(n.Branches[0].Input, plan.SetOf(n.Branches[0].Cols...)) {
		return nil, ""
	}
	return r.groupBranches(n, 0b01), "EXCEPT DISTINCT keeps the groups that only the first branch has"
}

// groupBranches returns the different rows that are in exactly the wanted branches, which have a bit each.
func (r *rewriter) groupBranches(op *plan.SetOp, wanted int64) plan.Node {
	source := r.NewColumn("branch", "UInt8")
	union := &plan.SetOp{Kind: plan.Union, Cols: append(slices.Clone(op.Cols), source)}
	for i, b := range op.Branches {
		bit := r.Define(plan.Int(1 << i))
		union.Branches = append(union.Branches, plan.Branch{Input: plan.Extend(withRepeats(b.Input), bit), Cols: append(slices.Clone(b.Cols), bit.Col)})
	}
	seen := r.Define(plan.Agg("groupBitOr", source))
	groups := &plan.Aggregate{Input: union, Keys: op.Cols, Aggs: []plan.Item{seen}}
	return plan.Keep(plan.Where(groups, plan.Fn("equals", seen.Col, plan.Int(wanted))), op.Cols)
}
