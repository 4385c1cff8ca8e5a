package bind

import (
	"slices"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Reach returns the catalog's tables among names, and all those beneath their views.
func Reach(cat *catalog.Catalog, names []catalog.Name) []*catalog.Table {
	var tables []*catalog.Table
	for names = slices.Clone(names); len(names) > 0; names = names[1:] {
		table := cat.Tables[names[0]]
		if table == nil || slices.Contains(tables, table) {
			continue
		}
		tables = append(tables, table)
		if table.Kind != catalog.View {
			continue
		}
		if statement, err := syntax.Scan(table.Definition.Query); err == nil {
			names = append(names, statement.Tables(table.Name.Database, nil)...)
		}
	}
	return tables
}

func readsShards(cat *catalog.Catalog, name catalog.Name) bool {
	return slices.ContainsFunc(Reach(cat, []catalog.Name{name}), func(t *catalog.Table) bool { return t.Kind == catalog.Sharded })
}
