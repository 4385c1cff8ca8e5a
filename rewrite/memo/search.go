// Package memo finds the cheapest way to run a logical plan on a cluster. Each part of the plan is a
// group, which remembers its best option for each way that its rows can be spread over the shards.
// So the order of joins, the place of aggregation and the movement of rows are chosen together.
package memo

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

// Options is what the search needs to know besides the plan.
type Options struct {
	// Unproved lists tables whose placement must not be relied on.
	Unproved []catalog.Name
	// Skips reports whether a table's shards may be left unread on the strength of its key.
	Skips func(*catalog.Table) bool
	// AtHome keeps the last stage on the session's home node.
	AtHome bool
	// Oversized is true if a broadcast of an earlier plan proved too large.
	Oversized bool
	// Seed, if not 0, perturbs the costs, so that tests see unusual plans.
	Seed uint64
}

// Search costs plans of one query, and reuses its work on the parts that they have in common.
type Search struct {
	Options
	env    *plan.Env
	shards float64
	noise  *rand.Rand

	groups  map[groupKey]*group
	schemes map[string]*scheme
	own     map[plan.Type]*scheme
	// subplans holds, for the plan being costed, the columns that are read of each shared subplan.
	subplans  map[int]plan.ColSet
	produced  map[int]int
	firstRows map[plan.Node]plan.Node
	// Effort counts the pairs of inputs whose join has been costed.
	Effort int
}

type groupKey struct {
	node plan.Node
	need string
}

// New returns a search. Its methods fail through plan.Fail.
func New(env *plan.Env, options Options) *Search {
	s := &Search{
		Options: options, env: env, shards: float64(len(env.Catalog.Weights)),
		groups: map[groupKey]*group{}, schemes: map[string]*scheme{}, own: map[plan.Type]*scheme{},
		produced: map[int]int{}, firstRows: map[plan.Node]plan.Node{},
	}
	if options.Seed != 0 {
		s.noise = rand.New(rand.NewPCG(options.Seed, 0)) //nolint:gosec // Noise must repeat for a seed.
	}
	return s
}

// Choice is the best way found to run a plan.
type Choice struct {
	Cost, Rows float64
	search     *Search
	option     *option
	cols       plan.ColSet
	subplans   map[int]plan.ColSet
}

// Best finds how to have a plan's columns on one node.
func (s *Search) Best(root plan.Node, cols []plan.Col) Choice {
	s.subplans = map[int]plan.ColSet{}
	s.env.WalkShared(root, func(n plan.Node) {
		if reader, ok := n.(*plan.Shared); ok {
			s.subplans[reader.ID] = s.subplans[reader.ID].Union(plan.SetOf(reader.Source...))
		}
	})
	need := plan.SetOf(cols...)
	g := s.group(root, need)
	var best *option
	for _, o := range s.lone(g) {
		if !s.AtHome || o.site == "" || o.site == homeSite {
			best = cheaper(best, o)
		}
	}
	if best == nil {
		best = s.free(g)
	}
	// Rows that the last stage only hands on can go from the shards straight to the client.
	if g.first(divided) != nil && !g.ordered {
		if gathered := s.move(g, plan.Gather, anywhere, nil); gathered.cost < best.cost+s.transferCost(plan.Gather, g.rows, g.width) {
			best = gathered
		}
	}
	choice := Choice{Cost: best.cost, Rows: best.rows, search: s, option: best, cols: need, subplans: s.subplans}
	for id := range s.subplans {
		_, cost := s.moveCost(s.subplan(id), plan.Gather)
		choice.Cost += cost
	}
	return choice
}

// Plan returns the physical plan, and ends the search.
func (c Choice) Plan() plan.Node {
	c.search.subplans = c.subplans
	return c.search.finish(c.option.plan(), c.cols)
}

// group returns the options for the needed columns of a plan.
func (s *Search) group(n plan.Node, need plan.ColSet) *group {
	cols := need.Pick(n.Columns())
	key := groupKey{n, fmt.Sprint(cols)}
	if known := s.groups[key]; known != nil {
		return known
	}
	need = plan.SetOf(cols...)
	explored := s.explore(n, need)
	g := &group{estimate: explored.estimate, width: explored.widthOf(cols), ordered: plan.Ordering(n) != nil || plan.HasTotals(n)}
	for _, o := range explored.options {
		narrowed := *o
		narrowed.spread = o.mapKey(func(part plan.ColSet) plan.ColSet { return plan.SetOf(part.Pick(cols)...) })
		g.add(&narrowed)
	}
	s.groups[key] = g
	return g
}

