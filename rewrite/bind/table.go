package bind

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// table binds one item of FROM.
func (s *scope) table(t *syntax.Table) (plan.Node, *source) {
	if s.tables++; s.tables > maxTables {
		fail(exception.TooBigAST, "The query reads more than %s tables", fmt.Sprint(maxTables))
	}
	src := &source{alias: t.Alias}
	result := rename(s.relationOf(t, src), t.Columns)
	src.columns = result.columns
	first := map[string]plan.Expr{}
	for _, c := range src.columns {
		if first[c.name] == nil {
			first[c.name] = c.expr
		} else if !s.ansi && !plan.Equal(first[c.name], c.expr) {
			plan.Refuse("a subquery has two different columns named %s", c.name)
		}
	}
	return s.filterTable(result.node, src), src
}

func (s *scope) relationOf(t *syntax.Table, src *source) relation {
	if t.Query != nil {
		return s.query(t.Query, false)
	}
	if t.Function != nil {
		name := catalog.Name{Database: cmp.Or(t.Database, s.database), Table: t.Function.Name}
		if view := s.env.Catalog.Tables[name]; view != nil && view.Kind == catalog.View {
			src.name = name
			return s.view(view, s.viewArguments(t.Function.Args))
		}
		return s.described(t, s.functionSQL(t.Function), plan.Home)
	}
	src.name.Table = t.Name
	if t.Database == "" {
		if found := s.findCTE(t.Name); found != nil {
			return s.readCTE(found)
		}
		if slices.Contains(s.options.Temporary, t.Name) {
			return s.described(t, syntax.QuoteIdent(t.Name), plan.Session)
		}
	}
	src.name.Database = cmp.Or(t.Database, s.database)
	stored := s.env.Catalog.Tables[src.name]
	switch {
	case stored == nil:
		return s.described(t, syntax.QuoteName(src.name), plan.Home)
	case stored.Kind == catalog.View && (!stored.Definition.Definer || readsShards(s.env.Catalog, stored.Name)):
		if t.Final || t.Sample != "" {
			plan.Refuse("FINAL or SAMPLE is applied to a view")
		}
		return s.view(stored, nil)
	case stored.Engine == "Set":
		plan.Refuse("%s is a Set table", stored.Name.String())
	}
	src.stored = stored
	return s.scan(t, stored)
}

// functionSQL returns a table function's text, which must not lean on the query around it.
func (s *scope) functionSQL(function *syntax.TableFunction) string {
	var standalone func(syntax.Expr) bool
	standalone = func(e syntax.Expr) bool {
		switch e := e.(type) {
		case *syntax.Subquery:
			return false
		case *syntax.Param:
			return s.parameters[e.Name] == nil
		case *syntax.Ident:
			return s.resolve(e.Parts) == nil
		case *syntax.Call:
			return plan.All(e.Args, standalone)
		}
		return true
	}
	if plan.All(function.Args, standalone) {
		return function.SQL
	}
	call := plan.Fn(function.Name, s.list(function.Args)...)
	if !plan.Constant(call) || plan.HasSubquery(call) || plan.Contains(call, func(e plan.Expr) bool { return e == plan.Expr(plan.Clock) }) {
		plan.Refuse("the arguments of %s depend on the query", function.Name)
	}
	return plan.Printer{}.Expr(call)
}

// described reads a source that the catalog lacks, asking the server for its columns.
func (s *scope) described(t *syntax.Table, from string, place plan.Place) relation {
	scan := &plan.Scan{From: from, Place: place, Final: t.Final, Sample: t.Sample}
	return relation{scan, s.scanColumns(scan, must(s.options.DescribeTable(from)), nil)}
}

