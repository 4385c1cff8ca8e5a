package summary

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

// aggregate answers a grouping from a view whose groups are parts of its own.
// The view's rows are always grouped again, as each shard and each unmerged part has its own row for a group.
func (m *match) aggregate(n *plan.Aggregate) (plan.Node, error) {
	if len(n.Keys)+len(m.query.conds) == 0 && len(n.Aggs) == 1 && plan.Equal(n.Aggs[0].Expr, plan.Agg("count")) {
		return nil, errors.New("the table knows its own number of rows")
	}
	conds, err := m.filter()
	if err != nil {
		return nil, err
	}
	keys := plan.Passing(n.Keys)
	for i, key := range n.Keys {
		if keys[i].Expr, err = m.restate(m.query.inline(key)); err != nil {
			return nil, err
		}
	}
	values := slices.Clone(n.Aggs)
	for i, agg := range n.Aggs {
		if call := agg.Expr.(*plan.Call); call.Name != "grouping" {
			call = m.query.inline(call).(*plan.Call)
			if values[i].Expr = m.measure(call); values[i].Expr == nil || plan.Volatile(call) {
				return nil, fmt.Errorf("its columns do not give %s", m.show(call))
			}
		}
	}
	grouped, finish, err := m.regroup(n, values)
	if err != nil {
		return nil, err
	}
	source, used := m.source(conds), plan.Reads(exprsOf(slices.Concat(keys, values))...)
	if m.interior != nil {
		if source, err = m.withEnds(source, used.Pick(source.Columns())); err != nil {
			return nil, err
		}
	}
	grouped.Input = plan.Extend(source, keys...)
	return &plan.Project{Input: grouped, Items: append(plan.Passing(n.Keys), finish...)}, nil
}

func exprsOf(items []plan.Item) []plan.Expr {
	return plan.Map(items, func(item plan.Item) plan.Expr { return item.Expr })
}

// regroup returns an aggregation like n for the aggregates within values, and the items that finish each in its old type.
func (m *match) regroup(n *plan.Aggregate, values []plan.Item) (*plan.Aggregate, []plan.Item, error) {
	types := m.Types(slices.Concat(plan.Exprs(plan.Defined(values)), exprsOf(values))...)
	grouped, finish := *n, slices.Clone(values)
	grouped.Aggs = nil
	for i, value := range values {
		was, is := types[i], types[len(values)+i]
		if !keepsValues(is, was) {
			return nil, nil, fmt.Errorf("it would give %s the type %s", m.show(n.Aggs[i].Expr), is)
		}
		finish[i].Expr = plan.Replace(value.Expr, func(part plan.Expr) plan.Expr {
			if !isAggregate(part) {
				return nil
			}
			at := slices.IndexFunc(grouped.Aggs, func(agg plan.Item) bool { return plan.Equal(agg.Expr, part) })
			if at < 0 {
				at, grouped.Aggs = len(grouped.Aggs), append(grouped.Aggs, m.Define(part))
			}
			return grouped.Aggs[at].Col
		})
		if is != was {
			finish[i].Expr = plan.Cast(finish[i].Expr, was)
		}
	}
	if n.Having != nil {
		grouped.Having = plan.Substitute(n.Having, plan.Definitions(finish))
	}
	return &grouped, finish, nil
}

// measure returns an aggregate of the table's rows in terms of aggregates of the view's, or nil.
func (m *match) measure(call *plan.Call) plan.Expr {
	if call.Nulls != "" {
		return nil
	}
	if state, ok := m.find(call.Named(call.Name + "State")); ok && call.Is(plan.Mergeable) {
		return call.Named(call.Name + "Merge").With(state)
	}
	base, suffixes, facts := plan.FactsOfAggregate(call)
	args, err := m.restateAll(call.Args)
	switch form := strings.Join(suffixes, ""); {
	// A row of the view stands for one or more rows with the same keys.
	case err == nil && facts&plan.IgnoresRepeats != 0:
		return call.With(args...)
	case !slices.Contains([]string{"", "If", "OrNull", "OrNullIf"}, form):
		return nil
	case base == "avg":
		return m.average(call, form)
	case folds[base] != "":
		return m.fold(call, base, form)
	}
	return nil
}

func (m *match) restateAll(exprs []plan.Expr) (restated []plan.Expr, err error) {
	restated = slices.Clone(exprs)
	for i := 0; i < len(exprs) && err == nil; i++ {
		restated[i], err = m.restate(exprs[i])
	}
	return restated, err
}

