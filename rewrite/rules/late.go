package rules

import (
	"slices"

	"shardwise/rewrite/plan"
)

// fetchLate finds the first rows of a join from its narrow columns alone, and then runs it
// in full for only those rows' keys. The first rows are among those, so they come out first again.
// The key must not be Nullable, since NULL is in no set.
func fetchLate(r *rewriter, root plan.Node) []change {
	var changes []change
	plan.Walk(root, func(n plan.Node) {
		limit, ok := n.(*plan.Limit)
		if !ok || limit.By != nil || limit.WithTies {
			return
		}
		sort, sorted := limit.Input.(*plan.Sort)
		if _, _, plain := limit.Range(); !plain || !sorted || sort.Fills() || !r.RepeatablePlan(sort) || plan.HasTotals(sort) {
			return
		}
		for _, key := range sort.Columns() {
			if !findsRows(sort.Input, key, false) || isRestricted(sort.Input, key) || r.Type(key).IsNullable() {
				continue
			}
			changes = append(changes, change{"only the first rows' " + r.Name(key) + " need their other columns", func() plan.Node {
				first, _ := limit.Prefix(sort)
				copied, rename := r.Copy(first)
				id := r.Share(plan.Subplan{Name: "first rows", Plan: plan.Prune(copied, plan.SetOf(rename(key))), Once: true})
				keys := r.Read(id, []plan.Col{rename(key)})
				return plan.Swap(root, sort.Input, r.restrict(sort.Input, key, keySource{keys, keys.Cols[0]}))
			}})
		}
	})
	return changes
}

// findsRows reports whether a column comes through a join from the start of a table's sorting key.
func findsRows(n plan.Node, key plan.Col, joined bool) bool {
	if scan, ok := n.(*plan.Scan); ok && scan.Table != nil {
		return joined && scan.Names[slices.Index(scan.Cols, key)] == scan.Table.LeadingKey()
	}
	_, joins := n.(*plan.Join)
	input, below := beneath(n, key)
	return input != nil && findsRows(input, below, joined || joins)
}
