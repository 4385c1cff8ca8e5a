package stage

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

func (p *printer) filter(n *plan.Filter) *block {
	if scan, ok := n.Input.(*plan.Scan); ok && len(n.Conds) == 1 && looksUp(scan) {
		early := *scan
		early.Prewhere = n.Conds[0]
		return p.scan(&early)
	}
	b := p.block(n.Input)
	conds := &b.having
	if b.phase != groupPhase || b.totals || chainsPatterns(n.Conds) {
		if b.phase > wherePhase {
			b = p.nest(b, n.Columns())
		}
		b.phase, conds = wherePhase, &b.where
	}
	several := len(*conds)+len(n.Conds) > 1
	for _, cond := range n.Conds {
		shown := cond
		if several && p.misleads(cond) {
			shown = plan.Fn("identity", cond)
		}
		*conds = append(*conds, p.in(b).Expr(shown))
		plan.Contains(cond, func(e plan.Expr) bool {
			if in, ok := plan.IsCall(e, "in"); ok && plan.HasSubquery(in.Args[1]) {
				p.noteSet(in.Args[0])
			}
			return false
		})
	}
	return b
}

// misleads reports whether a node may draw a false conclusion from a comparison and those beside it.
// From a < b AND b < 'x' it infers a < 'x', whatever 'x' means for a. And it takes a FixedString's padding for text.
func (p *printer) misleads(cond plan.Expr) bool {
	call, ok := cond.(*plan.Call)
	if !ok || plan.Mirrored[call.Name] == "" {
		return false
	}
	if _, _, constant, ok := plan.Compared(cond); ok {
		_, padded := plan.IsCall(constant, "toFixedString")
		return padded
	}
	types := p.env.Types(call.Args...)
	return types[0].Base() != types[1].Base() && !plan.All(types, plan.Type.IsInteger)
}

// chainsPatterns reports whether an OR holds a pattern match. A node fails on one that reads an aggregate of the same SELECT.
func chainsPatterns(exprs []plan.Expr) bool {
	isMatch := func(e plan.Expr) bool { _, ok := plan.IsCall(e, "like", "ilike", "match"); return ok }
	return plan.Contains(plan.Fn("tuple", exprs...), func(e plan.Expr) bool {
		or, ok := plan.IsCall(e, "or")
		return ok && slices.ContainsFunc(or.Args, isMatch)
	})
}

// looksUp reports whether a scan is for one sharding key. A node would move that condition to PREWHERE
// itself, but deciding so takes it a tenth of a lookup's time.
func looksUp(scan *plan.Scan) bool {
	return scan.Route != nil && len(scan.Route.Keys) == 1 && scan.Prewhere == nil && !scan.Final && strings.HasSuffix(scan.Table.Engine, "MergeTree")
}

// noteSet records a test against a subquery's set. Sorting a set for an index pays only on the key's first column.
func (p *printer) noteSet(value plan.Expr) {
	p.sets = true
	read := plan.Reads(value)
	for _, scan := range p.scans {
		for i, col := range scan.Cols {
			if scan.Table != nil && read.Has(col) {
				p.indexedSets = p.indexedSets || strings.Contains(scan.Table.LeadingKey()+scan.Table.PartitionKey, scan.Names[i])
			}
		}
	}
}