func (s *scope) scan(t *syntax.Table, stored *catalog.Table) relation {
	scan := &plan.Scan{Table: stored, From: syntax.QuoteName(stored.Name), Place: plan.Home, Final: t.Final, Sample: t.Sample}
	switch stored.Kind {
	case catalog.Sharded:
		if stored.Sharding.Mismatch != "" {
			fail(exception.BadArguments, "%s", stored.Sharding.Mismatch)
		}
		if stored.Sharding.Opaque != "" {
			plan.Refuse("%s", stored.Sharding.Opaque)
		}
		scan.From, scan.Place = syntax.QuoteName(stored.Sharding.Local), plan.Spread
		// SAMPLE with a number of rows counts them over all shards.
		if rows, err := strconv.ParseFloat(t.Sample, 64); err == nil && rows > 1 {
			scan.Sample = strconv.FormatFloat(max(math.Ceil(rows/float64(len(s.env.Catalog.Weights))), 2), 'f', 0, 64)
		}
	case catalog.Copied:
		if !slices.Contains(s.options.Unproved, stored.Name) {
			scan.Place = plan.Everywhere
		}
	case catalog.Lone:
		scan.Place = plan.OneShard
	}
	columns := s.scanColumns(scan, stored.Columns, s.noteRead(stored.Name))
	for _, sub := range s.subcolumns[stored.Name] {
		whole := columns[s.find(columns, sub.column)]
		name := sub.column + "." + sub.path
		col := s.env.Define(member(whole.expr, []string{sub.path})).Col
		s.env.SetName(col, name)
		scan.Cols, scan.Names = append(scan.Cols, col), append(scan.Names, name)
		columns = append(columns, column{name: name, expr: col, hidden: true, whole: &whole})
	}
	return relation{scan, columns}
}

func (s *scope) scanColumns(scan *plan.Scan, stored []catalog.Column, read *stage.Read) []column {
	var columns []column
	for _, c := range stored {
		if c.Default == "EPHEMERAL" {
			continue
		}
		col := s.env.NewColumn(c.Name, plan.Type(c.Type))
		scan.Cols, scan.Names = append(scan.Cols, col), append(scan.Names, c.Name)
		hidden := c.Default == "ALIAS" && !s.starAlias || c.Default == "MATERIALIZED" && !s.starComputed
		columns = append(columns, column{name: c.Name, expr: col, hidden: hidden, read: read})
	}
	return columns
}

func (s *scope) viewArguments(args []syntax.Expr) map[string]plan.Expr {
	arguments := map[string]plan.Expr{}
	for _, arg := range args {
		if call, ok := arg.(*syntax.Call); ok && call.Name == "equals" {
			if name, ok := call.Args[0].(*syntax.Ident); ok {
				arguments[name.Parts[0]] = s.expr(call.Args[1])
				continue
			}
		}
		plan.Refuse("a view's argument is not name = value")
	}
	return arguments
}

// view expands a view in place. Its text is ClickHouse's SQL whatever the query's dialect.
func (s *scope) view(view *catalog.Table, arguments map[string]plan.Expr) relation {
	if view.Definition.Definer {
		plan.Refuse("the view %s runs with its definer's rights", view.Name.String())
	}
	root := &scope{binder: s.binder, meaning: s.meaning, database: view.Name.Database, parameters: arguments}
	if s.ansi {
		root.meaning = newMeaning(s.options.Settings, false)
	}
	result := root.query(must(syntax.Parse(context.Background(), syntax.Verbatim(view.Definition.Query), nil)), false)
	read := s.noteRead(view.Name)
	if len(view.Columns) == 0 {
		return result
	}
	// The view shows its declared columns, in their declared types.
	inner := plan.Map(view.Columns, func(declared catalog.Column) plan.Expr {
		i := root.find(result.columns, declared.Name)
		if i < 0 {
			plan.Refuse("the view %s has no column %s", view.Name.String(), declared.Name)
		}
		return result.columns[i].expr
	})
	s.env.Types(inner...)
	result.columns = nil
	for i, declared := range view.Columns {
		value := s.env.Convert(inner[i], plan.Type(declared.Type))
		node, cols := s.materialize(result.node, []plan.Expr{materialized(value)})
		result.node, result.columns = node, append(result.columns, column{name: declared.Name, expr: cols[0], read: read})
	}
	return result
}

var quotedString = regexp.MustCompile(`'(?:[^'\\]|\\.|'')*'`)

// filterTable applies additional_table_filters, which names tables as the query does.
func (s *scope) filterTable(node plan.Node, src *source) plan.Node {
	entries := plan.Map(quotedString.FindAllString(s.tableFilters, -1), syntax.Unquote)
	for entry := range slices.Chunk(entries, 2) {
		stored := src.name.Database != ""
		named := entry[0] == src.name.String() || entry[0] == src.name.Table && src.name.Database == s.options.Database
		if len(entry) == 2 && stored && (named || entry[0] == src.alias) {
			own := &scope{binder: s.binder, meaning: s.meaning, database: s.database, sources: []*source{src}}
			own.tableFilters = ""
			return plan.Where(node, plan.Conjuncts(own.expr(must(s.options.ParseExpr(entry[1]))))...)
		}
	}
	return node
}
