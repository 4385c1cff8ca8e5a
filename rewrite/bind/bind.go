// Package bind resolves a syntax tree's names, aliases, views, UDFs and dialect into a logical plan.
// Settings that change a query's meaning are spelled out in the plan, so later steps need not know them.
package bind

import (
	"fmt"
	"slices"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Options is the context in which a query is read.
type Options struct {
	// Steady, if set, reports whether every stage sees the client's value of a setting.
	Steady   func(setting string) bool
	Database string
	// Settings holds those that are not at their defaults, the outermost SETTINGS clause included.
	Settings  map[string]string
	ANSI      bool
	Temporary []string
	// Unproved lists tables that must not be taken for copied.
	Unproved []catalog.Name
	// DescribeTable returns the columns of a table or table function that the catalog lacks.
	DescribeTable func(from string) ([]catalog.Column, error)
	// ParseExpr reads an expression that a setting holds.
	ParseExpr func(sql string) (syntax.Expr, error)
}

// Query is a bound query.
type Query struct {
	Root plan.Node
	// Cols are the result's columns, and may repeat. Names are the binder's names for them.
	Cols  []plan.Col
	Names []string
	Reads []stage.Read
}

// The limits that keep a small text from expanding into a huge plan through aliases, views and CTEs.
const (
	maxExpansion = 2_000_000
	maxNesting   = 200
	maxTables    = 1000
)

type binder struct {
	env     *plan.Env
	options Options
	// subcolumns lists, by table, those that the query was found to read.
	subcolumns map[catalog.Name][]subcolumn
	// stale is set when subcolumns grew after the table's scan was made.
	stale   bool
	reads   []*stage.Read
	windows []windowSpec

	expansion, nesting, tables int
	// vars counts the lambda parameters in sight.
	vars int
}

// Bind binds a query. It fails through plan.Fail.
func Bind(env *plan.Env, query syntax.Query, options Options) *Query {
	subcolumns := map[catalog.Name][]subcolumn{}
	for {
		b := &binder{env: env, options: options, subcolumns: subcolumns}
		root := &scope{binder: b, database: options.Database, meaning: newMeaning(options.Settings, options.ANSI)}
		result := root.query(query, false)
		if b.stale {
			continue
		}
		node, cols := b.materialize(result.node, result.exprs())
		return &Query{
			Root: plan.Keep(node, cols), Cols: cols,
			Names: plan.Map(result.columns, func(c column) string { return c.name }),
			Reads: plan.Map(b.reads, func(r *stage.Read) stage.Read { return *r }),
		}
	}
}

// relation is a bound query or table. Its node may have more columns than it shows.
type relation struct {
	node    plan.Node
	columns []column
}

// column is a name for a plan column, or for a constant, which must stay one for the functions that demand it.
type column struct {
	name string
	expr plan.Expr
	// hidden columns are left out of *.
	hidden bool
	// read collects the column's name once the query uses it.
	read *stage.Read
	// whole is the column that a subcolumn is part of.
	whole *column
	// key marks the columns that a subquery's DISTINCT or GROUP BY makes unique.
	key bool
}

func (r relation) exprs() []plan.Expr {
	return plan.Map(r.columns, func(c column) plan.Expr { return c.expr })
}

func (c column) use() plan.Expr {
	if c.whole != nil {
		c.whole.use()
	}
	if c.read != nil && !slices.Contains(c.read.Columns, c.name) {
		c.read.Columns = append(c.read.Columns, c.name)
	}
	return c.expr
}

func (b *binder) noteRead(name catalog.Name) *stage.Read {
	i := slices.IndexFunc(b.reads, func(r *stage.Read) bool { return r.Table == name })
	if i < 0 {
		i, b.reads = len(b.reads), append(b.reads, &stage.Read{Table: name})
	}
	return b.reads[i]
}

// materialize returns a column for each expression, computing those that node lacks.
func (b *binder) materialize(node plan.Node, exprs []plan.Expr) (plan.Node, []plan.Col) {
	outputs := plan.Outputs(node)
	var items []plan.Item
	cols := plan.Map(exprs, func(e plan.Expr) plan.Col {
		if col, ok := e.(plan.Col); ok && outputs.Has(col) {
			return col
		}
		i := slices.IndexFunc(items, func(item plan.Item) bool { return plan.Equal(item.Expr, e) })
		if i < 0 {
			i, items = len(items), append(items, b.env.Define(e))
		}
		return items[i].Col
	})
	return plan.Extend(node, items...), cols
}

func (b *binder) expand(size int) {
	if b.expansion += size; b.expansion > maxExpansion {
		fail(exception.TooBigAST, "The query has more than %s parts once its aliases are expanded", fmt.Sprint(maxExpansion))
	}
}

// nest counts a level of subqueries, views or UDFs until the returned function is called.
func (b *binder) nest() func() {
	if b.nesting++; b.nesting > maxNesting {
		fail(exception.TooDeepAST, "Subqueries, views and functions are nested more than %s deep", fmt.Sprint(maxNesting))
	}
	return func() { b.nesting-- }
}

func fail(code exception.Code, format, subject string) {
	plan.Fail(exception.New(code, fmt.Sprintf(format, subject)))
}

func must[T any](value T, err error) T {
	if err != nil {
		plan.Fail(err)
	}
	return value
}
