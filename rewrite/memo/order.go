package memo

import (
	"maps"
	"math"
	"math/bits"
	"slices"

	"shardwise/rewrite/plan"
)

// Every order of up to fullSearch units is tried. Of more, the most selective are joined first until partSearch are left.
const (
	fullSearch = 10
	partSearch = 8
)

// subset is the join of some of a graph's units, as it is and with the first half of the aggregation done.
type subset struct {
	plain, early *group
}

// best returns the options for the whole graph.
func (g *graph) best() *group {
	return g.describe(g.search().plain)
}

// joinWithPartial returns the options for a tree of joins with aggs computed beneath one of them, or nil.
func (s *Search) joinWithPartial(n *plan.Join, need plan.ColSet, aggs []plan.Item) *group {
	g := s.newGraph(n, need)
	args := plan.Reads(plan.Map(aggs, func(agg plan.Item) plan.Expr { return agg.Expr })...)
	g.aggs, g.anchor, g.args = aggs, g.unitsOf(args), args
	if g.eager = true; g.anchor == 1<<len(g.units)-1 {
		return nil
	}
	early := g.search().early
	if early == nil || len(early.options) == 0 {
		return nil
	}
	return g.describe(early)
}

// describe gives the whole join's group statistics of its own.
func (g *graph) describe(joined *group) *group {
	joined.cols = maps.Clone(joined.cols)
	for _, c := range g.classes {
		least := slices.Min(plan.Map(c.members, func(col plan.Col) float64 { return joined.stat(col).distinct }))
		for _, col := range c.members {
			member := joined.cols[col]
			member.distinct = least
			joined.cols[col] = member
		}
	}
	return joined
}

func (g *graph) search() *subset {
	parts := g.start()
	if len(parts) > fullSearch || g.eager && len(parts) > partSearch {
		parts = g.greedy(parts, partSearch)
	}
	g.exhaustive(parts)
	all := units(1)<<(len(g.units)-1)<<1 - 1
	if g.subsets[all] == nil {
		g.greedy(g.components(), 1)
	}
	return g.subsets[all]
}

// start plans each unit, with the conditions that read it alone.
func (g *graph) start() []units {
	var parts []units
	for i, u := range g.units {
		own, node := units(1)<<i, u.node
		if local, _ := plan.Partition(g.predicates, func(p predicate) bool { return p.units == own && u.kind == plan.Inner }); local != nil {
			node = &plan.Filter{Input: node, Conds: plan.Map(local, func(p predicate) plan.Expr { return p.expr })}
		}
		source := g.group(node, plan.SetOf(g.needed(own)...).Union(g.args))
		plain := &group{estimate: estimate{rows: source.rows, cols: g.stats.cols}, width: source.width}
		maps.Copy(g.stats.cols, source.cols)
		for _, o := range source.options {
			plain.add(&option{spread: o.mapKey(g.withClasses), cost: o.cost, rows: o.rows, build: o.plan})
		}
		if u.kind == plan.Semi || u.kind == plan.Anti {
			g.dropRepeats(plain, source, g.needed(own))
		}
		g.subsets[own], parts = &subset{plain: plain}, append(parts, own)
	}
	g.stats.rows = math.Inf(1)
	share := func(predicates []predicate) {
		for i := range predicates {
			// What one table's filters already took of an OR must not be counted again.
			predicates[i].share = max(g.stats.selectivity(predicates[i].expr), 0.2)
		}
	}
	share(g.predicates)
	for _, u := range g.units {
		share(u.on)
	}
	if g.eager && g.anchor == 0 {
		inner, _ := plan.Partition(parts, func(u units) bool { return !g.isDependent(u) })
		g.anchor = slices.MaxFunc(inner, func(a, b units) int { return int(g.subsets[a].plain.rows - g.subsets[b].plain.rows) })
	}
	for _, own := range parts {
		g.aggregateAt(own)
	}
	return parts
}

// dropRepeats adds the options in which each shard first drops its repeated rows, which a semi or anti join does not need.
func (g *graph) dropRepeats(right, source *group, cols []plan.Col) {
	if len(cols) == 0 || g.shards*source.distinctOf(cols) > source.rows/2 && g.noise == nil || !plan.All(g.env.Types(plan.Exprs(cols)...), plan.Type.IsExact) {
		return
	}
	// The join's own table does that where the rows stay, so this is only a start for moving them.
	if o := source.first(divided); o != nil {
		distinct := g.partial(source, o, cols, nil)
		distinct.spread = scattered
		right.add(distinct)
	}
}

func (g *graph) exhaustive(parts []units) {
	expanded := make([]units, 1<<len(parts))
	planned := make([]bool, len(expanded))
	for set := 1; set < len(expanded); set++ {
		lowest := set & -set
		expanded[set] = expanded[set^lowest] | parts[bits.TrailingZeros(uint(set))]
		// Small right sides come first, as their estimates are the surest.
		for right := lowest; right != set; right = (right - set) & set {
			if left := set ^ right; left > right && planned[left] && planned[right] {
				g.combine(expanded[left], expanded[right], false)
			}
		}
		if planned[set] = g.subsets[expanded[set]] != nil; planned[set] && set != lowest {
			g.aggregateAt(expanded[set])
		}
	}
}

