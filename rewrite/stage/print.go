package stage

import (
	"slices"
	"strconv"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// longestRepeatedValue keeps chains of projections from multiplying their text.
const longestRepeatedValue = 1000

// printer writes one statement. Its names count from one, so that stages which do the same read the same.
type printer struct {
	env *plan.Env
	// receive names the table that holds an exchange's rows.
	receive  func(*plan.Exchange) string
	constant func(*plan.Const) string

	aliases int
	scans   []*plan.Scan
	// joins is true if the statement has one, and prefilters if one of them tests rows while they are read.
	joins, prefilters bool
	// asof is true if one of the joins is ASOF.
	asof bool
	// sets is true if an IN reads a subquery, and indexedSets if a primary key can use one.
	sets, indexedSets bool
	// mixedKeys is true if rows are grouped by a Variant or a Dynamic, as they are for DISTINCT.
	mixedKeys bool
	// countsRows is true if an aggregation has only count, min and max, and needsRows if one has more.
	countsRows, needsRows bool
}

func (p *printer) alias(prefix string) string {
	p.aliases++
	return prefix + strconv.Itoa(p.aliases)
}

// reading starts a block on a source whose columns are named by position.
func (p *printer) reading(source string, cols []plan.Col) *block {
	alias := p.alias("_t")
	b := &block{from: source + " AS " + alias, values: map[plan.Col]string{}}
	for i, col := range cols {
		b.values[col] = alias + "." + columnName(i)
	}
	return b
}

func (p *printer) nest(b *block, cols []plan.Col) *block {
	return p.reading("("+b.selecting(cols)+")", cols)
}

// before returns n as a block that can still take a clause of the given phase.
func (p *printer) before(next phase, n plan.Node) *block {
	b := p.block(n)
	if b.phase >= next {
		return p.nest(b, n.Columns())
	}
	return b
}

func (p *printer) in(b *block) plan.Printer {
	return plan.Printer{Column: b.value, Subquery: p.subquery, Const: p.constant}
}

func (p *printer) subquery(sub *plan.Subquery) string {
	b := p.block(sub.Plan)
	switch {
	case sub.Kind == plan.Exists:
		return "exists((" + b.selecting(nil) + "))"
	case sub.Names != nil:
		return "(" + p.named(p.nest(b, sub.Plan.Columns()), plan.Exprs(sub.Cols), sub.Names) + ")"
	}
	p.sets = p.sets || sub.Kind == plan.Set
	return "(" + b.selecting(sub.Cols) + ")"
}

func (p *printer) named(b *block, exprs []plan.Expr, names []string) string {
	items := make([]string, len(exprs))
	for i, e := range exprs {
		items[i] = p.in(b).Expr(e) + " AS " + syntax.QuoteIdent(names[i])
	}
	return b.sql(items)
}

func (p *printer) block(n plan.Node) *block {
	switch n := n.(type) {
	case *plan.Scan:
		return p.scan(n)
	case *plan.Exchange:
		return p.reading(p.receive(n), n.Columns())
	case *plan.Shared:
		b := p.block(p.env.Shared(n.ID).Plan)
		values := map[plan.Col]string{}
		for i, col := range n.Cols {
			if values[col] = b.value(n.Source[i]); !b.readsTable(n.Source[i]) {
				b.constants.Add(col)
			}
		}
		b.values = values
		return b
	case *plan.Filter:
		return p.filter(n)
	case *plan.Project:
		return p.project(n)
	case *plan.Join:
		return p.join(n)
	case *plan.Aggregate:
		return p.aggregate(n)
	case *plan.Window:
		return p.window(n)
	case *plan.Sort:
		return p.sort(n)
	case *plan.Limit:
		return p.limit(n)
	case *plan.SetOp:
		branches := plan.Map(n.Branches, func(b plan.Branch) string { return "(" + p.block(b.Input).selecting(b.Cols) + ")" })
		return p.reading("("+strings.Join(branches, " "+string(n.Kind)+" ")+")", n.Cols)
	case *plan.ArrayJoin:
		return p.arrayJoin(n)
	}
	return p.reading("system.one", nil)
}

func (p *printer) scan(n *plan.Scan) *block {
	p.scans = append(p.scans, n)
	alias := p.alias("_t")
	b := &block{from: n.From + " AS " + alias, values: map[plan.Col]string{}}
	b.generates = n.Table == nil || !strings.HasSuffix(n.Table.Engine, "MergeTree")
	for i, col := range n.Cols {
		b.values[col] = alias + "." + syntax.QuoteIdent(n.Names[i])
	}
	if n.Final {
		b.from += " FINAL"
	}
	b.from += clause(" SAMPLE ", n.Sample)
	if n.Prewhere != nil {
		b.prewhere = p.in(b).Expr(n.Prewhere)
	}
	if n.Final || n.Sample != "" || n.Prewhere != nil {
		b.phase = wherePhase
	}
	return b
}

func (p *printer) project(n *plan.Project) *block {
	computes := slices.ContainsFunc(n.Items, func(item plan.Item) bool { _, named := item.Expr.(plan.Col); return !named })
	volatile := slices.ContainsFunc(n.Items, func(item plan.Item) bool { return plan.Volatile(item.Expr) })
	b := p.block(n.Input)
	if computes && b.phase >= orderPhase || b.phase >= groupPhase && chainsPatterns(plan.Expressions(n)) {
		b = p.nest(b, n.Input.Columns())
	}
	values := make(map[plan.Col]string, len(n.Items))
	for _, item := range n.Items {
		values[item.Col] = p.in(b).Expr(item.Expr)
		if plan.Reads(item.Expr).Within(b.constants) {
			b.constants.Add(item.Col)
		}
		volatile = volatile || len(values[item.Col]) > longestRepeatedValue
	}
	b.values, b.computed = values, b.computed || computes
	if volatile || slices.ContainsFunc(plan.Expressions(n), p.env.MayFold) {
		b.phase = sealedPhase
	}
	return b
}

func (p *printer) aggregate(n *plan.Aggregate) *block {
	b := p.before(groupPhase, n.Input)
	counts := plan.All(n.Aggs, func(agg plan.Item) bool { _, ok := plan.IsCall(agg.Expr, "count", "min", "max"); return ok })
	p.countsRows, p.needsRows = p.countsRows || counts, p.needsRows || !counts
	p.mixedKeys = p.mixedKeys || slices.ContainsFunc(p.env.Types(plan.Exprs(n.Keys)...), plan.Type.IsMixed)
	// A node matches keys by their text, so keys that may be blanked, or that hold subqueries, must be plain names.
	// It also drops a key that reads no table, and then has a row for no input. And for the totals of -x it shows -0.
	if keys := b.keys(n.Keys); n.Grouping != plan.Plain || n.Totals && slices.ContainsFunc(plan.Map(n.Keys, b.value), isComputed) ||
		strings.Contains(keys, "(SELECT ") || keys != "" && !slices.ContainsFunc(n.Keys, b.readsTable) {
		b = p.nest(b, n.Input.Columns())
	}
	switch {
	case n.Grouping == plan.Sets:
		b.groupBy = " GROUP BY GROUPING SETS (" + strings.Join(plan.Map(n.Sets, func(set []plan.Col) string { return "(" + b.keys(set) + ")" }), ", ") + ")"
	case len(n.Keys) > 0:
		b.groupBy = " GROUP BY " + b.keys(n.Keys) + clause(" WITH ", string(n.Grouping))
	}
	if n.Totals {
		b.groupBy += " WITH TOTALS"
	}
	values := map[plan.Col]string{}
	for _, key := range n.Keys {
		values[key] = b.key(key)
	}
	for _, agg := range n.Aggs {
		values[agg.Col] = p.aggregateCall(b, n, agg.Expr.(*plan.Call))
	}
	b.values, b.computed, b.phase, b.totals, b.keysOnly = values, true, groupPhase, n.Totals, len(n.Aggs) == 0
	if n.Having != nil {
		b.having = []string{p.in(b).Expr(n.Having)}
	}
	return b
}

// aggregateCall hides from a node the arguments by which it would rewrite a call, as min(x + 1) to min(x) + 1.
// It could not see a subquery's columns in the user's text. Of the rest, the binder has rewritten those where it matters.
func (p *printer) aggregateCall(b *block, n *plan.Aggregate, call *plan.Call) string {
	in := p.in(b)
	in.Column = func(col plan.Col) string {
		if value := b.value(col); isComputed(value) && call.Name != "grouping" {
			return "identity(" + value + ")"
		}
		return b.value(col)
	}
	hides := false
	switch call.Name {
	case "min", "max":
		mayBeEmpty := len(n.Keys) == 0 || n.Grouping != plan.Plain
		_, computed := plan.IsCall(call.Args[0], "plus", "minus", "multiply", "divide")
		hides = mayBeEmpty && computed
	case "sum", "avg":
		hides = p.env.CutsDigits(call)
	}
	if hides {
		call = call.With(plan.Fn("identity", call.Args[0]))
	}
	return in.Expr(call)
}

func (p *printer) window(n *plan.Window) *block {
	b := p.before(windowPhase, n.Input)
	order := p.in(b)
	order.Column = b.key
	for _, f := range n.Funcs {
		over := clause("PARTITION BY ", b.keys(n.PartitionBy)) + clause(" ORDER BY ", order.Order(f.OrderBy)) + clause(" ", f.Frame)
		call := f.Call
		// A node rewrites count(x) and sum(x + 1) as if they were aggregates, and then misses their columns.
		if len(call.Args) == 1 && (call.Name == "count" || call.Name == "sum" && isComputed(p.in(b).Expr(call.Args[0]))) {
			call = call.With(plan.Fn("identity", call.Args[0]))
		}
		b.values[f.Col] = p.in(b).Expr(call) + " OVER (" + strings.TrimSpace(over) + ")"
	}
	b.computed, b.windowed, b.phase = true, true, windowPhase
	return b
}

func (p *printer) sort(n *plan.Sort) *block {
	if n.Fills() {
		return p.fill(n)
	}
	b := p.before(orderPhase, n.Input)
	order := p.in(b)
	order.Column = b.key
	b.orderBy, b.phase = order.Order(n.Keys), orderPhase
	return b
}

// fill sorts by the result's own names, which are all that INTERPOLATE can see.
func (p *printer) fill(n *plan.Sort) *block {
	cols := n.Columns()
	b := p.nest(p.block(n.Input), cols)
	byName := p.in(b)
	byName.Column = func(col plan.Col) string { return columnName(slices.Index(cols, col)) }
	b.orderBy = byName.Order(n.Keys)
	if len(n.Interpolate) > 0 {
		b.orderBy += " INTERPOLATE (" + strings.Join(plan.Map(n.Interpolate, func(item plan.Item) string {
			return byName.Column(item.Col) + " AS " + byName.Expr(item.Expr)
		}), ", ") + ")"
	}
	return p.nest(b, cols)
}

func (p *printer) limit(n *plan.Limit) *block {
	own := limitPhase
	if len(n.By) > 0 {
		own = limitByPhase
	}
	b := p.before(own, n.Input)
	if b.limitsTooEarly() {
		b = p.nest(b, n.Input.Columns())
	}
	if n.WithTies && b.orderBy == "" {
		plan.Refuse("WITH TIES is apart from its ORDER BY")
	}
	// A node loses the columns of such an order if nothing else reads them.
	if n.WithTies && b.phase == limitByPhase {
		plan.Refuse("WITH TIES follows LIMIT BY, or a DISTINCT that an order decides")
	}
	if n.Count != nil {
		b.limits += " LIMIT " + p.in(b).Expr(n.Count)
	}
	if n.Offset != nil {
		b.limits += " OFFSET " + p.in(b).Expr(n.Offset)
	}
	if n.WithTies {
		b.limits += " WITH TIES"
	}
	b.limits, b.phase = b.limits+clause(" BY ", b.keys(n.By)), own
	return b
}

func (p *printer) arrayJoin(n *plan.ArrayJoin) *block {
	b := p.before(wherePhase, n.Input)
	if n.Left {
		b.from += " LEFT"
	}
	b.from += " ARRAY JOIN " + strings.Join(plan.Map(n.Items, func(item plan.Item) string {
		b.values[item.Col] = p.alias("_a")
		return p.in(b).Expr(item.Expr) + " AS " + b.values[item.Col]
	}), ", ")
	b.phase = wherePhase
	return b
}