// find returns the column that stores an aggregate in a type which loses nothing.
func (m *match) find(call *plan.Call) (plan.Col, bool) {
	for _, measure := range m.measures {
		if plan.Equal(measure.value, call) && (m.Type(measure.col).HasState() || keepsValues(m.Type(call), m.Type(measure.col))) {
			return measure.col, true
		}
	}
	return 0, false
}

// folds names the function that combines the plain results of each aggregate that has one.
var folds = map[string]string{"count": "sum", "sum": "sum", "min": "min", "max": "max"}

// fold combines stored plain results. A stored minIf is of no use: where it saw no row it holds a default, which could win.
func (m *match) fold(call *plan.Call, base, form string) plan.Expr {
	plain := func(name string, args []plan.Expr) (plan.Col, bool) {
		if col, ok := m.find(plan.Agg(name, args...)); ok {
			return col, true
		}
		return m.find(plan.Agg(name+"SimpleState", args...))
	}
	fold, adds := folds[base], folds[base] == "sum"
	if !strings.HasSuffix(form, "If") {
		if col, ok := plain(base, call.Args); ok {
			return plan.Agg(fold+form, col)
		}
		return nil
	}
	if col, ok := plain(call.Name, call.Args); ok && adds && form == "If" {
		return plan.Agg(fold, col)
	}
	last := len(call.Args) - 1
	col, ok := plain(base, call.Args[:last])
	cond, err := m.restate(call.Args[last])
	if !ok || err != nil {
		return nil
	}
	return plan.Agg(fold+form, col, cond)
}

// average divides a sum by a count, which gives NaN or NULL for no rows as avg does.
func (m *match) average(call *plan.Call, form string) plan.Expr {
	t, counted := m.Type(call.Args[0]), call.Args
	if !t.IsInteger() && !t.IsFloat() && !t.IsDecimal() {
		return nil
	}
	if !t.IsNullable() {
		counted = counted[1:]
	}
	sum, count := m.measure(call.Named("sum"+form)), m.measure(plan.Agg("count"+strings.TrimPrefix(form, "OrNull"), counted...))
	if sum == nil || count == nil {
		return nil
	}
	return plan.Fn("divide", plan.Fn("toFloat64", sum), count)
}

// withEnds adds the table's rows in the buckets that the query's range covers in part. Each is a group of its own.
func (m *match) withEnds(inside plan.Node, cols []plan.Col) (plan.Node, error) {
	items := make([]plan.Item, len(cols))
	for i, col := range cols {
		value := m.ofOneRow(col)
		if value == nil {
			return nil, fmt.Errorf("the range of time does not start and end with its buckets, as %s needs", m.Name(col))
		}
		items[i] = m.Define(plan.Cast(value, m.Type(col)))
	}
	outside := plan.Substitute(plan.Fn("not", plan.And(m.interior...)), plan.Definitions(m.known))
	scan := *m.query.scan
	// The table's columns get new ids, since the query's keys are defined anew above the union.
	ends, rename := m.Copy(&plan.Project{Input: plan.Where(&scan, append(slices.Clone(m.query.conds), outside)...), Items: items})
	inside, renameInside := m.Copy(inside)
	return &plan.SetOp{Kind: plan.Union, Cols: cols, Branches: []plan.Branch{
		{Input: inside, Cols: plan.Map(cols, renameInside)},
		{Input: ends, Cols: plan.Map(plan.Defined(items), rename)},
	}}, nil
}

// ofOneRow returns what a column of the view would hold for a group of one row, or nil for a state.
func (m *match) ofOneRow(col plan.Col) plan.Expr {
	if value, ok := plan.Definitions(m.known)[col]; ok {
		return value
	}
	call := m.measures[slices.IndexFunc(m.measures, func(s stored) bool { return s.col == col })].value.(*plan.Call)
	switch name := strings.TrimSuffix(call.Name, "SimpleState"); {
	case name == "count" && len(call.Args) == 0:
		return plan.Fn("materialize", plan.True)
	case name == "count":
		return plan.Fn("isNotNull", call.Args[0])
	case name == "countIf" && len(call.Args) == 1:
		return plan.Fn("if", call.Args[0], plan.True, plan.False)
	case folds[name] != "":
		return call.Args[0]
	}
	return nil
}
