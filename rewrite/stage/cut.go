package stage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

// Result says what the last stage returns.
type Result struct {
	// Values are the columns, each in its final type. Header names them.
	Values []plan.Expr
	Header []catalog.Column
}

// Options is what the stages take from the statement and its client.
type Options struct {
	// Inner and Last are the settings of the stages before the last, and of the last.
	Inner, Last map[string]string
	// Tunable reports whether the planner may choose a setting.
	Tunable func(setting string) bool
	// InSession keeps the last stage in the client's session.
	InSession bool
	// Streams is true if nothing in the client's settings acts on the result as a whole.
	Streams bool
	// Bounded gives each table that a node gets in full for a join a size past which the plan is made again.
	Bounded bool
}

// A broadcast may pass its estimate by this factor, and may always have this size.
const (
	broadcastSlack = 20
	smallBroadcast = 64 << 20
)

// cutter collects the stages of one plan.
type cutter struct {
	env      *plan.Env
	options  Options
	template *Template
	// known maps all that a stage is made of to the stage, so that equal ones run once.
	known    map[string]*Stage
	produced map[*plan.Exchange]*Stage
}

// Cut turns a physical plan into stages. It fails through plan.Fail.
func Cut(env *plan.Env, root plan.Node, result Result, options Options) *Template {
	c := &cutter{env: env, options: options, known: map[string]*Stage{}, produced: map[*plan.Exchange]*Stage{}}
	c.template = &Template{Plan: Plan{Route: Planned, Header: result.Header}, routes: map[*Stage][]*plan.Route{}, lists: map[*plan.Const]*plan.Route{}}
	last := c.stage(options.Last, func(p *printer) string { return p.result(root, result) })
	if options.InSession {
		last.Site = InSession
	}
	if options.Streams {
		c.template.Stream = c.stream(root, result)
	}
	c.add(last)
	return c.template
}

// SQL returns a logical plan as one statement, for people to read.
func SQL(env *plan.Env, root plan.Node, result Result) string {
	return (&printer{env: env}).result(root, result)
}

func (p *printer) result(root plan.Node, result Result) string {
	b := p.block(root)
	// The setting limit becomes the outermost SELECT's LIMIT.
	if b.limitsTooEarly() {
		b = p.nest(b, root.Columns())
	}
	return p.named(b, result.Values, plan.Map(result.Header, func(c catalog.Column) string { return c.Name }))
}

func (c *cutter) add(s *Stage) *Stage {
	s.ID = len(c.template.Stages)
	c.template.Stages = append(c.template.Stages, s)
	return s
}

// stage prints one stage, having added those that it reads.
func (c *cutter) stage(settings map[string]string, print func(*printer) string) *Stage {
	s := &Stage{Site: OnAnyNode, Settings: map[string]string{}}
	var received []*plan.Exchange
	p := &printer{env: c.env, constant: c.template.mark}
	p.receive = func(exchange *plan.Exchange) string {
		if c.produced[exchange] == nil {
			c.produced[exchange] = c.produce(exchange)
		}
		from := c.produced[exchange].ID
		if i := slices.IndexFunc(s.Inputs, func(in Input) bool { return in.From == from }); i >= 0 {
			return s.Inputs[i].Table
		}
		input := Input{From: from, Table: "_input" + strconv.Itoa(len(s.Inputs)+1), Mode: Gather}
		s.Inputs, received = append(s.Inputs, input), append(received, exchange)
		return input.Table
	}
	s.SQL = print(p)
	c.place(s, p.scans, slices.ContainsFunc(received, func(e *plan.Exchange) bool { return e.Movement == plan.Shuffle }))
	for i, exchange := range received {
		switch {
		case exchange.Movement == plan.Shuffle:
			s.Inputs[i].Mode = Shuffle
		case len(s.Shards) > 1:
			s.Inputs[i].Mode = Broadcast
		}
		if c.options.Bounded && exchange.Movement != plan.Shuffle && (p.joins || p.sets) {
			c.template.Stages[s.Inputs[i].From].MaxBytes = int64(min(max(smallBroadcast, broadcastSlack*exchange.Bytes), 1<<50))
		}
	}
	c.tune(s, p)
	maps.Copy(s.Settings, settings)
	return s
}

