package summary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shardwise/rewrite/bind"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/rules"
	"shardwise/rewrite/syntax"
)

// view is a materialized view's query, in terms of the columns of a scan of its table.
type view struct {
	catalog.Summary
	table, target *catalog.Table
	// names holds the table's names for its columns.
	names   map[plan.Col]string
	grouped bool
	conds   []plan.Expr
	// keys are the values that are the same for all the rows that one of the view's stands for.
	keys, measures []stored
}

// stored is a column of the view.
type stored struct {
	name string
	// value is what the view's query computes, and col where a scan of the view has it.
	value plan.Expr
	col   plan.Col
}

func readView(env *plan.Env, summary catalog.Summary, scan *plan.Scan) (*view, error) {
	v := &view{Summary: summary, table: scan.Table, target: env.Catalog.Tables[summary.Target], names: map[plan.Col]string{}}
	tree, err := syntax.Parse(context.Background(), syntax.Verbatim(summary.Query), nil)
	if err != nil || v.target == nil {
		return nil, errors.New("its definition cannot be read")
	}
	var bound *bind.Query
	if err := plan.Catch(func() { bound = bind.Bind(env, tree, bindOptions(summary)) }); err != nil {
		return nil, fmt.Errorf("its definition cannot be read: %w", err)
	}
	// The same rules give the view's conditions and aggregates the form that the query's have.
	root := rules.Apply(env, bound.Root, bound.Cols, rules.Options{AsWritten: true}).Root
	values := plan.Exprs(bound.Cols)
	top, agg := root, (*plan.Aggregate)(nil)
	if project, ok := root.(*plan.Project); ok {
		top = project.Input
	}
	if agg, v.grouped = top.(*plan.Aggregate); v.grouped {
		values = plan.Map(plan.ItemsOf(root, bound.Cols...), func(item plan.Item) plan.Expr { return plan.Substitute(item.Expr, plan.Definitions(agg.Aggs)) })
		root = agg.Input
	}
	read, ok := readingOf(root)
	if !ok || v.grouped && !agg.Simple() {
		return nil, errors.New("it does more than filter and group")
	}
	for _, s := range []*plan.Scan{read.scan, scan} {
		for i, col := range s.Cols {
			v.names[col] = s.Names[i]
		}
	}
	own := sameColumns(read.scan, scan)
	v.conds = plan.Map(read.conds, func(cond plan.Expr) plan.Expr { return plan.Substitute(cond, own) })
	for i, value := range values {
		v.add(env, bound.Names[i], plan.Substitute(read.inline(value), own))
	}
	if len(v.keys) == 0 {
		// An insert that its filter empties would leave a row of defaults.
		return nil, errors.New("it has no keys")
	}
	return v, nil
}

func bindOptions(summary catalog.Summary) bind.Options {
	return bind.Options{
		Database:      summary.View.Database,
		DescribeTable: func(from string) ([]catalog.Column, error) { return nil, errors.New(from + " is not known") },
	}
}

// sameColumns maps one scan's columns to those of the same names in another.
func sameColumns(from, to *plan.Scan) map[plan.Col]plan.Expr {
	same := map[plan.Col]plan.Expr{}
	for i, name := range from.Names {
		if at := slices.Index(to.Names, name); at >= 0 {
			same[from.Cols[i]] = to.Cols[at]
		}
	}
	return same
}

// add takes a key or an aggregate. What is computed from aggregates, such as a ratio, cannot be aggregated again.
func (v *view) add(env *plan.Env, name string, value plan.Expr) {
	at := slices.IndexFunc(v.target.Columns, func(c catalog.Column) bool { return c.Name == name })
	if at < 0 || plan.Constant(value) && !plan.Contains(value, isAggregate) {
		return
	}
	column := stored{name, value, env.NewColumn(name, plan.Type(v.target.Columns[at].Type))}
	switch {
	case isAggregate(value):
		v.measures = append(v.measures, column)
	case !plan.Contains(value, isAggregate):
		v.keys = append(v.keys, column)
	}
}

func isAggregate(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Aggregate
}

// withoutFunction returns the type that a SimpleAggregateFunction holds, or any other type as it is.
func withoutFunction(t plan.Type) plan.Type {
	if arguments, ok := strings.CutPrefix(string(t), "SimpleAggregateFunction("); ok {
		_, held, _ := strings.Cut(arguments, ", ")
		return plan.Type(strings.TrimSuffix(held, ")"))
	}
	return t
}

// keepsValues reports whether storing a value loses nothing. A time's zone only says how it is shown.
func keepsValues(value, column plan.Type) bool {
	value, column = withoutFunction(value), withoutFunction(column)
	return (value.Base() == column.Base() || isSeconds(value) && isSeconds(column)) && (column.IsNullable() || !value.IsNullable())
}

// scan reads the view. To the search it is the table with other columns and fewer rows.
func (v *view) scan(env *plan.Env) *plan.Scan {
	sharding := &catalog.Sharding{Local: v.Target}
	if v.keepsShardingKey(env) {
		sharding.Key, sharding.Proved, sharding.Trusted = v.table.Sharding.Key, v.table.Sharding.Proved, v.table.Sharding.Trusted
	}
	columns := slices.Concat(v.keys, v.measures)
	return &plan.Scan{
		Table: &catalog.Table{
			Name: v.table.Name, Kind: catalog.Sharded, Columns: v.target.Columns, Sharding: sharding, Stats: v.stats(env),
			Engine: v.target.Engine, SortingKey: v.target.SortingKey, PartitionKey: v.target.PartitionKey,
		},
		From: syntax.QuoteName(v.Target), Place: plan.Spread, View: v.View,
		Cols:  plan.Map(columns, func(s stored) plan.Col { return s.col }),
		Names: plan.Map(columns, func(s stored) string { return s.name }),
	}
}

// keepsShardingKey reports whether the view has the key's columns unchanged, so that its rows are placed as the table's are.
func (v *view) keepsShardingKey(env *plan.Env) bool {
	key, err := syntax.ParseExpr(v.table.Sharding.Key)
	var kept func(syntax.Expr) bool
	kept = func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.Literal:
			return true
		case *syntax.Call:
			return plan.All(e.Args, kept)
		case *syntax.Ident:
			return slices.ContainsFunc(v.keys, func(key stored) bool {
				source, named := key.value.(plan.Col)
				return named && key.name == strings.Join(e.Parts, ".") && v.names[source] == key.name && env.Type(source) == env.Type(key.col)
			})
		}
		return false
	}
	return err == nil && kept(key)
}
