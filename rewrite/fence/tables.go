package fence

import (
	"fmt"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// These keep views that read views from growing without end.
const (
	maxViewDepth = 100
	maxTables    = 1000
)

// virtualColumns are those that a query may name although no table lists them.
var virtualColumns = []string{
	"_block_number", "_block_offset", "_database", "_disk_name", "_part", "_part_data_version", "_part_index", "_part_offset",
	"_part_uuid", "_partition_id", "_partition_value", "_sample_factor", "_shard_num", "_table",
}

// fencer wraps the tables of one query.
type fencer struct {
	Query
	gatherAll bool
	// probing puts empty stand-ins in the place of gathered tables, so that the text can be described.
	probing bool

	sql           string
	stages        []*stage.Stage
	inputs        []stage.Input
	reads         []stage.Read
	depth, tables int
}

func (f *fencer) fence(sql, database string) (string, error) {
	named := syntax.Names(sql)
	return syntax.ReplaceTables(sql, database, func(ref syntax.Reference) (syntax.Replacement, error) {
		table := f.Catalog.Tables[ref.Name]
		if f.tables++; f.tables > maxTables {
			return syntax.Replacement{}, exception.New(exception.TooBigAST, fmt.Sprintf("The query reads more than %d tables", maxTables))
		}
		switch {
		case table == nil || !ref.Qualified && slices.Contains(f.Temporary, ref.Name.Table):
		case table.Kind == catalog.View:
			return f.view(ref, table)
		case ref.Called:
		case table.Kind == catalog.Sharded && table.Sharding.Mismatch != "":
			return syntax.Replacement{}, exception.New(exception.BadArguments, table.Sharding.Mismatch)
		case table.Kind == catalog.Sharded, table.Kind == catalog.Lone:
			return f.table(ref, table, named), nil
		}
		return syntax.Replacement{}, nil
	})
}

// view expands a view that reads a sharded table. One with its definer's rights is left to the server.
func (f *fencer) view(ref syntax.Reference, view *catalog.Table) (syntax.Replacement, error) {
	if view.Definition.Definer {
		return syntax.Replacement{}, nil
	}
	if f.depth++; f.depth > maxViewDepth {
		return syntax.Replacement{}, exception.New(exception.TooDeepAST, fmt.Sprintf("Views are nested more than %d deep", maxViewDepth))
	}
	body := syntax.BindArguments(view.Definition.Query, ref.Arguments)
	fenced, err := f.fence(body, view.Name.Database)
	if f.depth--; err != nil || fenced == body {
		return syntax.Replacement{}, err
	}
	read, items := stage.Read{Table: view.Name}, []string{"*"}
	if len(view.Columns) > 0 {
		items = nil
	}
	for _, column := range view.Columns {
		name := syntax.QuoteIdent(column.Name)
		read.Columns, items = append(read.Columns, column.Name), append(items, cast(name, column.Type)+" AS "+name)
	}
	f.reads = append(f.reads, read)
	sql := "(SELECT " + strings.Join(items, ", ") + " FROM (" + fenced + ") AS " + syntax.QuoteIdent(ref.Alias)
	if ref.PrewhereIsEarly {
		sql += " WHERE " + ref.Prewhere
	}
	return syntax.Replacement{SQL: sql + ")", Wraps: true}, nil
}

func (f *fencer) table(ref syntax.Reference, table *catalog.Table, named map[string]bool) syntax.Replacement {
	columns, hidden := f.columns(ref, table, named)
	read, items := stage.Read{Table: table.Name}, make([]string, len(columns))
	for i, column := range columns {
		if items[i] = syntax.QuoteIdent(column.Name); column.Type != "" {
			read.Columns = append(read.Columns, column.Name)
		}
	}
	f.reads = append(f.reads, read)

	source, reader := table.Name, &stage.Stage{ID: len(f.stages), Site: stage.OnHome, Tables: []catalog.Name{table.Name}}
	switch {
	case table.Kind == catalog.Lone:
		reader.Site, reader.Shards = stage.OnShards, []int{table.Shard}
	case table.Sharding.Declared:
		source, reader.Site = table.Sharding.Local, stage.OnShards
		for shard := range f.Catalog.Weights {
			reader.Shards = append(reader.Shards, shard)
		}
	}
	reader.SQL = "SELECT " + strings.Join(items, ", ") + " FROM " + syntax.QuoteName(source) + " AS " + syntax.QuoteIdent(ref.Alias) + ref.Modifiers
	if ref.PrewhereIsEarly {
		reader.SQL += " PREWHERE " + ref.Prewhere
	}
	if reader.Site == stage.OnHome {
		reader.SQL += f.barrier()
	}

	replacement := syntax.Replacement{SQL: "(" + reader.SQL + ")", Wraps: true, Hidden: hidden}
	if reader.Site == stage.OnHome && !f.gatherAll {
		return replacement
	}
	if replacement.SQL = "(SELECT * FROM " + f.gather(reader) + ")"; f.probing {
		replacement.SQL = standIn(columns)
	}
	return replacement
}

// gather returns the table that holds a stage's rows. Equal stages share one, so that equal texts stay equal, as GROUP BY needs.
func (f *fencer) gather(reader *stage.Stage) string {
	i := slices.IndexFunc(f.stages, func(s *stage.Stage) bool { return s.SQL == reader.SQL })
	if i < 0 {
		i, f.stages = reader.ID, append(f.stages, reader)
		f.inputs = append(f.inputs, stage.Input{From: i, Table: fmt.Sprintf("_fenced_input_%d", i+1), Mode: stage.Gather})
	}
	return f.inputs[i].Table
}

// columns returns those that the query may read, and the names of those among them that * does not show.
func (f *fencer) columns(ref syntax.Reference, table *catalog.Table, named map[string]bool) (columns []catalog.Column, hidden []string) {
	for _, column := range table.Columns {
		shown := column.Default != "ALIAS" && column.Default != "MATERIALIZED" ||
			!ref.IsSet && f.isOn("asterisk_include_"+strings.ToLower(column.Default)+"_columns")
		nest, _, _ := strings.Cut(column.Name, ".")
		switch {
		case column.Default == "EPHEMERAL":
		case shown && ref.Starred:
			columns = append(columns, column)
		case !ref.IsSet && (ref.Matched || named[column.Name] || named[nest]):
			columns, hidden = append(columns, column), append(hidden, column.Name)
		}
	}
	for _, name := range virtualColumns {
		if named[name] && !ref.IsSet && !slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.Name == name }) {
			columns, hidden = append(columns, catalog.Column{Name: name}), append(hidden, name)
		}
	}
	if len(columns) == 0 {
		// Rows are only counted.
		columns = table.Columns[:min(1, len(table.Columns))]
	}
	return columns, hidden
}

