package memo

import (
	"math/bits"
	"slices"

	"shardwise/rewrite/plan"
)

// units is a set of a graph's units.
type units uint64

const maxUnits = 64

func (u units) within(other units) bool { return u&^other == 0 }
func (u units) first() int              { return bits.TrailingZeros64(uint64(u)) }

// unit is an input of a tree of joins. Unless its kind is Inner, it is the right side of its own
// join, which gives the same rows wherever it comes, once the units that it needs are there.
type unit struct {
	node  plan.Node
	kind  plan.JoinKind
	on    []predicate
	needs units
}

type predicate struct {
	expr  plan.Expr
	reads plan.ColSet
	units units
	// key is set for an equality, with the units of each side.
	key         plan.KeyPair
	left, right units
	// meets is true if the two sides are columns that can be divided alike.
	meets bool
	// share is the part of all pairs that a predicate other than a key keeps, and extra the cost of its subqueries.
	share, extra float64
}

// class is a set of columns that inner joins make equal. Any one of them can stand for those that have been joined.
type class struct {
	members []plan.Col
	owners  []units
	units   units
	set     plan.ColSet
}

// in returns the column that stands for the class in a set of units.
func (c *class) in(u units) plan.Col {
	return c.members[slices.IndexFunc(c.owners, func(owner units) bool { return owner&u != 0 })]
}

// graph is a tree of joins taken apart, to be put together in the best order.
type graph struct {
	*Search
	units      []unit
	predicates []predicate
	classes    []*class
	// need is what is read above the joins, and stats describes the units' columns.
	need    plan.ColSet
	owner   map[plan.Col]units
	stats   estimate
	subsets map[units]*subset
	// If eager is set, aggs is the first half of an aggregation above. It reads args, and may run once the units of anchor are joined.
	eager  bool
	aggs   []plan.Item
	args   plan.ColSet
	anchor units

	edges []edge
}

