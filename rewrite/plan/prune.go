package plan

import "slices"

// Prune returns n without the columns that neither it nor its reader needs, or n itself if it has none.
func Prune(n Node, need ColSet) Node { return pruner{}.prune(n, need) }

// Narrow is Prune that also ends each column where it is last used, so that no stage or subquery hands on too much.
func Narrow(n Node, need ColSet) Node { return pruner{exact: true}.prune(n, need) }

type pruner struct{ exact bool }

func (p pruner) prune(n Node, need ColSet) Node {
	n = dropUnused(n, need)
	below := need.Union(Uses(n))
	switch n.(type) {
	case *Project, *Aggregate, *SetOp:
		below = Uses(n)
	}
	_, crosses := n.(*Exchange)
	n = Mapper{Input: func(in Node) Node { return p.prune(in, below) }}.Apply(n)
	n = MapSubqueries(n, func(sub *Subquery) Expr { return sub.With(p.prune(sub.Plan, SetOf(sub.Cols...))) })
	if project, ok := n.(*Project); ok && All(project.Items, Item.Passes) {
		n = project.Input
	}
	if p.exact && !crosses {
		return Keep(n, need.Pick(n.Columns()))
	}
	return n
}

// dropUnused removes what the operator itself makes and nobody needs.
func dropUnused(n Node, need ColSet) Node {
	needed := func(item Item) bool { return need.Has(item.Col) }
	switch n := n.(type) {
	case *Scan:
		if kept := need.Union(Uses(n)); !Outputs(n).Within(kept) {
			scan := *n
			scan.Cols, scan.Names = kept.Pick(n.Cols), pickAlong(n.Names, n.Cols, kept)
			return &scan
		}
	case *Shared:
		if !Outputs(n).Within(need) {
			return &Shared{ID: n.ID, Cols: need.Pick(n.Cols), Source: pickAlong(n.Source, n.Cols, need)}
		}
	case *Project:
		if items, unused := Partition(n.Items, needed); len(unused) > 0 {
			return &Project{Input: n.Input, Items: items}
		}
	case *Aggregate:
		return dropAggregates(n, need.Union(Reads(n.Having)))
	case *Window:
		funcs, unused := Partition(n.Funcs, func(f WindowFunc) bool { return need.Has(f.Col) })
		if len(funcs) == 0 {
			return dropUnused(n.Input, need)
		} else if len(unused) > 0 {
			return &Window{Input: n.Input, PartitionBy: n.PartitionBy, Funcs: funcs}
		}
	case *SetOp:
		if n.Kind == Union && !Outputs(n).Within(need) {
			return &SetOp{Kind: Union, Cols: need.Pick(n.Cols), Branches: Map(n.Branches, func(b Branch) Branch {
				return Branch{b.Input, pickAlong(b.Cols, n.Cols, need)}
			})}
		}
	}
	return n
}

func dropAggregates(n *Aggregate, need ColSet) Node {
	aggs, unused := Partition(n.Aggs, func(item Item) bool { return need.Has(item.Col) })
	switch {
	case len(aggs) == 0 && len(n.Keys) == 0 && n.Simple() && n.Having == nil:
		return &OneRow{}
	// Without keys, only an aggregate function makes a query an aggregation.
	case len(unused) == 0 || len(aggs) == 0 && len(n.Keys) == 0:
		return n
	}
	isAggregate := func(item Item) bool { _, marks := IsCall(item.Expr, "grouping"); return !marks }
	if n.HasEmptySet() && n.Having == nil && !slices.ContainsFunc(aggs, isAggregate) && slices.ContainsFunc(unused, isAggregate) {
		Refuse("nothing reads the aggregates of GROUPING SETS, and without them a node may lose the grand total")
	}
	narrow := *n
	narrow.Aggs = aggs
	return &narrow
}

// pickAlong returns the items that stand where cols has a column of the set.
func pickAlong[T any](items []T, cols []Col, set ColSet) []T {
	var picked []T
	for i, col := range cols {
		if set.Has(col) {
			picked = append(picked, items[i])
		}
	}
	return slices.Clip(picked)
}
