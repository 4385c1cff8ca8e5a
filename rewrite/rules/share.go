package rules

import (
	"fmt"
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

// groupsOf returns the operators in a plan that have the same key as another, outermost first. An empty key matches none.
func groupsOf(root plan.Node, key func(*plan.Aggregate) string) [][]*plan.Aggregate {
	var groups [][]*plan.Aggregate
	index := map[string]int{}
	plan.Walk(root, func(n plan.Node) {
		agg, ok := n.(*plan.Aggregate)
		if !ok || agg.Totals {
			return
		}
		k := key(agg)
		if _, known := index[k]; !known || k == "" {
			index[k], groups = len(groups), append(groups, nil)
		}
		if group := &groups[index[k]]; !slices.Contains(*group, agg) {
			*group = append(*group, agg)
		}
	})
	slices.Reverse(groups)
	return slices.DeleteFunc(groups, func(group []*plan.Aggregate) bool { return len(group) < 2 })
}

func replaceAll(root plan.Node, replacements map[plan.Node]plan.Node) plan.Node {
	if replacement, ok := replacements[root]; ok {
		return replacement
	}
	return plan.MapChildren(root, func(child plan.Node) plan.Node { return replaceAll(child, replacements) })
}

// shareRepeatedPlans computes once an aggregation that is written out several times and draws no random value.
func shareRepeatedPlans(r *rewriter, root plan.Node) []change {
	groups := groupsOf(root, func(agg *plan.Aggregate) string {
		if r.Random(agg) {
			return ""
		}
		return r.Fingerprint(agg)
	})
	return plan.Map(groups, func(group []*plan.Aggregate) change {
		return change{fmt.Sprintf("%d subqueries compute %s", len(group), r.show(plan.Exprs(group[0].Columns())...)), func() plan.Node {
			id, first := r.share("repeated subquery", group[0])
			readers := map[plan.Node]plan.Node{}
			for _, agg := range group {
				readers[agg] = &plan.Shared{ID: id, Cols: agg.Columns(), Source: first.Source}
			}
			return replaceAll(root, readers)
		}}
	})
}

// reading is the input of an aggregation taken apart: tables that are joined, and what is asked of their rows.
type reading struct {
	scans []*plan.Scan
	conds []plan.Expr
	aggs  []plan.Item
}

// readingOf takes apart an aggregation without keys over filters and inner joins.
func (r *rewriter) readingOf(agg *plan.Aggregate) (reading, bool) {
	read := reading{aggs: agg.Aggs}
	var walk func(plan.Node) bool
	walk = func(n plan.Node) bool {
		switch n := n.(type) {
		case *plan.Scan:
			read.scans = append(read.scans, n)
			return n.Table != nil && n.Prewhere == nil && n.Sample == "" && !n.Final
		case *plan.Filter:
			read.conds = append(read.conds, n.Conds...)
			return walk(n.Input)
		case *plan.Join:
			read.conds = append(read.conds, n.On...)
			return n.Is(plan.Inner) && walk(n.Left) && walk(n.Right)
		}
		return false
	}
	safe := func(e plan.Expr) bool { return r.CannotFail(e) && !plan.HasSubquery(e) }
	ok := len(agg.Keys) == 0 && agg.Simple() && walk(agg.Input) && plan.All(read.conds, safe) && plan.All(agg.Aggs, func(item plan.Item) bool {
		call := item.Expr.(*plan.Call)
		return call.Is(plan.Unordered|plan.Mergeable) && plan.All(call.Args, safe)
	})
	return read, ok
}

// shareScans answers several aggregations without keys from one reading of their tables. Each
// function takes its own filter as -If, which gives for no rows what the plain function does.
func shareScans(r *rewriter, root plan.Node) []change {
	tables := func(agg *plan.Aggregate) string {
		read, ok := r.readingOf(agg)
		if !ok {
			return ""
		}
		return strings.Join(plan.Map(read.scans, func(scan *plan.Scan) string { return scan.From }), ", ")
	}
	return plan.Map(groupsOf(root, tables), func(group []*plan.Aggregate) change {
		return change{fmt.Sprintf("%d aggregations read %s", len(group), tables(group[0])), func() plan.Node {
			return replaceAll(root, r.fuse(group))
		}}
	})
}

// fuse returns a reader of one shared aggregation for each of the group, or nothing if a type would change.
func (r *rewriter) fuse(group []*plan.Aggregate) map[plan.Node]plan.Node {
	reads := plan.Map(group, func(agg *plan.Aggregate) reading { read, _ := r.readingOf(agg); return read })
	input := r.commonTables(reads)
	common, _ := plan.Partition(reads[0].conds, func(cond plan.Expr) bool {
		return plan.All(reads, func(read reading) bool { return says(read.conds, cond) })
	})
	fused := &plan.Aggregate{}
	var filters, before []plan.Expr
	for _, read := range reads {
		_, own := plan.Partition(read.conds, func(cond plan.Expr) bool { return says(common, cond) })
		filters = append(filters, plan.And(own...))
		for _, agg := range read.aggs {
			before, fused.Aggs = append(before, agg.Expr), append(fused.Aggs, r.Define(onlyIf(agg.Expr.(*plan.Call), own)))
		}
	}
	if types, err := r.TryTypes(append(plan.Exprs(fused.Columns()), before...)...); err != nil || !slices.Equal(types[:len(before)], types[len(before):]) {
		return nil
	}
	if !slices.Contains(filters, plan.Expr(plan.True)) {
		common = append(common, plan.Or(plan.Unique(filters)...))
	}
	fused.Input = plan.Where(input, common...)
	id := r.Share(plan.Subplan{Name: "shared scan", Plan: r.settle(fused, plan.Outputs(fused)), Once: true})
	readers, source := map[plan.Node]plan.Node{}, fused.Columns()
	for _, agg := range group {
		readers[agg], source = &plan.Shared{ID: id, Cols: agg.Columns(), Source: source[:len(agg.Aggs)]}, source[len(agg.Aggs):]
	}
	return readers
}

// commonTables returns the product of the readings' tables, and restates each reading in its columns.
func (r *rewriter) commonTables(reads []reading) plan.Node {
	var product plan.Node
	renamed := map[plan.Col]plan.Expr{}
	for position, first := range reads[0].scans {
		scan := *first
		scan.Cols, scan.Names = nil, nil
		for _, read := range reads {
			own := read.scans[position]
			for i, name := range own.Names {
				if !slices.Contains(scan.Names, name) {
					scan.Cols, scan.Names = append(scan.Cols, r.Twin(own.Cols[i])), append(scan.Names, name)
				}
				renamed[own.Cols[i]] = scan.Cols[slices.Index(scan.Names, name)]
			}
		}
		if position == 0 {
			product = &scan
		} else {
			product = &plan.Join{Kind: plan.Inner, Left: product, Right: &scan}
		}
	}
	for i, read := range reads {
		reads[i].conds = substituteAll(read.conds, renamed)
		reads[i].aggs = plan.Map(read.aggs, func(agg plan.Item) plan.Item {
			return plan.Item{Col: agg.Col, Expr: plan.Substitute(agg.Expr, renamed)}
		})
	}
	return product
}

// onlyIf makes an aggregate skip the rows that fail the conditions.
func onlyIf(call *plan.Call, conds []plan.Expr) *plan.Call {
	if len(conds) == 0 {
		return call
	}
	args := slices.Clone(call.Args)
	if strings.HasSuffix(call.Name, "If") {
		conds, args = append(slices.Clone(conds), args[len(args)-1]), args[:len(args)-1]
	} else {
		call = call.Named(call.Name + "If")
	}
	// AND makes a boolean of any number, and a Nullable condition would make some results Nullable.
	return call.With(append(args, plan.Fn("ifNull", plan.Fn("and", append(slices.Clone(conds), plan.True)...), plan.False))...)
}
