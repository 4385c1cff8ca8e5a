package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

// edge is an equality by which a join's sides can be made to meet on one shard.
type edge struct {
	left, right plan.Col
	// equal holds the columns that are known to have the same value as these, on both sides.
	equal plan.ColSet
}

// pairing is a join of two groups, as far as the choice of where to run it goes.
type pairing struct {
	kind        plan.JoinKind
	strictness  string
	left, right *group
	edges       []edge
	// hashed is false if every pair of rows must be tried.
	hashed bool
	// growth is the join's rows for each pair of input rows.
	growth float64
	extra  float64
	// conds is called only for the option that is chosen.
	conds func() (on, after []plan.Expr)
}

func reorderable(n *plan.Join) bool {
	return n.Is(plan.Inner, plan.Left, plan.Semi, plan.Anti) && !slices.ContainsFunc(n.On, plan.Volatile)
}

func (s *Search) join(n *plan.Join, need plan.ColSet) *group {
	if reorderable(n) {
		return s.newGraph(n, need).best()
	}
	below := need.Union(plan.Uses(n))
	left, right := s.group(n.Left, below), s.group(n.Right, below)
	p := pairing{kind: n.Kind, strictness: n.Strictness, left: left, right: right, hashed: true}
	p.conds = func() (on, after []plan.Expr) { return n.On, nil }
	p.extra, _ = s.subqueries(plan.Subqueries(n), false)
	keys, _ := n.Keys()
	var pairs [][2]stat
	for _, key := range keys {
		pairs = append(pairs, [2]stat{left.exprStat(key.Left), right.exprStat(key.Right)})
		if e, ok := s.edge(key); ok {
			p.edges = append(p.edges, e)
		}
	}
	g := &group{estimate: left.beside(right.estimate)}
	if g.rows = joinRows(n.Kind, left.rows, right.rows, pairs, 1); n.Strictness != "" || n.Kind == plan.Paste {
		g.rows = min(g.rows, max(left.rows, right.rows))
	}
	g.width, p.growth = g.widthOf(need.List()), g.rows/left.rows/right.rows
	s.pair(g, &p)
	return g
}

func (s *Search) edge(key plan.KeyPair) (edge, bool) {
	left, leftNamed := plan.Underlying(key.Left).(plan.Col)
	right, rightNamed := plan.Underlying(key.Right).(plan.Col)
	return edge{left: left, right: right}, leftNamed && rightNamed && s.env.SameValues(left, right)
}

// pair adds to g the ways to run a join.
func (s *Search) pair(g *group, p *pairing) {
	s.Effort++
	freeLeft, freeRight := s.free(p.left), s.free(p.right)
	s.tryJoin(g, p, freeLeft, freeRight, anywhere)
	// A side that every shard holds in full must not be one whose rows the join keeps or picks from.
	standardInner := p.kind == plan.Inner && p.strictness == ""
	copiesRight := standardInner || p.kind == plan.Left || p.kind == plan.Semi || p.kind == plan.Anti || p.kind == plan.Inner && p.strictness == "ASOF"
	for _, l := range p.left.options {
		switch {
		case l.kind == single && l.site != "":
			s.tryJoin(g, p, l, s.at(p.right, l.site), l.spread)
		case l.kind == divided && copiesRight:
			s.tryJoin(g, p, l, s.copied(p.right), l.spread)
		}
		if l.scheme != nil {
			s.meet(g, p, l, false)
		}
	}
	for _, r := range p.right.options {
		switch {
		case r.kind == single && r.site != "":
			s.tryJoin(g, p, s.at(p.left, r.site), r, r.spread)
		case r.kind == divided && (standardInner || p.kind == plan.Right):
			s.tryJoin(g, p, s.copied(p.left), r, r.spread)
		}
		if r.scheme != nil {
			s.meet(g, p, r, true)
		}
	}
	if p.strictness == "" && p.kind != plan.Paste && (p.left.first(replicated) != nil || p.right.first(replicated) != nil) {
		s.tryJoin(g, p, s.copied(p.left), s.copied(p.right), everywhere)
	}
	s.shuffleBoth(g, p)
}

// meet joins an option that is divided by a key to the other side, divided alike.
func (s *Search) meet(g *group, p *pairing, stays *option, onRight bool) {
	var buffer [4]plan.Col
	cols, other := buffer[:0], p.right
	for _, part := range stays.key {
		i := slices.IndexFunc(p.edges, func(e edge) bool { return !onRight && part.Has(e.left) || onRight && part.Has(e.right) })
		switch {
		case i < 0:
			return
		case onRight:
			cols, other = append(cols, p.edges[i].left), p.left
		default:
			cols = append(cols, p.edges[i].right)
		}
	}
	moved := s.dividedBy(other, stays.scheme, slices.Clone(cols))
	if onRight {
		s.tryDivided(g, p, moved, stays)
	} else {
		s.tryDivided(g, p, stays, moved)
	}
}

