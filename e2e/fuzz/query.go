package fuzz

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

// Case is a query and the settings that go with it.
type Case struct {
	sql, params *fragment
	// Native asks for the native protocol too, and Again for a second run with other literals, which may find the first one's plan.
	Native, Again bool
}

// These follow a LIMIT that has no order, and so may keep any of the rows: the outermost one, and one whose rows are only counted.
const anyRowsMark, countedMark = " /* any rows */", " /* counted */"

var (
	anyRows     = regexp.MustCompile(` LIMIT (\d+)` + regexp.QuoteMeta(anyRowsMark))
	countedRows = regexp.MustCompile(` LIMIT \d+` + regexp.QuoteMeta(countedMark))
)

var comparedLiteral = regexp.MustCompile(`([=<>] |IN \(|BETWEEN )(\d\b|'[ab]')`)

// WithOtherLiterals returns the query with other values in its comparisons.
func (c Case) WithOtherLiterals() string {
	others := strings.NewReplacer("0", "3", "1", "6", "2", "0", "3", "2", "4", "1", "5", "5", "6", "4", "'a'", "'b'", "'b'", "''")
	return comparedLiteral.ReplaceAllStringFunc(c.SQL(), others.Replace)
}

// SQL returns the query's text.
func (c Case) SQL() string { return c.sql.String() }

// Params returns the settings that travel in the URL.
func (c Case) Params() url.Values {
	params := url.Values{}
	for setting := range strings.FieldsSeq(c.params.String()) {
		name, value, _ := strings.Cut(setting, "=")
		params.Set(name, value)
	}
	return params
}

func (c Case) String() string { return c.SQL() + "\n  with " + c.params.String() }

var settings = []string{
	"group_by_use_nulls=1", "transform_null_in=1", "aggregate_functions_null_for_empty=1",
	"prefer_column_name_to_alias=1", "max_block_size=3", "group_by_two_level_threshold=1", "cast_keep_nullable=1",
	// The planner leaves this one to the fence.
	"empty_result_for_aggregation_by_empty_set=1",
}

// Cases generates queries over any World. Some run without a few of the named rules, and some with perturbed costs.
func Cases(rules []string) *rapid.Generator[Case] {
	return rapid.Custom(func(t *rapid.T) Case {
		g := &generator{dice: dice{t}}
		g.budget = 1 + g.below(6)
		var ctes, inText, inURL []*fragment
		for g.chance(12) && g.spend() {
			cte, name := g.query(nil), g.name("w")
			ctes = append(ctes, form(name+" AS (?)", cte.sql).optional())
			g.ctes = append(g.ctes, relation{form(name), cte.columns})
		}
		g.outermost = true
		sql := g.query(nil).sql.or(g.inner...)
		if len(ctes) > 0 {
			sql = form("WITH ? ?", list(", ", ctes...), sql).or(sql)
		}

		set := func(setting string, percent int, into *[]*fragment) {
			if g.chance(percent) {
				*into = append(*into, form(setting).optional())
			}
		}
		set("join_use_nulls=1", 35, pick(g.dice, &inText, &inURL))
		set("optimize_skip_unused_shards=1", 20, pick(g.dice, &inText, &inURL))
		for _, setting := range settings {
			set(setting, 4, pick(g.dice, &inText, &inURL))
		}
		if anyRows.MatchString(sql.String()) {
			// An early stop shows only where there are several blocks.
			set("max_block_size=2", 60, &inURL)
		} else if !strings.HasPrefix(sql.String(), "(") {
			// For a set operation a node gives the extremes of the operands, not those of the result.
			set("extremes=1", 4, &inURL)
		}
		set("shardwise_cost_seed="+strconv.Itoa(1+g.below(1000)), 50, &inURL)
		if len(rules) > 0 {
			set("shardwise_disabled_rules="+pick(g.dice, rules...)+","+pick(g.dice, rules...)+","+pick(g.dice, rules...), 30, &inURL)
		}
		if len(inText) > 0 {
			sql = form("? SETTINGS ?", sql, list(", ", inText...)).or(sql)
		}
		return Case{sql, list(" ", inURL...), g.chance(20), g.chance(30)}
	})
}

type generator struct {
	dice
	// budget is how many more joins and subqueries the query may have.
	budget, names int
	ctes          []relation
	// inner lists the queries within the outermost, any of which may show its fault alone.
	inner     []*fragment
	outermost bool
}

type relation struct {
	sql     *fragment
	columns scope
}

func (g *generator) spend() bool {
	g.budget--
	return g.budget >= 0
}

func (g *generator) name(prefix string) string {
	g.names++
	return prefix + strconv.Itoa(g.names)
}

// query has columns of the given classes, or of its own choice.
func (g *generator) query(classes []class) relation {
	outermost := g.outermost
	g.outermost = false
	if classes == nil {
		classes = []class{integer}
		for len(classes) < 5 && g.chance(65) {
			classes = append(classes, g.class())
		}
		if g.chance(8) {
			classes = append(classes, array)
		}
	}
	var result relation
	// WITH cannot stand before a parenthesis.
	if g.chance(12) && (!outermost || len(g.ctes) == 0) && g.spend() {
		left, right := g.selection(classes, false), g.query(classes)
		operator := pick(g.dice, "UNION ALL", "UNION ALL", "UNION DISTINCT", "INTERSECT", "EXCEPT", "INTERSECT DISTINCT", "EXCEPT DISTINCT")
		result = relation{form("(?) "+operator+" (?)", left.sql, right.sql).or(left.sql, right.sql), left.columns}
	} else {
		result = g.selection(classes, outermost)
	}
	if !outermost {
		g.inner = append(g.inner, result.sql)
	}
	return result
}

