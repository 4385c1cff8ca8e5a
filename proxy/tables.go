package proxy

import (
	"cmp"
	"slices"
	"strings"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// reading is the tables that a statement reads, as one snapshot of the catalog has them.
type reading struct {
	catalog *catalog.Catalog
	// named lists the names in the text, and unknown those of them that the catalog lacks.
	named, unknown []catalog.Name
	// temporary is true if the text also names a temporary or an external table.
	temporary bool
	// tables has what the names stand for, and all that is beneath the views among them.
	tables []readTable
}

type readTable struct {
	*catalog.Table
	// shielded is true beneath a view that runs with another's rights.
	shielded bool
}

func (r *reading) sharded() bool {
	return slices.ContainsFunc(r.tables, func(t readTable) bool { return t.Kind == catalog.Sharded })
}

func (r *reading) add(table *catalog.Table, shielded bool) {
	entry := readTable{table, shielded}
	if table == nil || slices.Contains(r.tables, entry) {
		return
	}
	r.tables = append(r.tables, entry)
	if table.Kind != catalog.View {
		return
	}
	if view, err := syntax.Scan(table.Definition.Query); err == nil {
		for _, name := range view.Tables(table.Name.Database, nil) {
			r.add(r.catalog.Tables[name], shielded || table.Definition.Definer)
		}
	}
}

// in returns the same names as another snapshot has them.
func (r *reading) in(snapshot *catalog.Catalog) reading {
	next := reading{catalog: snapshot, named: r.named, temporary: r.temporary}
	for _, name := range r.named {
		table := snapshot.Tables[name]
		if next.add(table, false); table == nil && !isSystem(name) {
			next.unknown = append(next.unknown, name)
		}
	}
	return next
}

func isSystem(name catalog.Name) bool {
	return name.Database == "system" || strings.EqualFold(name.Database, "information_schema")
}

// written lists the tables in a statement, and in the SQL functions that it may call. A bare name has no database.
func written(statement *syntax.Statement, functions, parameters map[string]string) []catalog.Name {
	names := statement.Tables("", parameters)
	var called map[string]bool
	for texts := []string{statement.Query}; len(functions) > 0 && len(texts) > 0; texts = texts[1:] {
		for function, definition := range functions {
			if called[function] || !strings.Contains(texts[0], function) {
				continue
			}
			if called == nil {
				called = map[string]bool{}
			}
			called[function], texts = true, append(texts, definition)
			if body, err := syntax.Scan("SELECT " + definition); err == nil {
				names = append(names, body.Tables("", nil)...)
			}
		}
	}
	return names
}

// read looks up the statement's names in a snapshot.
func (q *query) read(snapshot *catalog.Catalog) (reading, error) {
	names := written(q.statement, snapshot.Functions, q.parameters)
	if !slices.ContainsFunc(names, func(name catalog.Name) bool { return !isSystem(name) }) {
		return reading{catalog: snapshot, named: names}, nil
	}
	database, err := q.currentDatabase()
	if err != nil {
		return reading{}, err
	}
	if q.session != nil && len(q.session.noted) > 0 {
		_, parameters := q.given()
		names = written(q.statement, snapshot.Functions, parameters)
	}
	r, temporary := reading{named: names[:0]}, q.temporaryTables()
	for _, name := range names {
		if name.Database == "" && slices.Contains(temporary, name.Table) {
			r.temporary = true
		} else {
			r.named = append(r.named, catalog.Name{Database: cmp.Or(name.Database, database), Table: name.Table})
		}
	}
	return r.in(snapshot), nil
}

// findTables looks up what the statement reads. A name that the catalog lacks may be
// a sharded table that was made a moment ago, so the nodes are asked again.
func (q *query) findTables() (reading, error) {
	r, err := q.read(q.backend.Catalog())
	if err != nil || !slices.ContainsFunc(r.unknown, func(name catalog.Name) bool { return !q.backend.nonTables.Contains(name) }) {
		return r, err
	}
	if err := q.signInToNodes(); err != nil {
		return r, err
	}
	fresh, err := q.backend.Refresh(q.ctx)
	if err != nil {
		return r, err
	}
	return q.read(fresh)
}