func (c *cutter) produce(exchange *plan.Exchange) *Stage {
	input := exchange.Input
	if exchange.Bucket != nil {
		items := plan.Passing(input.Columns())
		if len(items) == 0 {
			items = append(items, c.env.Define(plan.True))
		}
		input = &plan.Project{Input: input, Items: append(items, c.env.Define(exchange.Bucket))}
	}
	s := c.stage(c.options.Inner, func(p *printer) string { return p.block(input).selecting(input.Columns()) })
	s.Bucketed, s.Rows = exchange.Bucket != nil, exchange.Rows
	if limit, ok := beneathRenaming(input).(*plan.Limit); ok && limit.By == nil && limit.Offset == nil && plan.Ordering(limit) == nil {
		s.EnoughRows, _, _ = limit.Range()
	}
	key := fmt.Sprint(s.SQL, s.Site, s.Shards, s.Inputs, s.Bucketed)
	if same := c.known[key]; same != nil && !c.env.Random(input) {
		return same
	}
	c.known[key] = s
	return c.add(s)
}

// place finds where a stage must run from what it reads.
func (c *cutter) place(s *Stage, scans []*plan.Scan, shuffled bool) {
	reads := func(place plan.Place) int {
		return slices.IndexFunc(scans, func(scan *plan.Scan) bool { return scan.Place == place })
	}
	switch {
	case shuffled || reads(plan.Spread) >= 0:
		s.Site = OnShards
		for shard := range c.env.Catalog.Weights {
			s.Shards = append(s.Shards, shard)
		}
	case reads(plan.OneShard) >= 0:
		s.Site, s.Shards = OnShards, []int{scans[reads(plan.OneShard)].Table.Shard}
	case reads(plan.Session) >= 0:
		s.Site = InSession
	case len(scans) > 0:
		s.Site = OnHome
	}
	s.Handed = len(scans) == 0
	var routes []*plan.Route
	for _, scan := range scans {
		if scan.Place == plan.Spread {
			routes = append(routes, scan.Route)
		}
		if scan.Table == nil {
			continue
		}
		s.Tables = appendNew(s.Tables, scan.Table.Name)
		if scan.View != (catalog.Name{}) {
			c.template.Assumes = appendNew(c.template.Assumes, scan.View)
		}
		if scan.Placed || scan.Place == plan.Everywhere && s.Site == OnShards {
			c.template.Assumes = appendNew(c.template.Assumes, scan.Table.Name)
		}
	}
	if !shuffled && len(routes) > 0 && !slices.Contains(routes, nil) {
		c.template.routes[s], s.Routed = routes, true
	}
	for _, route := range routes {
		if route != nil && route.List != nil {
			c.template.lists[route.List] = route
		}
	}
}

func appendNew(names []catalog.Name, name catalog.Name) []catalog.Name {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// tune chooses settings that change no answer.
func (c *cutter) tune(s *Stage, p *printer) {
	set := func(name, value string) {
		if c.options.Tunable(name) {
			s.Settings[name] = value
		}
	}
	// A node knows nothing of the tables that it is handed, so it keeps the order that it is given.
	if p.joins {
		set("query_plan_optimize_join_order_limit", "0")
		set("query_plan_join_swap_table", "0")
		if !p.prefilters {
			set("enable_join_runtime_filters", "0")
		}
	}
	// An ASOF join loses matches among rows that an earlier join has repeated lazily.
	if p.asof {
		set("enable_lazy_columns_replication", "0")
	}
	// Shards on one machine would only take its cores from each other.
	if threads := c.env.Catalog.Threads; threads > 0 && len(s.Shards) > 1 {
		if set("max_threads", strconv.Itoa(threads)); threads == 1 && p.joins {
			set("join_algorithm", "direct,hash")
		}
	}
	// Looking for an answer among the parts' counts and bounds costs a small query a tenth of its time.
	if p.needsRows && !p.countsRows && len(p.scans) > 0 {
		set("optimize_use_implicit_projections", "0")
	}
	if p.mixedKeys {
		set("allow_suspicious_types_in_group_by", "1")
	}
	if p.sets && !p.indexedSets {
		set("use_index_for_in_with_subqueries", "0")
	}
}