func (g *generator) selection(classes []class, outermost bool) relation {
	from, s := g.from()
	where, tail := g.where(s), nothing
	if g.chance(5) && g.spend() {
		from, where, s = g.againstOwnGroup()
	}
	values := make([]*fragment, len(classes))
	for i, c := range classes {
		if values[i] = g.expr(c, s, 2); i == 0 && g.chance(50) && c == integer {
			values[i] = g.key(s)
		}
	}
	switch n := g.below(20); {
	case n < 8:
		tail = g.group(values, classes, s, outermost)
	case n < 10:
		last := len(values) - 1
		if values[last] = g.window(classes[last], s).or(values[last]); g.chance(30) {
			tail = form(" QUALIFY ? <= 2", g.window(integer, s)).optional()
		} else if g.chance(30) {
			values[last] = g.expr(classes[last], s, 1)
			tail = form(" QUALIFY "+pick(g.dice, "rank()", "dense_rank()")+" OVER (PARTITION BY ? ORDER BY ?"+g.direction()+")"+pick(g.dice, " = 1", " = 2", " < 3"),
				g.column(g.class(), s), g.column(g.class(), s)).optional()
		}
	case n == 10 && outermost && len(s) > 0 && g.chance(50):
		table, _ := g.table()
		other, _ := g.table()
		return relation{sql: form("SELECT * FROM ? ?", table, form(pick(g.dice, "", "LEFT ", "FULL ")+"JOIN ? USING (k)", other).optional())}
	}

	var result relation
	var items, terms []*fragment
	sorted := g.chance(25) || outermost && g.chance(30)
	for i, value := range values {
		name := g.name("c")
		if i == 0 && classes[0] == integer && !s.bare("k") && g.chance(40) {
			// An alias that hides a column's name.
			name = "k"
		}
		item := form("? AS "+name, value).optional()
		if outermost && !sorted && g.chance(25) {
			item = value.optional()
		}
		term := form(name + g.direction()).goesWith(item)
		if name == "k" {
			// Under prefer_column_name_to_alias, k would be the table's.
			term = form("1" + g.direction()).goesWith(item)
		}
		items, terms, result.columns = append(items, item), append(terms, term), append(result.columns, column{name, classes[i]})
	}
	order := nothing
	if sorted {
		order = g.order(terms, result.columns)
	}
	if outermost && !sorted && !strings.Contains(tail.String(), "TOTALS") && g.chance(30) {
		order = form(" LIMIT " + pick(g.dice, "1", "2", "3", "7") + anyRowsMark).optional()
	}
	distinct := nothing
	// A node ends DISTINCT with the block that reaches the limit, and loses the ties after it.
	if g.chance(12) && !strings.HasSuffix(order.String(), "WITH TIES") {
		distinct = form("DISTINCT ").optional()
	}
	result.sql = form("SELECT ?? FROM ????", distinct, list(", ", items...), from, where, tail, order)
	return result
}

// bare reports whether a name is in use without a qualifier.
func (s scope) bare(name string) bool {
	for _, c := range s {
		if c.name == name {
			return true
		}
	}
	return false
}

// group turns some values into keys and the rest into aggregates, and returns GROUP BY and HAVING.
func (g *generator) group(values []*fragment, classes []class, s scope, outermost bool) *fragment {
	var keys []*fragment
	for i, c := range classes {
		if g.chance(55-15*i) && c != array {
			values[i] = pick(g.dice, g.column(c, s), g.column(c, s), values[i])
			keys = append(keys, values[i].optional())
		} else {
			values[i] = g.aggregate(c, s)
		}
	}
	if g.chance(15) {
		keys = append(keys, g.key(s).optional())
	}
	groupBy, having := nothing, nothing
	if len(keys) > 0 {
		all := list(", ", keys...)
		plain := form(" GROUP BY ?", all)
		var each []*fragment
		for _, key := range keys {
			each = append(each, form("(?)", key))
		}
		switch n := g.below(16); {
		case n < 2:
			groupBy = form(" GROUP BY "+pick(g.dice, "ROLLUP", "CUBE")+"(?)", all).or(plain)
		case n == 2:
			groupBy = form(" GROUP BY GROUPING SETS ((?), (?), ())", all, keys[0]).or(plain)
		case n == 3:
			groupBy = form(" GROUP BY GROUPING SETS (?"+pick(g.dice, "", ", ()")+")", list(", ", each...)).or(plain)
		case n < 6 && outermost:
			groupBy = form("? WITH TOTALS", plain).or(plain)
		default:
			groupBy = plain
		}
	}
	if c := g.class(); g.chance(22) {
		having = form(" HAVING ?"+g.comparison()+"?", g.aggregate(c, s), g.literal(c)).optional()
	}
	return form("??", groupBy.optional(), having)
}

// order sorts by every column, so that rows which tie are equal.
func (g *generator) order(terms []*fragment, columns scope) *fragment {
	// Under LIMIT 0 a node may skip work, and with it errors and totals.
	count, first := strconv.Itoa(pick(g.dice, 1+g.below(2), 1, 2, 3, 3, 5, 5, 10)), g.below(len(terms))
	terms[0], terms[first] = terms[first], terms[0]
	by := pick(g.dice, columns...).name
	if by == "k" {
		by = "1"
	}
	if g.chance(8) {
		return form(" ORDER BY ? LIMIT "+count+" WITH TIES", terms[0]).optional()
	}
	limit := pick(g.dice, "", " LIMIT "+count, " LIMIT "+count, " LIMIT "+count+" OFFSET 2", " LIMIT 2 BY "+by, " LIMIT 1 BY "+by+" LIMIT "+count)
	return form(" ORDER BY ??", list(", ", terms...), form(limit).optional()).optional()
}
