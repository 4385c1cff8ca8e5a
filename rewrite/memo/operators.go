package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

// rowByRow runs an operator wherever its input is.
func (s *Search) rowByRow(n plan.Node, in *group, out estimate) *group {
	g, inputs := &group{estimate: out}, in.options
	if plan.NeedsAllRows(n) {
		inputs = s.lone(in)
	}
	computed, _ := plan.Partition(plan.Expressions(n), func(e plan.Expr) bool { _, named := e.(plan.Col); return !named })
	for _, o := range inputs {
		g.offer(s.apply(n, o, o.rows*out.rows/in.rows, computeCost(o.rows, len(computed))))
	}
	return g
}

func (s *Search) project(n *plan.Project, in *group) *group {
	g := s.rowByRow(n, in, in.projected(n.Items))
	g.width = g.widthOf(n.Columns())
	for _, o := range g.options {
		o.spread = o.mapKey(func(part plan.ColSet) plan.ColSet {
			var renamed plan.ColSet
			for _, item := range n.Items {
				if col, ok := plan.Underlying(item.Expr).(plan.Col); ok && part.Has(col) {
					renamed.Add(item.Col)
				}
			}
			return renamed
		})
	}
	return g
}

// order plans a run of limits over a sort, or either alone. Shards send only the rows that might be kept.
func (s *Search) order(top plan.Node, need plan.ColSet) *group {
	chain, n := limitsOverSort(top)
	for _, step := range chain {
		need = need.Union(plan.Uses(step))
	}
	in := s.group(n, need)
	out := in.estimate
	for _, step := range chain {
		out = out.limited(step, 1)
	}
	g := &group{estimate: out}
	inputs := s.lone(in)
	if limit, ok := top.(*plan.Limit); ok && len(chain) == 1 {
		inputs = s.together(in, limit.By)
	} else if o := in.first(replicated); o != nil {
		inputs = append(inputs, o)
	}
	if early, o := earlyLimits(chain), in.first(divided); early != nil && o != nil {
		// Gathering few rows is never worse than gathering all, even if all were thought to be few.
		if _, cost := s.source(in); in.gathered != nil && in.gathered.cost >= cost {
			inputs = slices.DeleteFunc(inputs, func(o *option) bool { return o == in.gathered })
		}
		inputs = append(inputs, s.free(&group{width: in.width, options: []*option{s.applyChain(early, o, in)}}))
	}
	for _, o := range inputs {
		g.offer(s.applyChain(chain, o, in))
	}
	return g
}

// limitsOverSort returns the run that ends at top, innermost first, and what it reads.
func limitsOverSort(top plan.Node) (chain []plan.Node, input plan.Node) {
	input = top
	for limit, ok := input.(*plan.Limit); ok; limit, ok = input.(*plan.Limit) {
		chain, input = append(chain, limit), limit.Input
	}
	if sort, ok := input.(*plan.Sort); ok {
		chain, input = append(chain, sort), sort.Input
	}
	slices.Reverse(chain)
	return chain, input
}

// earlyLimits returns what each shard can do to its own rows without losing one that the chain keeps, or nil.
func earlyLimits(chain []plan.Node) []plan.Node {
	var early []plan.Node
	limited := false
	for _, n := range chain {
		limit, ok := n.(*plan.Limit)
		if !ok {
			if n.(*plan.Sort).Fills() {
				return nil
			}
			early = append(early, n)
			continue
		}
		prefix, ok := limit.Prefix(limit.Input)
		if !ok {
			break
		}
		// A limit above may cut rows only if this one keeps each group's first ones and that one has no groups.
		if limited && limit.By != nil {
			break
		}
		if early, limited = append(early, prefix), true; limit.By == nil || limit.Offset != nil {
			break
		}
	}
	if !limited {
		return nil
	}
	return early
}

func (s *Search) applyChain(chain []plan.Node, o *option, in *group) *option {
	rows := in.estimate
	rows.rows = o.rows
	for i, n := range chain {
		work := computeCost(o.rows, 2)
		if _, sorts := n.(*plan.Sort); sorts {
			kept := rows
			if i+1 < len(chain) && chain[i+1].(*plan.Limit).By == nil {
				kept = rows.limited(chain[i+1], 1)
			}
			work += computeCost(o.rows, 3) + sortCost(kept.rows, in.width)
		}
		parts := 1.0
		if o.kind == divided {
			parts = s.shards
		}
		rows = rows.limited(n, parts)
		if o = s.apply(n, o, rows.rows, work); o == nil {
			return nil
		}
	}
	return o
}

func (s *Search) setOp(n *plan.SetOp) *group {
	inputs := plan.Map(n.Branches, func(b plan.Branch) *group { return s.group(b.Input, plan.SetOf(b.Cols...)) })
	g := &group{estimate: unionEstimate(n, inputs)}
	offer := func(sp spread, choose func(i int, in *group) *option) {
		combined := &option{spread: sp, rows: g.rows}
		chosen := make([]*option, len(inputs))
		for i, in := range inputs {
			chosen[i] = choose(i, in)
			if combined.cost += chosen[i].cost + s.step(sp, 0); n.Kind != plan.Union {
				combined.cost += s.step(sp, buildCost(in.rows, in.width, 1))
			}
		}
		combined.build = func() plan.Node { return plan.WithInputs(n, plan.Map(chosen, (*option).plan)...) }
		g.add(combined)
	}
	for _, in := range inputs {
		for _, lone := range s.lone(in) {
			offer(lone.spread, func(_ int, in *group) *option { return s.at(in, lone.site) })
		}
	}
	offer(anywhere, func(_ int, in *group) *option { return s.free(in) })
	offer(everywhere, func(_ int, in *group) *option { return s.copied(in) })
	if n.Kind != plan.Union || !slices.ContainsFunc(inputs, func(in *group) bool { return in.first(divided) != nil }) {
		return g
	}
	offer(scattered, func(_ int, in *group) *option {
		if o := in.first(divided); o != nil {
			return o
		}
		return s.move(in, plan.Shuffle, scattered, func() plan.Expr { return plan.Cast(plan.Int(0), "UInt16") })
	})
	for i, in := range inputs {
		for _, o := range in.options {
			if o.scheme == nil {
				continue
			}
			positions := plan.Map(o.key, func(part plan.ColSet) int { return slices.IndexFunc(n.Branches[i].Cols, part.Has) })
			keyOf := func(cols []plan.Col) []plan.Col {
				return plan.Map(positions, func(at int) plan.Col { return cols[at] })
			}
			offer(s.shuffled(in, o.scheme, keyOf(n.Cols)).spread, func(i int, in *group) *option {
				return s.dividedBy(in, o.scheme, keyOf(n.Branches[i].Cols))
			})
		}
	}
	return g
}

// at returns the best way to have the rows on a given node.
func (s *Search) at(g *group, site string) *option {
	best := s.free(g)
	for _, o := range g.options {
		if o.kind == single && o.site == site {
			best = cheaper(o, best)
		}
	}
	return best
}

// dividedBy returns the best way to have the rows divided by a scheme.
func (s *Search) dividedBy(g *group, sc *scheme, cols []plan.Col) *option {
	best := s.shuffled(g, sc, cols)
	for _, o := range g.options {
		if o.same(best.spread) {
			return cheaper(o, best)
		}
	}
	return best
}
