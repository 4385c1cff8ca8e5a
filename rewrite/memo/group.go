package memo

import (
	"cmp"
	"slices"

	"shardwise/rewrite/plan"
)

// option is one way to produce a group's rows. Its plan is made only if it is chosen.
type option struct {
	spread
	// cost covers all that is beneath, but not the start of the stage that the option itself is in.
	cost float64
	// rows counts one copy. It differs between options only if they have begun to aggregate.
	rows  float64
	build func() plan.Node
	built plan.Node
}

func (o *option) plan() plan.Node {
	if o.built == nil {
		o.built = o.build()
	}
	return o.built
}

func merit(cost, rows float64) float64 { return cost + futureCost*rows }

// group holds the cheapest known way to produce some rows for each spread.
type group struct {
	estimate
	width float64
	// ordered rows come in an order that the query may see.
	ordered bool
	options []*option
	// gathered and broadcast remember the results of Search.free and Search.copied.
	gathered, broadcast *option
}

// maxKeys bounds the options that differ only in their key.
const maxKeys = 4

// wants reports whether an option would be the best of its spread, before the trouble of making it.
func (g *group) wants(sp spread, cost, rows float64) bool {
	better := 0
	for _, o := range g.options {
		cheaper := merit(o.cost, o.rows) <= merit(cost, rows)
		if o.same(sp) {
			return !cheaper
		}
		if o.scheme != nil && cheaper {
			better++
		}
	}
	return sp.scheme == nil || better < maxKeys
}

func (g *group) add(o *option) {
	if !g.wants(o.spread, o.cost, o.rows) {
		return
	}
	g.options = append(slices.DeleteFunc(g.options, func(old *option) bool { return old.same(o.spread) }), o)
	slices.SortStableFunc(g.options, func(a, b *option) int { return cmp.Compare(merit(a.cost, a.rows), merit(b.cost, b.rows)) })
	keyed := 0
	g.options = slices.DeleteFunc(g.options, func(o *option) bool {
		if o.scheme != nil {
			keyed++
		}
		return o.scheme != nil && keyed > maxKeys
	})
}

// first returns the best option of a kind, or nil.
func (g *group) first(kind spreadKind) *option {
	if i := slices.IndexFunc(g.options, func(o *option) bool { return o.kind == kind }); i >= 0 {
		return g.options[i]
	}
	return nil
}

// source returns the option that is cheapest to run as a stage of its own, and that cost.
func (s *Search) source(g *group) (best *option, cost float64) {
	for _, o := range g.options {
		own := o.cost + waitCost + stageCost*s.nodes(o.spread)
		if o.kind != replicated && (best == nil || merit(own, o.rows) < merit(cost, best.rows)) {
			best, cost = o, own
		}
	}
	return best, cost
}

// moveCost is the cost of a group's rows after a movement.
func (s *Search) moveCost(g *group, movement plan.Movement) (from *option, cost float64) {
	from, cost = s.source(g)
	transfer := s.transferCost(movement, from.rows, g.width)
	if movement != plan.Shuffle && s.Oversized {
		transfer *= distrust
	}
	return from, from.cost + s.price(cost-from.cost+transfer)
}

func (s *Search) move(g *group, movement plan.Movement, to spread, bucket func() plan.Expr) *option {
	from, cost := s.moveCost(g, movement)
	return &option{spread: to, cost: cost, rows: from.rows, build: func() plan.Node {
		exchange := &plan.Exchange{Input: from.plan(), Movement: movement, Rows: from.rows, Bytes: from.rows * g.width}
		if bucket != nil {
			exchange.Bucket = bucket()
		}
		return exchange
	}}
}

func cheaper(a, b *option) *option {
	if a == nil || b != nil && merit(b.cost, b.rows) < merit(a.cost, a.rows) {
		return b
	}
	return a
}

// free returns the best way to have the rows on whichever one node reads them.
func (s *Search) free(g *group) *option {
	if g.gathered == nil {
		g.gathered = s.move(g, plan.Gather, anywhere, nil)
		if i := slices.IndexFunc(g.options, func(o *option) bool { return o.same(anywhere) }); i >= 0 {
			g.gathered = cheaper(g.options[i], g.gathered)
			// Rows that come in an order must stay where they are.
			if g.ordered {
				g.gathered = g.options[i]
			}
		}
	}
	return g.gathered
}

// lone returns the ways to have the rows on one node.
func (s *Search) lone(g *group) []*option {
	options, _ := plan.Partition(g.options, func(o *option) bool { return o.kind == single && o.site != "" })
	if g.ordered && len(options) > 0 && !slices.ContainsFunc(g.options, func(o *option) bool { return o.same(anywhere) }) {
		return options
	}
	return append(options, s.free(g))
}

// copied returns the best way to have the rows on every shard.
func (s *Search) copied(g *group) *option {
	if g.broadcast == nil {
		g.broadcast = cheaper(g.first(replicated), s.move(g, plan.Broadcast, everywhere, nil))
	}
	return g.broadcast
}

// shuffled returns the rows divided by a scheme over some of their columns.
func (s *Search) shuffled(g *group, sc *scheme, cols []plan.Col) *option {
	key := plan.Map(cols, func(col plan.Col) plan.ColSet { return plan.SetOf(col) })
	return s.move(g, plan.Shuffle, spread{kind: divided, scheme: sc, key: key}, func() plan.Expr { return s.bucket(sc, cols) })
}

// together returns the ways to have on one node all rows that agree on cols.
func (s *Search) together(g *group, cols []plan.Col) []*option {
	options := s.lone(g)
	if o := g.first(replicated); o != nil {
		options = append(options, o)
	}
	if g.first(divided) == nil {
		return options
	}
	for _, o := range g.options {
		if o.kind == divided && o.keepsTogether(plan.SetOf(cols...)) {
			options = append(options, o)
		}
	}
	// A key with few values would leave shards idle.
	keys, _ := plan.Partition(cols, func(col plan.Col) bool { return s.noise != nil || g.stat(col).distinct >= 4*s.shards })
	slices.SortStableFunc(keys, func(a, b plan.Col) int { return cmp.Compare(g.stat(b).distinct, g.stat(a).distinct) })
	keys = keys[:min(len(keys), maxKeys)]
	for i, t := range s.env.Types(plan.Exprs(keys)...) {
		if t.IsExact() {
			options = append(options, s.shuffled(g, s.ownScheme(t), keys[i:i+1]))
		}
	}
	return options
}