func (s *Search) newGraph(n *plan.Join, need plan.ColSet) *graph {
	g := &graph{Search: s, need: need, owner: map[plan.Col]units{}, subsets: map[units]*subset{}, stats: estimate{cols: map[plan.Col]stat{}}}
	conds := g.flatten(n, maxUnits)
	for _, cond := range conds {
		if a, b, ok := plan.Equality(cond); !ok || !g.equate(a, b) {
			g.predicates = append(g.predicates, g.predicate(cond))
		}
	}
	for _, c := range g.classes {
		// A column that is needed anyway stands for the class at no cost.
		slices.SortStableFunc(c.members, func(a, b plan.Col) int { return count(need.Has(b)) - count(need.Has(a)) })
		c.owners, c.set = plan.Map(c.members, func(col plan.Col) units { return g.owner[col] }), plan.SetOf(c.members...)
		for _, owner := range c.owners {
			c.units |= owner
		}
	}
	return g
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// flatten adds at most room units, and returns the conditions of the inner joins among them.
func (g *graph) flatten(n plan.Node, room int) []plan.Expr {
	if filter, ok := n.(*plan.Filter); ok && g.opens(filter) {
		return append(g.flatten(filter.Input, room), filter.Conds...)
	}
	join, ok := n.(*plan.Join)
	if !ok || !reorderable(join) || room < 2 {
		g.addUnit(unit{node: n, kind: plan.Inner})
		return nil
	}
	before := len(g.units)
	conds := g.flatten(join.Left, room-1)
	if join.Kind == plan.Inner {
		return slices.Concat(conds, g.flatten(join.Right, room-(len(g.units)-before)), join.On)
	}
	own := g.addUnit(unit{node: join.Right, kind: join.Kind})
	dependent := &g.units[own.first()]
	for _, cond := range join.On {
		p := g.predicate(cond)
		dependent.on, dependent.needs = append(dependent.on, p), dependent.needs|p.units&^own
	}
	if dependent.needs == 0 {
		dependent.needs = 1 << before
	}
	return conds
}

// opens reports whether a filter between joins can be applied wherever its columns first meet.
// An equality that was not made a key compares in a way that a key does not.
func (g *graph) opens(n *plan.Filter) bool {
	join, ok := n.Input.(*plan.Join)
	return ok && reorderable(join) && plan.All(n.Conds, func(cond plan.Expr) bool {
		_, equality := plan.IsCall(plan.AsEquality(cond), "equals")
		_, _, _, withConstant := plan.Compared(cond)
		return g.env.CannotFail(cond) && !plan.Volatile(cond) && (!equality || withConstant)
	})
}

func (g *graph) addUnit(u unit) units {
	own := units(1) << len(g.units)
	g.units = append(g.units, u)
	for _, col := range u.node.Columns() {
		g.owner[col] = own
	}
	return own
}

func (g *graph) unitsOf(cols plan.ColSet) units {
	var u units
	for _, col := range cols.List() {
		u |= g.owner[col]
	}
	return u
}

func (g *graph) predicate(cond plan.Expr) predicate {
	p := predicate{expr: cond, reads: plan.Reads(cond)}
	// A constant condition may be tested on any unit that all rows come from.
	if p.units = g.unitsOf(p.reads); p.units == 0 {
		p.units = 1
	}
	p.extra, _ = g.subqueries(plan.Subqueries(&plan.Filter{Conds: []plan.Expr{cond}}), false)
	if call, ok := plan.IsCall(plan.AsEquality(cond), "equals"); ok {
		p.key = plan.KeyPair{Left: call.Args[0], Right: call.Args[1]}
		p.left, p.right = g.unitsOf(plan.Reads(p.key.Left)), g.unitsOf(plan.Reads(p.key.Right))
		// Rows with NULL are sent to one shard, so a null-safe key meets too.
		_, p.meets = g.edge(p.key)
	}
	return p
}

// equate puts two columns in one class, unless one may be padded or the class would hold a pair that cannot be compared.
func (g *graph) equate(a, b plan.Col) bool {
	members := func(col plan.Col) []plan.Col {
		if i := slices.IndexFunc(g.classes, func(c *class) bool { return slices.Contains(c.members, col) }); i >= 0 {
			return g.classes[i].members
		}
		return []plan.Col{col}
	}
	left, right := members(a), members(b)
	if a == b || g.units[g.owner[a].first()].kind != plan.Inner || g.units[g.owner[b].first()].kind != plan.Inner {
		return false
	}
	if slices.Contains(left, b) {
		return true
	}
	for _, x := range left {
		if !plan.All(right, func(y plan.Col) bool { return g.owner[x] != g.owner[y] && g.env.SameValues(x, y) }) {
			return false
		}
	}
	g.classes = slices.DeleteFunc(g.classes, func(c *class) bool { return slices.Contains(c.members, a) || slices.Contains(c.members, b) })
	g.classes = append(g.classes, &class{members: slices.Concat(left, right)})
	return true
}

// needed returns the columns of a set of units that are still to be read.
func (g *graph) needed(u units) []plan.Col {
	cols := g.need.Union(nil)
	for _, p := range g.predicates {
		if !p.units.within(u) || g.isDependent(u) {
			cols = cols.Union(p.reads)
		}
	}
	for i, dependent := range g.units {
		if own := units(1) << i; own&u == 0 || own == u {
			for _, p := range dependent.on {
				cols = cols.Union(p.reads)
			}
		}
	}
	for _, c := range g.classes {
		if c.units&u != 0 && !c.units.within(u) {
			cols.Add(c.in(u))
		}
	}
	return slices.DeleteFunc(cols.List(), func(col plan.Col) bool { return g.owner[col]&u == 0 })
}

// isDependent reports whether u is a lone unit that can only be a right side.
func (g *graph) isDependent(u units) bool {
	return u&(u-1) == 0 && g.units[u.first()].kind != plan.Inner
}

// withClasses widens a key by the columns that are equal to it once they are joined.
func (g *graph) withClasses(part plan.ColSet) plan.ColSet {
	for _, c := range g.classes {
		if c.set.Meets(part) {
			part = part.Union(c.set)
		}
	}
	return part
}
