package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// rollup is a materialized view that the configuration names.
type rollup struct {
	view, source catalog.Name
	query        string
	// target is the name by which a query reads the view's rows, and targets the table that holds them on each node.
	target  catalog.Name
	targets map[*Node]catalog.Name
	// identity changes when the view or either table is redefined on any node.
	identity uint64
	// unfit, if set, says why the view cannot be checked.
	unfit string

	keys, measures []output
	aggregates     bool
	// with and filter are the view's aliases and condition, as SQL.
	with, filter string
	// counter, if set, is the number of the source's rows that a target's row stands for.
	counter string
	// sourceSum and targetSum add up a hash of the keys over the source's rows, so they agree however the rows are grouped into parts.
	sourceSum, targetSum string
}

// output is a column of a view.
type output struct {
	column
	// value is its SQL over the source, given the view's aliases.
	value string
	// merge is the aggregate that folds the target's rows, or empty for a key.
	merge string
}

func (a *arranger) addRollup(view catalog.Name) {
	have, lacks := a.holders(view)
	if len(have) == 0 || have[0].engine != materializedView {
		a.advise(view, "it is listed under materialized_views, but there is no such materialized view")
		return
	}
	first := have[0]
	r := &rollup{view: view, query: first.query, target: view, targets: map[*Node]catalog.Name{}}
	statement, err := syntax.Scan(r.query)
	if err != nil || len(statement.Tables(view.Database, nil)) != 1 {
		a.advise(view, notUsed+"it does not read exactly one table")
		return
	}
	if r.source = statement.Tables(view.Database, nil)[0]; !a.locals[r.source] {
		a.advise(view, notUsed+"%s is not the local table of a sharded one", r.source)
		return
	}
	a.rollups = append(a.rollups, r)
	if lacks != nil {
		r.unfit = lacks.Name + " does not have it"
	} else if err := a.resolve(r, have); err != nil {
		r.unfit = err.Error()
	}
}

func (a *arranger) resolve(r *rollup, have []holder) error {
	stored, inner := have[0].schema.target(r.view)
	if !inner {
		r.target = stored
	}
	model := have[0].schema.tables[stored]
	for _, h := range have {
		name, own := h.schema.target(r.view)
		source, target := h.schema.tables[r.source], h.schema.tables[name]
		switch {
		case source == nil || target == nil || !source.mergeTree() || !target.mergeTree():
			return fmt.Errorf("on %s, %s and %s are not both MergeTree tables", h.node.Name, r.source, name)
		case h.query != r.query || own != inner || !inner && name != stored || !sameColumns(target.columns, model.columns):
			return fmt.Errorf("%s and %s define it differently", have[0].node.Name, h.node.Name)
		}
		r.targets[h.node] = name
	}
	r.identity = a.identity(r.view) + a.identity(r.source) + a.identity(r.target)
	return r.read(have[0].schema.tables[r.source], model)
}

var (
	// shifting matches calls whose value can change while the table does not.
	shifting = regexp.MustCompile(`(?i)\b(now\w*|today|yesterday|current\w*|utc_?timestamp|rand\w*|generate\w*|dict\w*|joinGet\w*|` +
		`rowNumber\w*|block\w*|running\w*|neighbor|arrayJoin)\(|\(SELECT | OVER `)
	plainAggregate = regexp.MustCompile(`^(sum|count|min|max)(?:If)?$`)
	countsRows     = regexp.MustCompile(`^(?i:count)(?:State)?\(\*?\)(?: AS |$)|^sum(?:State|SimpleState)?\(1\)(?: AS |$)`)
)

// read takes the view's query apart.
func (r *rollup) read(source, target *definition) error {
	tree, err := simpleSelect(r.query)
	if err != nil {
		return err
	}
	list, rest := cutOutside(strings.TrimPrefix(r.query, "SELECT "), " FROM ")
	rest, _ = cutOutside(rest, " GROUP BY ")
	if _, r.filter = cutOutside(rest, " WHERE "); r.filter == "" {
		r.filter = "1"
	}
	var aliases []string
	for i, item := range tree.Items {
		var text string
		text, list = cutOutside(list, ", ")
		names, value := []string{text}, text
		switch named := item.(type) {
		case *syntax.Alias:
			names[0], value, item = named.Name, syntax.QuoteIdent(named.Name), named.Expr
			aliases = append(aliases, text)
		case *syntax.Ident:
			names[0] = strings.Join(named.Parts, ".")
		case *syntax.Star:
			if text != "*" {
				return fmt.Errorf("its item %d is a pattern of columns", i+1)
			}
			names = source.starColumns()
		}
		for _, name := range names {
			if text == "*" {
				value = syntax.QuoteIdent(name)
			}
			if err := r.addOutput(name, value, item, target); err != nil {
				return err
			}
		}
		if countsRows.MatchString(text) && len(r.measures) > 0 {
			r.counter = r.measures[len(r.measures)-1].finalized()
		}
	}
	r.with, r.aggregates = strings.Join(aliases, ", "), tree.GroupBy != nil || len(r.measures) > 0
	if !r.aggregates {
		r.counter = "1"
	} else if slices.ContainsFunc(r.measures, func(m output) bool { return !m.survivesMerges(target.engine) }) {
		r.counter = ""
	}
	var overSource, overTarget []string
	for _, key := range r.keys {
		overSource = append(overSource, hashable(key.value, key.Type))
		overTarget = append(overTarget, hashable(syntax.QuoteIdent(key.Name), key.Type))
	}
	r.sourceSum = fmt.Sprintf("if(%s, %s, 0)", r.filter, rowHash(overSource))
	r.targetSum = fmt.Sprintf("%s * toUInt64(%s)", rowHash(overTarget), r.counter)
	return nil
}