func (s *Search) explore(n plan.Node, need plan.ColSet) *group {
	below := need.Union(plan.Uses(n))
	switch n := n.(type) {
	case *plan.Scan:
		return s.scan(n, nil)
	case *plan.Shared:
		return s.reader(n)
	case *plan.Filter:
		return s.filter(n, below)
	case *plan.Project:
		return s.project(n, s.group(n.Input, plan.Uses(n)))
	case *plan.ArrayJoin:
		in := s.group(n.Input, below)
		return s.rowByRow(n, in, in.expanded(n))
	case *plan.Join:
		return s.join(n, need)
	case *plan.Aggregate:
		return s.aggregate(n)
	case *plan.Window:
		return s.window(n, s.group(n.Input, below))
	case *plan.Sort, *plan.Limit:
		return s.order(n, need)
	case *plan.SetOp:
		return s.setOp(n)
	}
	build := func() plan.Node { return n }
	return &group{estimate: estimate{rows: 1}, options: []*option{{spread: anywhere, rows: 1, build: build}, {spread: everywhere, rows: 1, build: build}}}
}

// apply returns an operator over one option of its input, or nil if shards that each ran it might disagree.
func (s *Search) apply(n plan.Node, in *option, rows, work float64) *option {
	if in.kind == replicated && !s.env.Repeatable(n) {
		return nil
	}
	cost, bind := s.subqueries(plan.Subqueries(n), in.kind == single)
	return &option{spread: in.spread, rows: rows, cost: in.cost + cost + s.step(in.spread, work), build: func() plan.Node {
		return plan.MapSubqueries(plan.WithInputs(n, in.plan()), bind)
	}}
}

// offer adds an option that may be nil.
func (g *group) offer(o *option) {
	if o != nil {
		g.add(o)
	}
}

// subqueries costs having the results of subqueries in a stage, and returns the function that puts their plans in place.
func (s *Search) subqueries(subs []*plan.Subquery, lone bool) (cost float64, bind func(*plan.Subquery) plan.Expr) {
	choose := func(sub *plan.Subquery) *option {
		g := s.group(s.enough(sub), plan.SetOf(sub.Cols...))
		if lone {
			return s.free(g)
		}
		return s.copied(g)
	}
	for _, sub := range subs {
		o := choose(sub)
		cost += o.cost + s.copies(o.spread)*buildCost(o.rows, 0, 1)
	}
	return cost, func(sub *plan.Subquery) plan.Expr { return sub.With(choose(sub).plan()) }
}

// enough returns as much of a subquery as its use needs.
func (s *Search) enough(sub *plan.Subquery) plan.Node {
	if sub.Kind != plan.Exists {
		return sub.Plan
	}
	if s.firstRows[sub.Plan] == nil {
		s.firstRows[sub.Plan] = &plan.Limit{Input: sub.Plan, Count: plan.Int(1)}
	}
	return s.firstRows[sub.Plan]
}

func (s *Search) subplan(id int) *group { return s.group(s.env.Shared(id).Plan, s.subplans[id]) }

// reader reads a shared subplan, whose own cost is counted once for the whole plan.
func (s *Search) reader(n *plan.Shared) *group {
	source := s.subplan(n.ID)
	g := &group{estimate: source.renamed(n.Source, n.Cols)}
	build := func() plan.Node {
		if s.produced[n.ID] == 0 {
			exchange := s.finish(s.move(s.subplan(n.ID), plan.Gather, anywhere, nil).plan(), s.subplans[n.ID])
			s.produced[n.ID] = s.env.Share(plan.Subplan{Name: s.env.Shared(n.ID).Name, Plan: exchange, Once: true})
		}
		return &plan.Shared{ID: s.produced[n.ID], Cols: n.Cols, Source: n.Source}
	}
	g.add(&option{spread: anywhere, rows: g.rows, cost: s.transferCost(plan.Gather, g.rows, source.width) / 2, build: build})
	g.add(&option{spread: everywhere, rows: g.rows, cost: s.transferCost(plan.Broadcast, g.rows, source.width), build: build})
	return g
}

// finish narrows a physical plan, and has aggregate states cross exchanges as strings, since they have no length on the wire.
func (s *Search) finish(root plan.Node, need plan.ColSet) plan.Node {
	root = plan.Rewrite(plan.Narrow(root, need), s.searchIndex)
	var crossing []plan.Col
	plan.Walk(root, func(n plan.Node) {
		if exchange, ok := n.(*plan.Exchange); ok {
			crossing = append(crossing, exchange.Columns()...)
		}
	})
	if !slices.ContainsFunc(s.env.Types(plan.Exprs(crossing)...), plan.Type.HasState) {
		return root
	}
	return plan.Rewrite(root, func(n plan.Node) plan.Node {
		exchange, ok := n.(*plan.Exchange)
		if !ok {
			return n
		}
		sent, received := plan.Passing(n.Columns()), plan.Passing(n.Columns())
		for i, col := range n.Columns() {
			if t := s.env.Type(col); t.HasState() {
				sent[i] = s.env.Define(plan.Cast(col, t.StatesAsStrings()))
				received[i].Expr = plan.Cast(sent[i].Col, t)
			}
		}
		return &plan.Project{Input: plan.WithInputs(n, &plan.Project{Input: exchange.Input, Items: sent}), Items: received}
	})
}
