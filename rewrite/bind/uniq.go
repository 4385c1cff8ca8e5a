package bind

import (
	"slices"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// A node reads a lone uniq of all the keys of a DISTINCT or GROUP BY subquery as count().
// That is no estimate, and counts NULL too, so a plan must do the same.

// markKeys marks the select items that DISTINCT or GROUP BY makes unique, if all of those are shown.
func (p *pipeline) markKeys(sel *syntax.Select, form plan.Grouping, sets [][]plan.Expr) {
	shown := relation{columns: p.items}.exprs()
	grouped := form != plan.Sets && len(sets) == 1 && plan.All(sets[0], func(key plan.Expr) bool { return plan.Has(shown, key) })
	for i, item := range p.items {
		p.items[i].key = sel.Distinct && !grouped || grouped && plan.Has(sets[0], item.expr) && !plan.Has(shown[:i], item.expr)
	}
}

func (p *pipeline) uniqToCount(sel *syntax.Select) {
	_, lone := sel.From.(*syntax.Table)
	if !lone || len(p.items) != 1 || p.ansi || !p.countsUniq {
		return
	}
	call, ok := plan.IsCall(p.items[0].expr, "uniq", "uniqExact", "uniqHLL12", "uniqTheta", "uniqCombined", "uniqCombined64")
	keys, _ := plan.Partition(p.sources[0].columns, func(c column) bool { return c.key })
	if ok && len(call.Args) == len(keys) && !slices.ContainsFunc(keys, func(key column) bool { return !plan.Has(call.Args, key.expr) }) {
		p.items[0].expr = plan.Agg("count")
	}
}
