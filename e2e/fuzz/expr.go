package fuzz

import "slices"

// column is a name that a query may use.
type column struct {
	name  string
	class class
}

// scope is the columns in sight.
type scope []column

func (s scope) of(c class) scope {
	return slices.DeleteFunc(slices.Clone(s), func(col column) bool { return col.class != c })
}

func (g *generator) class() class {
	return pick(g.dice, integer, integer, integer, integer, integer, text, text, decimal, float, date)
}

func (g *generator) literal(c class) *fragment {
	pattern := map[class]string{decimal: "toDecimal64(?, 2)", float: "toFloat64(?)", date: "toDate(?)"}[c]
	if pattern == "" {
		return form(cell(g.dice, c))
	}
	return form(pattern, form(cell(g.dice, c)))
}

// column returns a literal if no column of the class is in sight.
func (g *generator) column(c class, s scope) *fragment {
	if s = s.of(c); len(s) == 0 {
		return g.literal(c)
	}
	return form(pick(g.dice, s...).name)
}

// key prefers the column by which most tables are sharded.
func (g *generator) key(s scope) *fragment {
	keys := slices.DeleteFunc(s.of(integer), func(c column) bool { return c.name[len(c.name)-1] != 'k' })
	if len(keys) > 0 && g.chance(60) {
		s = keys
	}
	return g.column(integer, s)
}

func (g *generator) expr(c class, s scope, depth int) *fragment {
	if depth <= 0 || c == array || g.chance(55) {
		if g.chance(7) {
			return g.literal(c)
		}
		return g.column(c, s)
	}
	a, b := g.expr(c, s, depth-1), g.expr(c, s, depth-1)
	var e *fragment
	switch n := g.below(12); {
	case n == 0:
		e = form("if(?, ?, ?)", g.predicate(s, depth-1), a, b)
	case n == 1:
		e = form("CASE WHEN ? THEN ? END", g.predicate(s, depth-1), a)
	case n == 2:
		e = form(pick(g.dice, "coalesce(?, ?)", "nullIf(?, ?)", "greatest(?, ?)"), a, b)
	case n == 3 && g.spend():
		e = g.scalar(c, s)
	default:
		e = g.operation(c, s, a, b)
	}
	return e.or(a, b)
}

func (g *generator) operation(c class, s scope, a, b *fragment) *fragment {
	switch {
	case c == text:
		return form(pick(g.dice, "concat(?, 'b')", "upper(?)", "substringUTF8(?, 1, 1)"), a)
	case c == date:
		return form(pick(g.dice, "toStartOfMonth(toDate(?))", "(toDate(?) + 1)", "toDate(?)"), a)
	case c == decimal && g.chance(40):
		return form(pick(g.dice, "(? / 7)", "(? * 3)"), a)
	case c != integer || g.chance(35):
		return form(pick(g.dice, "(? + ?)", "(? - ?)"), a, b)
	case g.chance(70):
		return form(pick(g.dice, "(? % 3)", "(? + 1)", "(? * 2)", "intDiv(?, 2)", "toInt64(?)", "ifNull(?, 0)"), a)
	}
	return pick(g.dice,
		form("toInt32(length(?))", g.column(text, s)),
		form("toMonth(?)", g.column(date, s)),
		form("toInt32(arraySum(e -> e + ifNull(?, 1), ?))", a, g.column(array, s)))
}

func (g *generator) comparison() string {
	return pick(g.dice, " = ", " = ", " != ", " < ", " <= ", " > ", " >= ")
}

func (g *generator) predicate(s scope, depth int) *fragment {
	c := g.class()
	a := g.expr(c, s, depth-1)
	switch n := g.below(20); {
	case n < 4 && depth > 0:
		p, q := g.predicate(s, depth-1), g.predicate(s, depth-1)
		return form(pick(g.dice, "(? AND ?)", "(? OR ?)", "(? OR ?)", "(NOT (? AND ?))"), p, q).or(p, q)
	case n < 9 && depth > 0 && g.spend():
		return g.subqueryPredicate(s).or(form("1"))
	case n == 9 || n == 10:
		return form(pick(g.dice, "(? IS NULL)", "(? IS NOT NULL)"), a)
	case n == 11:
		return form(pick(g.dice, "(? IN (?, ?))", "(? NOT IN (?, ?))"), a, g.literal(c), g.literal(c))
	case n == 12:
		return pick(g.dice,
			form("(? LIKE 'a%')", g.column(text, s)),
			form("(? BETWEEN 1 AND 4)", g.key(s)),
			form("(? = ?)", g.key(s), g.literal(integer)),
			form("has(?, ?)", g.column(array, s), g.key(s)))
	case n < 16:
		return form("(?"+g.comparison()+"?)", a, g.expr(c, s, depth-1))
	}
	return form("(?"+g.comparison()+"?)", a, g.literal(c))
}

