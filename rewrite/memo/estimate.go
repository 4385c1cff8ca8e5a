package memo

import (
	"maps"
	"math"
	"slices"
	"strings"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

// What is assumed where there are no statistics.
const (
	shardedRows   = 1e6
	plainRows     = 1e4
	arrayElements = 4
)

// estimate describes a plan's rows.
type estimate struct {
	rows float64
	cols map[plan.Col]stat
}

// stat describes a column's values.
type stat struct {
	// distinct counts the values that are left, and domain those that there were before filters on other columns.
	distinct, domain float64
	nulls, width     float64
	// stored, if set, describes the table's column that the values come from.
	stored *catalog.ColumnStats
	// origin is the table or grouping that the values come from. keyPart marks a column of its likely key.
	origin  *origin
	keyPart uint64
	// clustered values are stored in order, as the first column of a sorting key is.
	clustered bool
	// aggregated values are most often filtered for their outliers.
	aggregated bool
	// guessed is true if no statistics tell how many values there are.
	guessed bool
}

// origin bounds the combinations of its columns' values.
type origin struct {
	// rows is what filters leave of total.
	total, rows float64
	key         uint64
}

func (e estimate) stat(col plan.Col) stat {
	st, ok := e.cols[col]
	if !ok {
		st = stat{distinct: e.rows, domain: e.rows, width: 8}
	}
	st.distinct = max(min(st.distinct, e.rows), 1)
	return st
}

func (e estimate) widthOf(cols []plan.Col) float64 {
	width := 0.0
	for _, col := range cols {
		width += e.stat(col).width
	}
	return width
}

func typeWidth(t plan.Type) float64 {
	if t.IsInteger() || t.IsFloat() || t.IsDecimal() || t.IsTemporal() || t.IsEnum() {
		return 8
	}
	return 24
}

// scanEstimate takes a table's sorting key for its likely key, as it most often is.
func scanEstimate(env *plan.Env, n *plan.Scan) estimate {
	e := estimate{rows: plainRows, cols: map[plan.Col]stat{}}
	if n.Place == plan.Spread {
		e.rows = shardedRows
	}
	var sorting []string
	stats := &catalog.Stats{}
	if n.Table != nil {
		if sorting = strings.Split(n.Table.SortingKey, ", "); n.Table.Stats != nil {
			stats, e.rows = n.Table.Stats, max(n.Table.Stats.Rows, 1)
		}
	}
	table := &origin{total: e.rows, rows: e.rows, key: 1<<len(sorting) - 1}
	for i, col := range n.Cols {
		st := stat{distinct: math.Sqrt(e.rows), width: typeWidth(env.Type(col)), origin: table}
		if part := slices.Index(sorting, n.Names[i]); part >= 0 {
			if st.keyPart, st.clustered = 1<<part, part == 0; len(sorting) == 1 {
				st.distinct = e.rows
			}
		}
		if st.stored = stats.Columns[n.Names[i]]; st.stored != nil {
			st.distinct, st.nulls, st.width = max(st.stored.Distinct, 1), st.stored.NullShare, max(st.stored.Width, 1)
		}
		st.domain, st.guessed = st.distinct, st.stored == nil && st.distinct < e.rows
		e.cols[col] = st
	}
	return e
}

// drawn is the number of different values among so many picks from a pool.
func drawn(pool, picks float64) float64 { return max(-pool*math.Expm1(-picks/pool), min(picks, 1)) }

// scaled returns the estimate for a sample of the rows.
func (e estimate) scaled(rows float64) estimate {
	share := min(rows/e.rows, 1)
	out := estimate{rows: max(rows, 1), cols: make(map[plan.Col]stat, len(e.cols))}
	origins := map[*origin]*origin{nil: nil}
	left := func(values float64) float64 { return max(values*(1-math.Pow(1-share, max(e.rows/values, 1))), 1) }
	for col := range e.cols {
		st := e.stat(col)
		if _, seen := origins[st.origin]; !seen {
			origins[st.origin] = &origin{st.origin.total, left(min(st.origin.rows, e.rows)), st.origin.key}
		}
		st.distinct, st.origin = left(st.distinct), origins[st.origin]
		out.cols[col] = st
	}
	return out
}

func (e estimate) with(cols []plan.Col, st stat) estimate {
	out := e.beside(estimate{})
	for _, col := range cols {
		out.cols[col] = st
	}
	return out
}

func (e estimate) beside(other estimate) estimate {
	out := estimate{rows: e.rows, cols: make(map[plan.Col]stat, len(e.cols)+len(other.cols))}
	maps.Copy(out.cols, e.cols)
	maps.Copy(out.cols, other.cols)
	return out
}

func (e estimate) renamed(from, to []plan.Col) estimate {
	out := estimate{rows: e.rows, cols: map[plan.Col]stat{}}
	own := e.scaled(e.rows)
	for i, col := range from {
		out.cols[to[i]] = own.stat(col)
	}
	return out
}

var bucketSeconds = map[string]float64{
	"toStartOfMinute": 60, "toStartOfFiveMinutes": 300, "toStartOfHour": 3600, "toStartOfDay": 86400, "toDate": 86400,
	"toYYYYMMDD": 86400, "toStartOfWeek": 7 * 86400, "toMonday": 7 * 86400, "toStartOfMonth": 30 * 86400, "toYYYYMM": 30 * 86400,
	"toStartOfQuarter": 91 * 86400, "toStartOfYear": 365 * 86400, "toYear": 365 * 86400,
}

// seconds is the time that a column of dates or times spans, or 0 if that is unknown.
func (st stat) seconds() float64 {
	if st.stored == nil || len(st.stored.Bounds) < 2 {
		return 0
	}
	first, last := st.stored.Bounds[0], st.stored.Bounds[len(st.stored.Bounds)-1]
	if last <= maxDays {
		return (last - first) * day.Seconds()
	}
	return last - first
}

// exprStat describes a computed value. It has no more values than what it is computed from.
func (e estimate) exprStat(expr plan.Expr) stat {
	if col, ok := plan.Underlying(expr).(plan.Col); ok {
		return e.stat(col)
	}
	cols := plan.Reads(expr).List()
	st := stat{distinct: e.distinctOf(cols), width: 8}
	if st.domain = st.distinct; len(cols) == 1 {
		source := e.stat(cols[0])
		st.domain, st.origin, st.width = source.domain, source.origin, max(source.width, 4)
	}
	if call, ok := expr.(*plan.Call); ok {
		switch bucket := bucketSeconds[call.Name]; {
		case plan.FactsOf(call.Name)&plan.Comparison != 0 || slices.Contains([]string{"in", "notIn", "like", "isNull", "isNotNull", "and", "or", "not"}, call.Name):
			st.distinct, st.domain = 2, 2
		case plan.Volatile(call):
			st.distinct, st.domain = e.rows, e.rows
		case bucket > 0 && len(cols) == 1 && e.stat(cols[0]).seconds() > 0:
			st.distinct = min(st.distinct, e.stat(cols[0]).seconds()/bucket+1)
			st.domain = st.distinct
		// Most functions that people group by put many values together.
		case !slices.Contains([]string{"plus", "minus", "multiply", "divide", "concat", "materialize", "coalesce", "multiIf", "if", "_CAST", "CAST"}, call.Name):
			st.distinct, st.domain, st.guessed = math.Pow(st.distinct, 0.6), math.Pow(st.domain, 0.6), true
		}
	}
	return st
}

func (e estimate) projected(items []plan.Item) estimate {
	out := estimate{rows: e.rows, cols: make(map[plan.Col]stat, len(items))}
	for _, item := range items {
		out.cols[item.Col] = e.exprStat(item.Expr)
	}
	return out
}

func (e estimate) expanded(n *plan.ArrayJoin) estimate {
	out := e.with(plan.Defined(n.Items), stat{distinct: math.Sqrt(e.rows), domain: math.Sqrt(e.rows), width: 8})
	out.rows *= arrayElements
	return out
}

// combinations multiplies counts of columns' values, but lets no origin have more combinations than it has rows.
func combinations(stats []stat, values func(stat) float64, rows func(*origin) float64) float64 {
	product := 1.0
	for i, st := range stats {
		sibling := func(other stat) bool { return other.origin == st.origin }
		if st.origin == nil {
			product *= values(st)
		} else if !slices.ContainsFunc(stats[:i], sibling) {
			own := 1.0
			for _, other := range stats[i:] {
				if sibling(other) {
					own *= values(other)
				}
			}
			product *= min(own, rows(st.origin))
		}
	}
	return product
}

// distinctOf counts the different combinations of some columns' values.
func (e estimate) distinctOf(cols []plan.Col) float64 {
	all := combinations(plan.Map(cols, e.stat), func(st stat) float64 { return st.distinct }, func(o *origin) float64 { return o.rows })
	// Grouping on the shards costs little if it is of no use, and saves much if it is.
	if slices.ContainsFunc(cols, func(col plan.Col) bool { return e.cols[col].guessed }) {
		all = min(all, e.rows/100+1)
	}
	if len(cols) > 1 && !math.IsInf(e.rows, 1) {
		return drawn(min(all, 1e30), e.rows)
	}
	return max(min(all, e.rows), 1)
}

// subtotals counts the groups of all of an aggregation's sets, among so many of the rows.
func (e estimate) subtotals(n *plan.Aggregate, rows float64) (groups float64) {
	among := func(keys []plan.Col) float64 {
		if rows < e.rows {
			return drawn(e.distinctOf(keys), rows)
		}
		return e.distinctOf(keys)
	}
	if n.Grouping != plan.Sets {
		return among(n.Keys) * math.Sqrt(sets(n))
	}
	for _, set := range n.Sets {
		groups += among(set)
	}
	return groups
}

func (e estimate) grouped(n *plan.Aggregate) estimate {
	groups := e.distinctOf(n.Keys)
	out := estimate{rows: e.subtotals(n, e.rows), cols: map[plan.Col]stat{}}
	own := &origin{total: out.rows, rows: out.rows, key: 1<<len(n.Keys) - 1}
	for i, key := range n.Keys {
		st := e.stat(key)
		st.origin, st.keyPart, st.clustered = own, 1<<i, false
		out.cols[key] = st
	}
	for _, agg := range n.Aggs {
		values := out.rows
		if strings.HasPrefix(agg.Expr.(*plan.Call).Name, "count") {
			values = min(values, 10*e.rows/groups)
		}
		out.cols[agg.Col] = stat{distinct: values, domain: values, width: 8, origin: own, aggregated: true}
	}
	return out
}

// partlyGrouped describes the first half of an aggregation, whose states may hold all their rows' values.
func (e estimate) partlyGrouped(keys []plan.Col, aggs []plan.Item, rows float64) estimate {
	out := estimate{rows: rows, cols: map[plan.Col]stat{}}
	for _, key := range keys {
		out.cols[key] = e.stat(key)
	}
	for _, agg := range aggs {
		out.cols[agg.Col] = stat{distinct: rows, domain: rows, width: e.stateWidth(agg.Expr, rows)}
	}
	return out
}

// limited describes the rows after a limit that is applied to each of so many parts.
func (e estimate) limited(n plan.Node, parts float64) estimate {
	if limit, ok := n.(*plan.Limit); ok {
		if count, _, ok := limit.Range(); ok {
			return e.scaled(min(e.rows, float64(count)*e.distinctOf(limit.By)*parts))
		}
	}
	return e
}

func unionEstimate(n *plan.SetOp, inputs []*group) estimate {
	out := estimate{cols: map[plan.Col]stat{}}
	for _, in := range inputs {
		out.rows += in.rows
	}
	for at, col := range n.Cols {
		var st stat
		for i, in := range inputs {
			own := in.stat(n.Branches[i].Cols[at])
			if own.distinct > st.distinct {
				st.stored, st.nulls = own.stored, own.nulls
			}
			st.distinct, st.domain, st.width = max(st.distinct, own.distinct), max(st.domain, own.domain), max(st.width, own.width)
		}
		out.cols[col] = st
	}
	// Columns that one table ties together in the largest branch are tied in the others too.
	largest := 0
	for i, in := range inputs {
		if in.rows > inputs[largest].rows {
			largest = i
		}
	}
	for at, col := range n.Cols {
		st := out.cols[col]
		own := inputs[largest].stat(n.Branches[largest].Cols[at])
		st.origin, st.clustered = own.origin, own.clustered
		out.cols[col] = st
	}
	return out
}