// simpleSelect accepts the queries that give the same over a whole table as over its inserts one by one.
func simpleSelect(query string) (*syntax.Select, error) {
	tree, err := syntax.ParseExpr("(" + query + ")")
	if err != nil {
		return nil, err
	}
	if call := shifting.FindString(blankQuotes(query)); call != "" {
		return nil, fmt.Errorf("it depends on more than one row at a time, through %s", strings.Trim(call, "( "))
	}
	if subquery, ok := tree.(*syntax.Subquery); ok {
		if s, ok := subquery.Query.(*syntax.Select); ok {
			table, plain := s.From.(*syntax.Table)
			if plain && !table.Final && table.Sample == "" && s.With == nil && !s.Distinct && s.Prewhere == nil && !s.Totals && s.Having == nil &&
				(s.GroupBy == nil || s.GroupBy.Form == syntax.GroupPlain) && s.Qualify == nil && s.OrderBy == nil &&
				s.LimitBy == nil && s.Limit == nil && s.Offset == nil && s.Settings == nil {
				return s, nil
			}
		}
	}
	return nil, errors.New("it has more than SELECT, FROM, WHERE and GROUP BY")
}

func (d *definition) starColumns() (names []string) {
	for _, c := range d.columns {
		if c.Default == "" || c.Default == "DEFAULT" {
			names = append(names, c.Name)
		}
	}
	return names
}

func (r *rollup) addOutput(name, value string, item syntax.Expr, target *definition) error {
	at := slices.IndexFunc(target.columns, func(c column) bool { return c.Name == name && storedColumn(c.Column) })
	if at < 0 {
		return fmt.Errorf("%s has no column %s", r.target, name)
	}
	out := output{column: target.columns[at], value: value}
	// A state's type may give a version before the function.
	stored := slices.DeleteFunc(engineArguments(out.Type), func(text string) bool { return strings.Trim(text, "0123456789") == "" })
	call, _ := item.(*syntax.Call)
	switch {
	case call == nil:
	case out.holdsStates():
		function, _, _ := strings.Cut(stored[0], "(")
		out.merge = function + "Merge" + stored[0][len(function):]
	case plainAggregate.MatchString(call.Name):
		out.merge = strings.Replace(strings.TrimSuffix(call.Name, "If"), "count", "sum", 1)
	case out.simpleFunction() != "":
		out.merge = out.simpleFunction()
	}
	if out.merge == "" {
		r.keys = append(r.keys, out)
	} else {
		r.measures = append(r.measures, out)
	}
	return nil
}

func (o output) holdsStates() bool { return strings.HasPrefix(o.Type, "AggregateFunction(") }

func (o output) simpleFunction() string {
	if strings.HasPrefix(o.Type, "SimpleAggregateFunction(") {
		return engineArguments(o.Type)[0]
	}
	return ""
}

func (o output) finalized() string {
	if o.holdsStates() {
		return "finalizeAggregation(" + syntax.QuoteIdent(o.Name) + ")"
	}
	return syntax.QuoteIdent(o.Name)
}

// survivesMerges reports whether the engine folds the column as a query would.
func (o output) survivesMerges(engine string) bool {
	switch typed := o.holdsStates() || o.simpleFunction() == o.merge; strings.TrimPrefix(engine, "Replicated") {
	case "MergeTree":
		return true
	case "AggregatingMergeTree":
		return typed
	case "SummingMergeTree":
		return typed || o.merge == "sum" && o.simpleFunction() == ""
	}
	return false
}

// checksums returns a question for each table, whose answers are equal if the view agrees.
func (r *rollup) checksums(n *Node) (source, target question) {
	basis := strconv.FormatUint(r.identity, 10)
	return question{table: r.source, basis: basis, with: r.with, value: r.sourceSum}, question{table: r.targets[n], basis: basis, value: r.targetSum}
}

// comparison returns a query that counts the groups on which a target differs from the view's query.
func (r *rollup) comparison(target catalog.Name) string {
	keys, groups, values := []string{"materialize(0) AS __key"}, []string{"__key"}, []string{}
	differences := []string{"count() != 2"}
	for i, key := range r.keys {
		alias := fmt.Sprint("__key", i)
		keys, groups = append(keys, syntax.QuoteIdent(key.Name)+" AS "+alias), append(groups, alias)
	}
	for i, m := range r.measures {
		alias := fmt.Sprint("__value", i)
		values = append(values, fmt.Sprintf("%s(%s) AS %s", m.merge, syntax.QuoteIdent(m.Name), alias))
		differs := fmt.Sprintf("min(%[1]s) != max(%[1]s)", "ifNull(toString("+alias+"), '')")
		// Floats summed in another order differ in their last digits.
		differences = append(differences, fmt.Sprintf("%s AND NOT (toTypeName(any(%s)) LIKE '%%Float%%' AND ifNull(max(%[3]s) - min(%[3]s) <= 1e-9 * max(abs(%[3]s)) AND count(%[3]s) = 2, 0))",
			differs, alias, "toFloat64OrNull(toString("+alias+"))"))
	}
	side := func(from string) string {
		return fmt.Sprintf("SELECT %s FROM %s GROUP BY %s", strings.Join(slices.Concat(keys, values), ", "), from, strings.Join(groups, ", "))
	}
	return fmt.Sprintf("SELECT count() FROM (SELECT 1 FROM (%s UNION ALL %s) GROUP BY %s HAVING %s)",
		side("("+r.query+")"), side(syntax.QuoteName(target)), strings.Join(groups, ", "), strings.Join(differences, " OR "))
}