func (f *fencer) isOn(setting string) bool {
	value := f.Setting(setting)
	return value == "1" || strings.EqualFold(value, "true")
}

func (f *fencer) isOff(setting string) bool { return f.Setting(setting) != "" && !f.isOn(setting) }

// barrier ends the query that reads a Distributed table. It keeps the outer query's filters off the
// shards, where their subqueries would see one shard's rows, and has every shard read.
func (f *fencer) barrier() string {
	var settings []syntax.Setting
	// No filter moves beneath a LIMIT. The old analyzer heeds nothing else.
	const unbounded = " LIMIT 9223372036854775807"
	limit := ""
	if f.isOff("enable_analyzer") || f.isOff("allow_experimental_analyzer") {
		limit = unbounded
	}
	for _, setting := range []syntax.Setting{
		{Name: "allow_push_predicate_ast_for_distributed_subqueries", SQL: "0"},
		{Name: "optimize_skip_unused_shards", SQL: "0"},
		{Name: "skip_unavailable_shards", SQL: "0"},
		{Name: "distributed_product_mode", SQL: "'global'"},
	} {
		if f.Changeable(setting.Name) {
			settings = append(settings, setting)
		} else if strings.HasPrefix(setting.Name, "allow_push") {
			limit = unbounded
		}
	}
	return limit + syntax.SettingsClause(settings)
}

// standIn is a query with the columns of a gathered table, which does not exist before the plan runs.
func standIn(columns []catalog.Column) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = "materialize(defaultValueOfTypeName(" + syntax.QuoteString(column.Type) + ")) AS " + syntax.QuoteIdent(column.Name)
	}
	return "(SELECT " + strings.Join(items, ", ") + ")"
}
