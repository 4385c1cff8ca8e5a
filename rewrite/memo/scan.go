package memo

import (
	"slices"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/shardkey"
)

const homeSite = "home"

// scan reads a table, perhaps only on the shards of a route.
func (s *Search) scan(n *plan.Scan, route *plan.Route) *group {
	g := &group{estimate: scanEstimate(s.env, n)}
	work := scanCost(g.rows, g.widthOf(n.Cols))
	offer := func(sp spread, placed bool, work float64) {
		cost, bind := s.subqueries(plan.Subqueries(n), sp.kind == single)
		if cost += s.step(sp, work) + tableCost*s.nodes(sp); placed {
			cost += proofCost * s.shards
		}
		g.add(&option{spread: sp, cost: cost, rows: g.rows, build: func() plan.Node {
			scan := *n
			scan.Placed, scan.Route = placed, route
			return plan.MapSubqueries(&scan, bind)
		}})
	}
	switch n.Place {
	case plan.Everywhere:
		if offer(anywhere, false, work); s.env.Repeatable(n) {
			offer(everywhere, false, work)
		}
	case plan.OneShard:
		offer(spread{site: shardSite(n.Table.Shard)}, false, work)
	case plan.Home, plan.Session:
		offer(spread{site: homeSite}, false, work)
	case plan.Spread:
		sc, names := s.tableScheme(n.Table)
		if route != nil && len(route.Keys) == 1 {
			offer(spread{site: sc.name + " of " + plan.Printer{}.List(plan.Map(route.Keys[0], constExpr))}, false, work/s.shards)
			break
		}
		offer(scattered, false, work)
		if key := columnsNamed(n, names); sc != nil && key != nil {
			offer(spread{kind: divided, scheme: sc, key: plan.Map(key, func(col plan.Col) plan.ColSet { return plan.SetOf(col) })}, true, work)
		}
	}
	return g
}

func constExpr(c *plan.Const) plan.Expr { return c }

// columnsNamed returns nil unless the scan has them all.
func columnsNamed(n *plan.Scan, names []string) []plan.Col {
	var cols []plan.Col
	for _, name := range names {
		i := slices.Index(n.Names, name)
		if i < 0 {
			return nil
		}
		cols = append(cols, n.Cols[i])
	}
	return cols
}

func (s *Search) filter(n *plan.Filter, need plan.ColSet) *group {
	if scan, ok := n.Input.(*plan.Scan); ok && scan.Place == plan.Spread && s.Skips(scan.Table) {
		if route, conds := s.route(scan, n.Conds); route != nil {
			in := s.scan(scan, route)
			return s.rowByRow(&plan.Filter{Input: scan, Conds: conds}, in, in.filtered(n.Conds))
		}
	}
	if g := s.topOfEach(n, need); g != nil {
		return g
	}
	in := s.group(n.Input, need)
	return s.rowByRow(n, in, in.filtered(n.Conds))
}

// route finds the values that conditions allow for a table's sharding key. It returns the conditions to run with it.
func (s *Search) route(scan *plan.Scan, conds []plan.Expr) (*plan.Route, []plan.Expr) {
	sc, _ := s.tableScheme(scan.Table)
	router, err := shardkey.Compile(scan.Table.Sharding.Key, scan.Table.Columns, s.env.Catalog.Weights)
	if sc == nil || err != nil {
		return nil, nil
	}
	cols := columnsNamed(scan, router.Columns())
	route := &plan.Route{Keys: [][]*plan.Const{nil}, Shard: router.Shard}
	for _, col := range cols {
		at, values := allowedValues(conds, col)
		// Several lists would multiply.
		if values == nil || len(values) > 1 && len(route.Keys) > 1 {
			return nil, nil
		}
		var keys [][]*plan.Const
		for _, key := range route.Keys {
			keys = append(keys, plan.Map(values, func(value *plan.Const) []*plan.Const { return append(slices.Clone(key), value) })...)
		}
		if route.Keys = keys; len(cols) == 1 && len(values) > 1 {
			route.List, conds = &plan.Const{Kind: plan.ListConst, SQL: plan.Printer{}.Expr(plan.Tuple(plan.Map(values, constExpr)))}, slices.Clone(conds)
			conds[at] = plan.Fn("in", col, route.List)
		}
	}
	routable := func(key []*plan.Const) bool {
		_, known := router.Shard(plan.Map(key, func(c *plan.Const) string { return c.SQL })...)
		return known
	}
	if cols == nil || !plan.All(route.Keys, routable) {
		return nil, nil
	}
	return route, conds
}

// allowedValues finds a condition that lists the literals which a column may equal.
func allowedValues(conds []plan.Expr, col plan.Col) (at int, values []*plan.Const) {
	for i, cond := range conds {
		var items []plan.Expr
		if e, op, value, ok := plan.Compared(cond); ok && op == "equals" && e == plan.Expr(col) {
			items = []plan.Expr{value}
		} else if in, ok := plan.IsCall(cond, "in"); ok && in.Args[0] == plan.Expr(col) {
			items, _ = plan.ListItems(in.Args[1])
		}
		literals := plan.Map(items, func(item plan.Expr) *plan.Const { c, _ := item.(*plan.Const); return c })
		routable := plan.All(literals, func(c *plan.Const) bool {
			return c != nil && (c.Kind == plan.NumberConst || c.Kind == plan.StringConst)
		})
		if len(literals) > 0 && routable && (values == nil || len(literals) < len(values)) {
			at, values = i, literals
		}
	}
	return at, values
}