// components returns the largest planned subsets that together hold every unit once.
func (g *graph) components() []units {
	known := slices.SortedFunc(maps.Keys(g.subsets), func(a, b units) int {
		if bySize := bits.OnesCount64(uint64(b)) - bits.OnesCount64(uint64(a)); bySize != 0 {
			return bySize
		}
		return count(a > b) - count(a < b)
	})
	var parts []units
	var covered units
	for _, u := range known {
		if u&covered == 0 {
			parts, covered = append(parts, u), covered|u
		}
	}
	return parts
}

// greedy joins the pair that gives the fewest rows, until few enough parts are left. A cross join is the last resort.
func (g *graph) greedy(parts []units, left int) []units {
	scores := map[[2]units]float64{}
	for len(parts) > left {
		var best [2]units
		for i, a := range parts {
			for _, b := range parts[:i] {
				pair := [2]units{a, b}
				if scores[pair] == 0 {
					scores[pair] = g.score(a, b)
				}
				if best[0] == 0 || scores[pair] < scores[best] {
					best = pair
				}
			}
		}
		g.combine(best[0], best[1], true)
		g.aggregateAt(best[0] | best[1])
		parts = append(slices.DeleteFunc(parts, func(u units) bool { return u == best[0] || u == best[1] }), best[0]|best[1])
	}
	return parts
}

func (g *graph) score(a, b units) float64 {
	a, b, ok := g.orient(a, b)
	if !ok {
		return math.Inf(1)
	}
	p, share, connected := g.connect(a, b)
	rows := min(g.rows(a, b, p.kind, share), 1e100)
	if !connected {
		return rows * 1e100
	}
	return rows
}

// orient puts a dependent unit on the right, and reports whether the two can be joined.
func (g *graph) orient(a, b units) (left, right units, ok bool) {
	if g.isDependent(a) {
		a, b = b, a
	}
	return a, b, !g.isDependent(a) && (!g.isDependent(b) || g.units[b.first()].needs.within(a))
}

// between calls visit for each predicate that a join of two subsets applies, and says whether it comes after the join.
func (g *graph) between(a, b units, visit func(p *predicate, after bool)) {
	dependent := g.isDependent(b)
	if dependent {
		for i := range g.units[b.first()].on {
			visit(&g.units[b.first()].on[i], false)
		}
	}
	for i := range g.predicates {
		if p := &g.predicates[i]; p.units.within(a|b) && !p.units.within(a) && (dependent || !p.units.within(b)) {
			visit(p, dependent)
		}
	}
}

// connect describes the join of two subsets, and gives the share of rows that its conditions other than keys keep.
func (g *graph) connect(a, b units) (p pairing, share float64, connected bool) {
	p.kind, p.edges, share = plan.Inner, g.edges[:0], 1
	if g.isDependent(b) {
		p.kind, connected = g.units[b.first()].kind, true
	}
	for _, c := range g.classes {
		if c.units&a != 0 && c.units&b != 0 {
			p.edges, p.hashed = append(p.edges, edge{c.in(a), c.in(b), c.set}), true
		}
	}
	g.between(a, b, func(pred *predicate, after bool) {
		key, isKey := pred.keyBetween(a, b)
		switch connected, p.extra = true, p.extra+pred.extra; {
		case !isKey || after:
			share *= pred.share
		case pred.meets:
			p.edges, p.hashed = append(p.edges, edge{left: plan.Underlying(key.Left).(plan.Col), right: plan.Underlying(key.Right).(plan.Col)}), true
		default:
			p.hashed = true
		}
	})
	g.edges = p.edges
	return p, share, connected || p.hashed
}

func (p *predicate) keyBetween(a, b units) (plan.KeyPair, bool) {
	switch {
	case p.left == 0 || p.right == 0:
		return p.key, false
	case p.left.within(b):
		return plan.KeyPair{Left: p.key.Right, Right: p.key.Left}, p.right.within(a)
	}
	return p.key, p.left.within(a) && p.right.within(b)
}

func (g *graph) rows(a, b units, kind plan.JoinKind, share float64) float64 {
	left, right := g.subsets[a].plain, g.subsets[b].plain
	crossing, _ := plan.Partition(g.classes, func(c *class) bool { return c.units&a != 0 && c.units&b != 0 })
	var held [maxUnits]int
	for _, c := range crossing {
		for _, owner := range c.owners {
			held[owner.first()]++
		}
	}
	pairs := plan.Map(crossing, func(c *class) [2]stat { return [2]stat{left.classStat(c, a, held[:]), right.classStat(c, b, held[:])} })
	g.between(a, b, func(pred *predicate, after bool) {
		if key, ok := pred.keyBetween(a, b); ok && !after {
			pairs = append(pairs, [2]stat{left.exprStat(key.Left), right.exprStat(key.Right)})
		}
	})
	return joinRows(kind, left.rows, right.rows, pairs, share)
}

