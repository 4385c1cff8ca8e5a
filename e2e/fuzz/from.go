package fuzz

import "slices"

// table is one item of FROM, under an alias of its own.
func (g *generator) table() (*fragment, scope) {
	name, columns := form(pick(g.dice, "t1", "t1", "t2", "t2", "t3", "t4", "t5", "t6")).or(form("t1")), tableColumns
	switch n := g.below(40); {
	case n < 9 && g.spend():
		derived := g.query(nil)
		name, columns = form("(?)", derived.sql), derived.columns
	case n < 22 && len(g.ctes) > 0:
		cte := pick(g.dice, g.ctes...)
		name, columns = cte.sql, cte.columns
	case n == 37 && g.spend():
		name, columns = form("(SELECT count() AS k FROM (SELECT * FROM (?) LIMIT "+pick(g.dice, "1", "3", "6")+countedMark+"))", g.query(nil).sql), scope{{"k", integer}}
	case n == 38:
		name, columns = form(viewName), viewColumns
	case n == 39:
		name, columns = form("(SELECT toUInt8(number) AS k FROM numbers(5))"), scope{{"k", integer}}
	}
	return g.aliased(name, columns)
}

func (g *generator) aliased(name *fragment, columns scope) (*fragment, scope) {
	alias := g.name("r")
	qualified := make(scope, len(columns))
	for i, c := range columns {
		qualified[i] = column{alias + "." + c.name, c.class}
	}
	return form("? AS "+alias, name), qualified
}

func (g *generator) from() (*fragment, scope) {
	first, s := g.table()
	parts := []*fragment{first}
	for len(parts) < 4 && g.chance(48) && g.spend() {
		var step *fragment
		if arrays := s.of(array); len(arrays) > 0 && g.chance(7) {
			element := g.name("e")
			step = form(pick(g.dice, "ARRAY JOIN ", "LEFT ARRAY JOIN ") + pick(g.dice, arrays...).name + " AS " + element)
			s = append(s, column{element, integer})
		} else {
			step, s = g.join(s, len(parts) == 1)
		}
		parts = append(parts, step.optional())
	}
	return list(" ", parts...), s
}

// join returns the join's text, and the columns that have one right value after it.
func (g *generator) join(left scope, isFirst bool) (*fragment, scope) {
	table, right := g.table()
	both := slices.Concat(left, right)
	leftKey, rightKey := g.key(left), g.key(right)
	equal := form("? = ?", leftKey, rightKey)
	keys := func(sides ...*fragment) (s scope) {
		for _, side := range sides {
			s = append(s, column{side.String(), integer})
		}
		return s
	}
	kind := pick(g.dice, "JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "GLOBAL LEFT JOIN")
	switch n := g.below(25); {
	case n == 0:
		return form(pick(g.dice, "CROSS JOIN ?", ", ?"), table), both
	case n < 3:
		return form(pick(g.dice, "LEFT SEMI", "LEFT ANTI")+" JOIN ? ON ?", table, g.condition(equal, left, right)), left
	case n == 3 && g.chance(50):
		// With an OR a node loses rows here, and which ones depends on their order.
		return form("RIGHT SEMI JOIN ? ON ?", table, equal), right
	case n == 3:
		return form("RIGHT ANTI JOIN ? ON ?", table, g.condition(equal, left, right)), right
	case n == 4:
		return form("ANY LEFT JOIN ? ON ?", table, equal), slices.Concat(left, keys(rightKey))
	case n == 5 && g.chance(50):
		return form("ANY RIGHT JOIN ? ON ?", table, equal), slices.Concat(keys(leftKey), right)
	case n == 5:
		return form("ANY INNER JOIN ? ON ?", table, equal), keys(leftKey, rightKey)
	case n == 6:
		nearest := g.column(integer, right)
		return form(pick(g.dice, "ASOF", "ASOF LEFT")+" JOIN ? ON ? AND ?"+pick(g.dice, " >= ", " < ")+"?", table, equal, g.column(integer, left), nearest),
			slices.Concat(left, keys(rightKey, nearest))
	case n < 10 && isFirst && left.has("k") && right.has("k"):
		return form(kind+" ? USING (k)", table), append(both, column{"k", integer})
	}
	return form(kind+" ? ON ?", table, g.condition(equal, left, right)), both
}

func (s scope) has(name string) bool {
	return slices.ContainsFunc(s, func(c column) bool { return c.name[max(0, len(c.name)-len(name)-1):] == "."+name })
}

func (g *generator) condition(equal *fragment, left, right scope) *fragment {
	c := g.class()
	a, b := g.column(c, left), g.column(c, right)
	var condition *fragment
	switch g.below(16) {
	case 0, 1:
		condition = form("? AND ? = ?", equal, a, b)
	case 2:
		condition = form("? AND ?"+g.comparison()+"?", equal, a, b)
	case 3, 4:
		condition = form("? AND ?", equal, g.predicate(pick(g.dice, left, right), 0))
	case 5:
		condition = form("? OR ? = ?", equal, a, b)
	case 6:
		condition = form("?"+pick(g.dice, " = ", " = ", " IS NOT DISTINCT FROM ", " < ")+"?", a, b)
	case 7:
		condition = form("? + 1 = ?", g.key(left), g.key(right))
	default:
		return equal
	}
	return condition.or(equal)
}

func (g *generator) where(s scope) *fragment {
	if g.chance(45) {
		return nothing
	}
	if g.chance(8) {
		return form(" WHERE ? = ?", g.key(s), g.literal(integer)).optional()
	}
	return form(" WHERE ?", g.predicate(s, 2)).optional()
}

// againstOwnGroup compares a table's rows with an aggregate of those that share their key, which a window can do in one reading.
func (g *generator) againstOwnGroup() (from, where *fragment, s scope) {
	name, key, c := form(pick(g.dice, "t1", "t2", "t3")), pick(g.dice, "k", "j", "s"), pick(g.dice, integer, decimal, float)
	from, s = g.aliased(name, tableColumns)
	again, inner := g.aliased(name, tableColumns)
	at := slices.IndexFunc(tableColumns, func(c column) bool { return c.name == key })
	value, own := g.column(c, s), form(s[at].name)
	if g.chance(50) {
		other, columns := g.table()
		from, s = form("? JOIN ? ON ? = ?", from, other, pick(g.dice, form(s[1].name), g.key(s)), g.key(columns)), slices.Concat(s, columns)
	}
	if g.chance(50) {
		group := form("(SELECT ? FROM ? WHERE ? = ?)", form(pick(g.dice, "min(?)", "max(?)"), g.expr(c, inner, 1)), again, form(inner[at].name), own)
		return from, form(" WHERE ?"+g.comparison()+"? AND ?", value, group, g.predicate(s, 0).or(form("1"))), s
	}
	groups, columns := g.aliased(form("(SELECT ? AS k, ? AS v FROM ? GROUP BY 1)", form(inner[at].name), g.aggregate(c, inner), again), scope{{"k", inner[at].class}, {"v", c}})
	return form("? JOIN ? ON ? = ?", from, groups, own, form(columns[0].name)), g.where(s), slices.Concat(s, columns)
}