func (s *Search) shuffleBoth(g *group, p *pairing) {
	if len(p.edges) == 0 || p.left.first(divided) == nil && p.right.first(divided) == nil {
		return
	}
	e := p.edges[0]
	_, leftCost := s.moveCost(p.left, plan.Shuffle)
	_, rightCost := s.moveCost(p.right, plan.Shuffle)
	if best := g.first(divided); best != nil && leftCost+rightCost > 2*best.cost {
		return
	}
	most := 0.0
	for _, other := range p.edges[:min(len(p.edges), maxKeys)] {
		if values := p.left.stat(other.left).distinct; values > most {
			e, most = other, values
		}
	}
	sc := s.ownScheme(s.env.Type(e.left))
	s.tryDivided(g, p, s.shuffled(p.left, sc, []plan.Col{e.left}), s.shuffled(p.right, sc, []plan.Col{e.right}))
}

// tryDivided joins two options whose matching rows are on one shard. A padded column no longer tells where its row is.
func (s *Search) tryDivided(g *group, p *pairing, l, r *option) {
	out := l.spread
	switch p.kind {
	case plan.Right:
		out = r.spread
	case plan.Full:
		out = scattered
	case plan.Inner:
		out.key = slices.Clone(out.key)
		for i := range out.key {
			out.key[i] = out.key[i].Union(r.key[i])
			for _, e := range p.edges {
				if out.key[i].Has(e.left) {
					out.key[i] = out.key[i].Union(e.equal)
				}
			}
		}
	}
	s.tryJoin(g, p, l, r, out)
}

func (s *Search) tryJoin(g *group, p *pairing, l, r *option, out spread) {
	rows, nodes := max(l.rows*r.rows*p.growth, 1), s.nodes(out)
	if p.kind == plan.Semi || p.kind == plan.Anti || p.kind == plan.Left {
		rows = max(rows, l.rows*min(p.right.rows*p.growth, 1))
	}
	leftRows, rightRows := l.rows*s.copies(l.spread), r.rows*s.copies(r.spread)
	work := buildCost(rightRows, p.right.width, nodes) + probeCost(leftRows, rightRows/nodes)
	mirroredWork := buildCost(leftRows, p.left.width, nodes) + probeCost(rightRows, leftRows/nodes)
	if p.kind != plan.Inner {
		mirroredWork = 1.5*mirroredWork + operatorCost*nodes
	}
	mirrored := p.strictness == "" && p.kind != plan.Paste && s.price(mirroredWork) < work
	if mirrored {
		work = mirroredWork
	}
	if work += emitCost(rows*s.copies(out), g.width); !p.hashed {
		work += emitCost(l.rows*r.rows*s.copies(out), p.left.width+p.right.width)
	}
	cost := l.cost + r.cost + p.extra + s.step(out, work/s.copies(out))
	if !g.wants(out, cost, rows) {
		return
	}
	kind, strictness, conds, prefilter := p.kind, p.strictness, p.conds, s.choosePrefilter(p, mirrored, nodes)
	g.add(&option{spread: out, cost: cost, rows: rows, build: func() plan.Node {
		on, after := conds()
		_, bind := s.subqueries(nil, false)
		join := plan.MapSubqueries(s.keyed(&plan.Join{Kind: kind, Strictness: strictness, Left: l.plan(), Right: r.plan(), On: on}), bind).(*plan.Join)
		// A node's right semi join loses rows when its keys are in the branches of an OR.
		if mirrored && (kind != plan.Semi || len(plan.Disjuncts(plan.And(join.On...))) == 1) {
			join = mirror(join)
		}
		if join.Prefilter = prefilter; len(after) == 0 {
			return join
		}
		return plan.MapSubqueries(&plan.Filter{Input: join, Conds: after}, bind)
	}})
}

// keyed gives a constant key to a join that has none, since a node tries every pair only for an inner join.
// What ANY and ASOF keep depends on the keys, so those are left for the node to refuse.
func (s *Search) keyed(n *plan.Join) *plan.Join {
	if n.Kind == plan.Inner || n.Kind == plan.Paste || n.Strictness == "ANY" || n.Strictness == "ASOF" || n.Hashable() {
		return n
	}
	left, right := s.env.Define(plan.Fn("materialize", plan.True)), s.env.Define(plan.Fn("materialize", plan.True))
	return &plan.Join{
		Kind: n.Kind, Strictness: n.Strictness, Left: plan.Extend(n.Left, left), Right: plan.Extend(n.Right, right),
		On: append([]plan.Expr{plan.Fn("equals", left.Col, right.Col)}, n.On...),
	}
}

// mirror exchanges a standard join's sides, so that the node builds its table from the other.
func mirror(n *plan.Join) *plan.Join {
	mirrored := &plan.Join{Kind: n.Kind, Left: n.Right, Right: n.Left, On: n.On}
	switch n.Kind {
	case plan.Left:
		mirrored.Kind = plan.Right
	case plan.Right:
		mirrored.Kind = plan.Left
	case plan.Semi, plan.Anti:
		mirrored.Kind, mirrored.Strictness = plan.Right, string(n.Kind)
	}
	return mirrored
}
