package rules

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// filterBeforeFinal also tests a sorting key's column in PREWHERE, which a node does by itself only without FINAL.
// All versions of a row have one key, so they go or stay together. Any other column could bring an old version back.
// Only an equality on a later column is taken: it is likely to be selective, and the index does little for it.
func filterBeforeFinal(r *rewriter, n *plan.Filter) (plan.Node, string) {
	scan, ok := n.Input.(*plan.Scan)
	// Graphite's merges change the time, which is in the key.
	if !ok || !scan.Final || scan.Prewhere != nil || scan.Table == nil || !strings.HasSuffix(scan.Table.Engine, "MergeTree") || strings.Contains(scan.Table.Engine, "Graphite") {
		return nil, ""
	}
	keys := laterKeyColumns(scan)
	early, _ := plan.Partition(n.Conds, func(cond plan.Expr) bool {
		col, _ := r.allowedValues(cond)
		return slices.Contains(keys, col)
	})
	if len(early) == 0 {
		return nil, ""
	}
	filtered := *scan
	filtered.Prewhere = plan.And(early...)
	return &plan.Filter{Input: &filtered, Conds: n.Conds}, r.show(early...) + " is the same for all versions of a row"
}

// laterKeyColumns returns the scan's columns that stand by themselves in the sorting key, but for its first.
func laterKeyColumns(scan *plan.Scan) []plan.Col {
	key, err := syntax.ParseExpr("tuple(" + scan.Table.SortingKey + ")")
	parts, ok := key.(*syntax.Call)
	if err != nil || !ok {
		return nil
	}
	var cols []plan.Col
	for i, part := range parts.Args {
		if name, ok := part.(*syntax.Ident); ok && i > 0 {
			if at := slices.Index(scan.Names, strings.Join(name.Parts, ".")); at >= 0 {
				cols = append(cols, scan.Cols[at])
			}
		}
	}
	return cols
}
