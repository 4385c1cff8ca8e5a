package proxy

import (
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

func (q *query) isTemporary(name catalog.Name) bool {
	return slices.Contains(q.temporary(), name.Table)
}

func (q *query) readingIn(snapshot *catalog.Catalog, named []catalog.Name) reading {
	r := reading{catalog: snapshot, named: named}
	for _, name := range named {
		table := snapshot.Tables[name]
		if r.add(table, false); table == nil && !isSystem(name) && !q.isTemporary(name) && !q.backend.nonTables.Contains(name) {
			r.unknown = append(r.unknown, name)
		}
	}
	return r
}

func isSystem(name catalog.Name) bool {
	return name.Database == "system" || strings.EqualFold(name.Database, "information_schema")
}

// findTables looks up what the statement reads. A name that the catalog lacks may be
// a sharded table that was made a moment ago, so the nodes are asked again.
func (q *query) findTables() (reading, error) {
	if !slices.ContainsFunc(q.statement.Tables("", nil), func(name catalog.Name) bool { return !isSystem(name) }) {
		return reading{catalog: q.backend.Catalog()}, nil
	}
	database, err := q.currentDatabase()
	if err != nil {
		return reading{}, err
	}
	parameters := q.parameters
	if q.session != nil && len(q.session.noted) > 0 {
		_, parameters = q.given()
	}
	r := q.readingIn(q.backend.Catalog(), q.statement.Tables(database, parameters))
	if len(r.unknown) == 0 {
		return r, nil
	}
	if err := q.signInToNodes(); err != nil {
		return r, err
	}
	fresh, err := q.backend.Refresh(q.ctx)
	if err != nil {
		return r, err
	}
	return q.readingIn(fresh, r.named), nil
}
