package rules

import (
	"maps"
	"slices"

	"shardwise/rewrite/plan"
)

// inlineCTEs gives each reader its own copy, as one node does, so that its filters can reach the tables.
// Sharing instead is valid if the CTE draws no random value.
func (r *rewriter) inlineCTEs(root plan.Node) plan.Node {
	return plan.Rewrite(root, func(n plan.Node) plan.Node {
		reader, ok := n.(*plan.Shared)
		switch {
		case !ok || r.Env.Shared(reader.ID).Once:
			return n
		case slices.Contains(r.Options.Shared, reader.ID):
			r.fired(shareCTE, r.Env.Shared(reader.ID).Name+" costs less if it is computed once")
			return n
		}
		return r.inlineCTEs(r.Inline(reader))
	})
}

// Shareable lists the CTEs that are read more than once and may be computed once, outermost first.
func Shareable(env *plan.Env, root plan.Node, disabled []string) []int {
	readers := map[int]int{}
	env.WalkShared(root, func(n plan.Node) {
		if reader, ok := n.(*plan.Shared); ok {
			readers[reader.ID]++
		}
	})
	ids, _ := plan.Partition(slices.Sorted(maps.Keys(readers)), func(id int) bool {
		return readers[id] > 1 && !env.Shared(id).Once && !env.Random(env.Shared(id).Plan) && !slices.Contains(disabled, shareCTE)
	})
	slices.Reverse(ids)
	return ids
}

// withSubplans rewrites a plan and then each subplan that it still reads, for just the columns that are read.
// The results get new ids, as other candidate plans may still read the old ones.
func (r *rewriter) withSubplans(root plan.Node, need plan.ColSet, rewrite func(plan.Node, plan.ColSet) plan.Node) plan.Node {
	pending, done := map[int]plan.ColSet{}, map[int]plan.Node{}
	demands := demands{}
	process := func(n plan.Node, need plan.ColSet) plan.Node {
		n = rewrite(n, need)
		r.noteDemands(demands, n, nil)
		plan.Walk(n, func(n plan.Node) {
			if reader, ok := n.(*plan.Shared); ok {
				pending[reader.ID] = pending[reader.ID].Union(plan.SetOf(reader.Source...))
			}
		})
		return n
	}
	root = process(root, need)
	for len(pending) > 0 {
		id := slices.Max(slices.Collect(maps.Keys(pending)))
		done[id] = process(r.filterShared(r.Env.Shared(id), demands[id]), pending[id])
		delete(pending, id)
	}
	// A subplan may read a later one, which its own rewriting made.
	renumbered := map[int]int{}
	var relink func(plan.Node) plan.Node
	relink = func(root plan.Node) plan.Node {
		return plan.Rewrite(root, func(n plan.Node) plan.Node {
			reader, ok := n.(*plan.Shared)
			if !ok {
				return n
			}
			if renumbered[reader.ID] == 0 {
				sub := r.Env.Shared(reader.ID)
				sub.Plan = relink(done[reader.ID])
				renumbered[reader.ID] = r.Share(sub)
			}
			return &plan.Shared{ID: renumbered[reader.ID], Cols: reader.Cols, Source: reader.Source}
		})
	}
	return relink(root)
}

// share makes n a subplan that runs once, and returns its id and a reader that stands in n's place.
func (r *rewriter) share(name string, n plan.Node) (int, *plan.Shared) {
	copied, rename := r.Copy(n)
	id := r.Share(plan.Subplan{Name: name, Plan: copied, Once: true})
	return id, &plan.Shared{ID: id, Cols: n.Columns(), Source: plan.Map(n.Columns(), rename)}
}

// demands holds, by subplan, what each of its readers asks of a row.
type demands map[int][]plan.Expr

func (r *rewriter) noteDemands(all demands, n plan.Node, conds []plan.Expr) {
	if reader, ok := n.(*plan.Shared); ok {
		safe, _ := plan.Partition(conds, func(cond plan.Expr) bool { return r.CannotFail(cond) && !plan.HasSubquery(cond) })
		all[reader.ID] = append(all[reader.ID], plan.Substitute(plan.And(safe...), plan.Renaming(reader.Cols, reader.Source)))
	}
	for _, sub := range plan.Subqueries(n) {
		r.noteDemands(all, sub.Plan, nil)
	}
	if filter, ok := n.(*plan.Filter); ok && !plan.NeedsAllRows(n) {
		r.noteDemands(all, filter.Input, filter.Conds)
		return
	}
	for _, input := range plan.Inputs(n) {
		r.noteDemands(all, input, nil)
	}
}

// filterShared leaves out of a subplan the rows that none of its readers wants.
func (r *rewriter) filterShared(sub plan.Subplan, wanted []plan.Expr) plan.Node {
	if slices.Contains(wanted, plan.Expr(plan.True)) || !r.enabled(pushFilters) {
		return sub.Plan
	}
	either := plan.Or(plan.Unique(wanted)...)
	r.fired(pushFilters, "the readers of "+sub.Name+" want only "+r.show(either))
	return plan.Where(sub.Plan, plan.Conjuncts(either)...)
}