func (g *generator) subqueryPredicate(s scope) *fragment {
	in := pick(g.dice, " IN ", " IN ", " NOT IN ", " GLOBAL IN ")
	switch n := g.below(10); {
	case n < 2:
		from, inner := g.table()
		return form("(?"+in+"(SELECT ? FROM ??))", g.key(s), g.key(inner), from, g.where(inner))
	case n < 4:
		c := g.class()
		return form("(?"+in+"(?))", g.expr(c, s, 1), g.query([]class{c}).sql)
	case n == 4:
		return form("((?, ?)"+in+"(?))", g.key(s), g.column(text, s), g.query([]class{integer, text}).sql)
	case n == 5:
		return form("(?"+g.comparison()+pick(g.dice, "ANY", "ALL")+" (?))", g.key(s), g.query([]class{integer}).sql)
	case n == 6:
		c := g.class()
		return form("(?"+g.comparison()+"?)", g.expr(c, s, 1), g.scalar(c, s))
	}
	from, inner := g.table()
	return form(pick(g.dice, "(", "(NOT ")+"EXISTS (SELECT 1 FROM ? WHERE ?))", from, g.correlation(s, inner))
}

// scalar is a subquery of one row.
func (g *generator) scalar(c class, s scope) *fragment {
	from, inner := g.table()
	if g.chance(60) {
		return form("(SELECT ? FROM ? WHERE ?)", g.aggregate(c, inner), from, g.correlation(nil, inner))
	}
	// A node counts each row once for every outer row with the same values, so repeats must not matter.
	value := form(pick(g.dice, "min(?)", "max(?)"), g.expr(c, inner, 1))
	if c == integer && g.chance(40) {
		value = form(pick(g.dice, "uniqExact(?)", "sum(DISTINCT ?)"), g.column(c, inner))
	}
	return form("(SELECT ? FROM ? WHERE ?)", value, from, g.correlation(s, inner))
}

// correlation is a subquery's condition.
func (g *generator) correlation(outer, inner scope) *fragment {
	if len(outer) == 0 || g.chance(10) {
		return g.predicate(inner, 1).or(form("1"))
	}
	c := g.class()
	key, other := g.key(outer), g.column(c, outer)
	terms := []*fragment{form("? = ?", g.key(inner), key).optional()}
	if g.chance(30) && len(outer.of(c)) > 0 {
		terms = append(terms, form("?"+g.comparison()+"?", g.column(c, inner), other).optional())
	}
	// If a constant term decides the condition, a node drops the correlation, and no rows then give a default in place of NULL.
	// A derived table's column may be a constant too.
	conjunction, neverDecisive := g.chance(75), "(? AND materialize(?) != 3)"
	if conjunction {
		neverDecisive = "(? OR materialize(?) = 3)"
	}
	if g.chance(40) {
		terms = append(terms, form(neverDecisive, g.predicate(inner, 1), g.key(inner)).optional())
	}
	if conjunction {
		return list(" AND ", terms...)
	}
	// A node finds no row for an outer NULL, even where another branch holds.
	return form("(?) AND ? IS NOT NULL AND ? IS NOT NULL", list(" OR ", terms...), key, other)
}

func (g *generator) aggregate(c class, s scope) *fragment {
	a := g.expr(c, s, 1)
	switch n := g.below(10); {
	case c == array:
		return form(pick(g.dice, "arraySort(groupArrayArray(?))", "max(?)"), a)
	case c == integer && n < 2:
		return form("count()")
	case c == integer && n < 5:
		counted := pick(g.dice, g.key(s), g.expr(g.class(), s, 1))
		return pick(g.dice,
			form(pick(g.dice, "count(?)", "count(DISTINCT ?)", "uniqExact(?)", "uniq(?)", "length(groupArray(?))"), counted),
			form(pick(g.dice, "uniqExactIf(?, ?)", "uniqIf(?, ?)"), counted, g.predicate(s, 0)),
			form(pick(g.dice, "quantileExact(?)", "groupBitOr(?)"), a),
			form("countIf(?)", g.predicate(s, 0))).or(form("count()"))
	case c == float && n < 4:
		// Quarters add up exactly in any order.
		return form("(floor(ifNotFinite(avg(?), 7) * 4) / 4 + 0)", g.expr(pick(g.dice, integer, float), s, 1))
	case c != text && c != date && n < 8:
		return pick(g.dice,
			form(pick(g.dice, "sum(?)", "sum(?)", "sum(DISTINCT ?)", "sumOrNull(?)"), a),
			form(pick(g.dice, "sum(?)", "sum(?)", "maxOrDefault(?)"), a),
			form("sumIf(?, ?)", a, g.predicate(s, 0))).or(form("max(?)", a))
	case n == 9:
		return pick(g.dice, form("minIf(?, ?)", a, g.predicate(s, 0)), form("argMax(?, ?)", a, a)).or(form("max(?)", a))
	}
	return form(pick(g.dice, "min(?)", "max(?)"), a)
}

// window uses only frames that hold whole groups of peers, whose order is open.
func (g *generator) window(c class, s scope) *fragment {
	var clauses []*fragment
	if g.chance(75) {
		clauses = append(clauses, form("PARTITION BY ?", pick(g.dice, g.key(s), g.column(g.class(), s))).optional())
	}
	if g.chance(70) {
		frame := pick(g.dice, "", "", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING")
		clauses = append(clauses, form("ORDER BY ?"+g.direction()+frame, g.column(g.class(), s)).optional())
	}
	function := form(pick(g.dice, "min(?)", "max(?)"), g.column(c, s))
	if c == integer {
		function = pick(g.dice, form("rank()"), form("dense_rank()"), form("count()"), form("sum(?)", g.column(c, s)), function,
			form(pick(g.dice, "count(?)", "uniqExact(?)"), g.expr(g.class(), s, 1)))
	}
	return form("? OVER (?)", function, list(" ", clauses...))
}

func (g *generator) direction() string {
	return pick(g.dice, "", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST")
}
