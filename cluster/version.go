package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// tableVersion is a table's state on one node. The zero value is a table that the node lacks.
type tableVersion struct {
	definition uint64
	// data covers the parts and the pending mutations.
	data uint64
}

type nodeVersions map[*Node]map[catalog.Name]tableVersion

// readVersions asks every node that answers.
func (c *Cluster) readVersions(tables map[catalog.Name]bool) (nodeVersions, error) {
	nodes := c.reachable()
	if !c.covers(nodes) {
		return nil, errors.New("a shard has no replica that answers")
	}
	found, faults := make([]map[catalog.Name]tableVersion, len(nodes)), make([]error, len(nodes))
	each(nodes, func(i int, n *Node) { found[i], faults[i] = n.readVersions(c.life, tables) })
	all := nodeVersions{}
	for i, n := range nodes {
		all[n] = found[i]
	}
	return all, cmp.Or(faults...)
}

func (n *Node) readVersions(ctx context.Context, tables map[catalog.Name]bool) (map[catalog.Name]tableVersion, error) {
	found := map[catalog.Name]tableVersion{}
	var (
		table            catalog.Name
		definition, data uint64
	)
	filter := tableFilter("table", tables)
	err := n.query(ctx, confirmation, `SELECT database, name, `+fingerprintSQL+`, toUInt64(0) FROM system.tables WHERE `+tableFilter("name", tables)+`
		UNION ALL SELECT database, table, 0, cityHash64(name, hash_of_all_files) FROM system.parts WHERE active AND `+filter+`
		UNION ALL SELECT database, table, 0, cityHash64(mutation_id, command) FROM system.mutations WHERE NOT is_done AND `+filter, eachRow(func() {
		found[table] = tableVersion{found[table].definition + definition, found[table].data + data}
	}, &table.Database, &table.Table, &definition, &data))
	return found, err
}

// DataVersion returns a text that changes whenever reading these tables or views could give other
// rows. It is empty if that cannot be known. It costs one query on each node that answers,
// which callers that wait together share.
//
// A result may be kept under a version only if that is the same before and after the query ran.
func (c *Cluster) DataVersion(ctx context.Context, tables []catalog.Name) (string, error) {
	s := c.snapshot.Load()
	beneath := map[catalog.Name]bool{}
	for _, name := range tables {
		if !s.collectBeneath(name, beneath) {
			return "", nil
		}
	}
	if len(beneath) == 0 {
		return "", nil
	}
	names := slices.SortedFunc(maps.Keys(beneath), compareNames)
	found, err := c.versions.do(ctx, names...)
	if err != nil {
		return "", ctx.Err()
	}
	digest := xxhash.New()
	_, _ = fmt.Fprint(digest, s.catalog.Functions, names)
	for _, n := range c.nodes {
		read := s.schemas[n]
		if found[n] == nil {
			continue
		} else if read == nil {
			return "", nil
		}
		for _, name := range names {
			version, d := found[n][name], read.tables[name]
			if d == nil && version.definition != 0 || d != nil && d.fingerprint != version.definition {
				// The names beneath this one may be others now.
				_, _ = c.Refresh(ctx)
				return "", ctx.Err()
			}
			if d != nil && !d.versioned(s.catalog.Builtins) {
				return "", nil
			}
			_, _ = fmt.Fprint(digest, n.Name, version)
		}
	}
	return strconv.FormatUint(digest.Sum64(), 16), nil
}

// versioned reports whether the rows read from a table depend only on its definition, its parts, and the tables beneath it.
func (d *definition) versioned(builtins map[string]catalog.Builtin) bool {
	if slices.ContainsFunc(d.columns, func(c column) bool { return c.Default == "ALIAS" && !pure(c.expression, builtins) }) {
		return false
	}
	return d.mergeTree() || d.engine == distributed || d.engine == "View" || d.engine == materializedView
}

// collectBeneath adds a table and all that it reads to the set, and reports whether they are all known.
func (s *snapshot) collectBeneath(name catalog.Name, set map[catalog.Name]bool) bool {
	e := s.entries[name]
	if e == nil || set[name] {
		return e != nil
	}
	set[name] = true
	var next []catalog.Name
	switch table := e.table; {
	case table.Kind == catalog.Sharded:
		if table.Sharding.Mismatch != "" || table.Sharding.Opaque != "" {
			return false
		}
		next = append(next, table.Sharding.Local)
	case table.Kind == catalog.View:
		statement, err := syntax.Scan(table.Definition.Query)
		if err != nil {
			return false
		}
		next = statement.Tables(name.Database, nil)
	case table.Engine == materializedView:
		for _, read := range s.schemas {
			if read.tables[name] != nil {
				target, _ := read.target(name)
				next = append(next, target)
			}
		}
	}
	return !slices.ContainsFunc(next, func(name catalog.Name) bool { return !s.collectBeneath(name, set) })
}