// classStat describes a class within some units. It has the values that all members have, and
// comes from the unit that has the most of the join's keys, since those go together.
func (e estimate) classStat(c *class, u units, keysOfUnit []int) stat {
	var best stat
	fewest, most := math.Inf(1), 0
	for i, col := range c.members {
		if c.owners[i]&u == 0 {
			continue
		}
		st, held := e.stat(col), keysOfUnit[c.owners[i].first()]
		if held > most || held == most && st.distinct < best.distinct {
			best, most = st, held
		}
		fewest = min(fewest, st.distinct)
	}
	best.distinct = fewest
	return best
}

// combine adds the ways to join two subsets.
func (g *graph) combine(a, b units, evenIfUnconnected bool) {
	a, b, ok := g.orient(a, b)
	if !ok {
		return
	}
	p, share, connected := g.connect(a, b)
	if !connected && !evenIfUnconnected {
		return
	}
	joined := g.subsets[a|b]
	if joined == nil {
		joined = &subset{plain: &group{estimate: estimate{rows: g.rows(a, b, p.kind, share), cols: g.stats.cols}}}
		joined.plain.width = g.stats.widthOf(plan.SetOf(g.needed(a | b)...).Union(g.args).Pick(g.columnsOf(a | b)))
		g.subsets[a|b] = joined
	}
	left, right := g.subsets[a], g.subsets[b]
	p.growth = joined.plain.rows / left.plain.rows / right.plain.rows
	p.conds = func() (on, after []plan.Expr) { return g.conditions(a, b) }
	try := func(into, left, right *group) {
		p.left, p.right = left, right
		// No way to join them can beat what is known by enough to matter.
		if len(into.options) == 0 || left.options[0].cost+right.options[0].cost < 2*into.options[0].cost+20*stageCost || g.noise != nil {
			g.pair(into, &p)
		}
	}
	try(joined.plain, left.plain, right.plain)
	if left.early != nil {
		try(g.earlyGroup(a|b), left.early, right.plain)
	}
	if right.early != nil {
		try(g.earlyGroup(a|b), left.plain, right.early)
	}
}

func (g *graph) columnsOf(u units) []plan.Col {
	var cols []plan.Col
	for ; u != 0; u &= u - 1 {
		cols = append(cols, g.units[u.first()].node.Columns()...)
	}
	return cols
}

func (g *graph) conditions(a, b units) (on, after []plan.Expr) {
	for _, c := range g.classes {
		if c.units&a != 0 && c.units&b != 0 {
			on = append(on, plan.Fn("equals", c.in(a), c.in(b)))
		}
	}
	g.between(a, b, func(p *predicate, late bool) {
		if late {
			after = append(after, p.expr)
		} else {
			on = append(on, p.expr)
		}
	})
	return on, after
}

func (g *graph) earlyGroup(u units) *group {
	joined := g.subsets[u]
	if joined.early == nil {
		keys := g.needed(u)
		joined.early = &group{estimate: joined.plain.estimate}
		joined.early.width = g.stats.widthOf(keys) + 8*float64(len(g.aggs))
		for _, agg := range g.aggs {
			joined.early.width += 200 * float64(count(grows(agg)))
		}
	}
	return joined.early
}

// aggregateAt adds the options that begin the aggregation as soon as a subset is joined, if that leaves far fewer rows.
func (g *graph) aggregateAt(u units) {
	if !g.eager || !g.anchor.within(u) || g.isDependent(u) && !g.padsAlike(u) || bits.OnesCount64(uint64(u)) == len(g.units) {
		return
	}
	plain, keys := g.subsets[u].plain, g.needed(u)
	if len(keys)+len(g.aggs) == 0 || plain.distinctOf(keys) > plain.rows/2 && g.noise == nil || !plan.All(g.env.Types(plan.Exprs(keys)...), plan.Type.IsExact) {
		return
	}
	for _, o := range plain.options {
		g.earlyGroup(u).offer(g.partial(plain, o, keys, g.aggs))
	}
}

// padsAlike reports whether the right side of a left join can be aggregated first: if each aggregate
// skips a padded row, then the default that pads its result is what it gives for no rows.
func (g *graph) padsAlike(u units) bool {
	return g.units[u.first()].kind == plan.Left && plan.All(g.aggs, func(agg plan.Item) bool {
		call, ok := plan.IsCall(agg.Expr, "count", "sum", "min", "max")
		if !ok || len(call.Args) != 1 {
			return false
		}
		col, named := call.Args[0].(plan.Col)
		return named && g.env.Type(col).IsNullable()
	})
}
