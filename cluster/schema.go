package cluster

import (
	"context"
	"maps"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// schema is what one node defines. It is replaced, never changed.
type schema struct {
	tables map[catalog.Name]*definition
	// remotes is nil if the service account may not read system.clusters.
	remotes    map[string]remote
	macros     map[string]string
	replicated bool
}

// definition is one table on one node.
type definition struct {
	stamp stamp
	// fingerprint covers the UUID and the whole CREATE statement.
	fingerprint              uint64
	engine, engineFull       string
	sortingKey, partitionKey string
	// create is kept for views alone.
	create, query string
	columns       []column
}

type column struct {
	catalog.Column
	expression string
}

// stamp tells cheaply whether a definition may have changed.
type stamp struct {
	uuid     string
	modified uint32
	// settled is false if the time, which is in whole seconds, is absent or too recent to rule out another change.
	settled bool
}

const fingerprintSQL = "cityHash64(uuid, create_table_query)"

// Databases of other engines mirror outside systems, which listing them would query.
const stampsSQL = `SELECT database, name, toString(uuid), toUInt32(metadata_modification_time) AS modified, toBool(modified BETWEEN 1 AND toUInt32(now()) - 2)
	FROM system.tables WHERE database IN (SELECT name FROM system.databases
		WHERE engine IN ('Atomic', 'Ordinary', 'Replicated', 'Shared', 'Memory', 'Overlay', 'Lazy')
		AND name NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA'))`

func (d *definition) mergeTree() bool { return strings.HasSuffix(d.engine, "MergeTree") }

// readSchema reads again what may have changed, and the node's clusters too if thorough is set.
func (n *Node) readSchema(ctx context.Context, thorough bool) error {
	if err := n.reading.enter(ctx); err != nil {
		return err
	}
	defer n.reading.leave()
	old := n.schema.Load()
	if old == nil {
		old, thorough = &schema{}, true
	}
	next := &schema{tables: map[catalog.Name]*definition{}, remotes: old.remotes, macros: old.macros}
	changed := map[catalog.Name]stamp{}
	var name catalog.Name
	var now stamp
	err := n.query(ctx, lookup, stampsSQL, eachRow(func() {
		if known := old.tables[name]; known != nil && known.stamp == now && now.settled {
			next.tables[name] = known
		} else {
			changed[name] = now
		}
	}, &name.Database, &name.Table, &now.uuid, &now.modified, &now.settled))
	if err != nil {
		return err
	}
	if len(changed) == 0 && len(next.tables) == len(old.tables) && !thorough {
		return nil
	}
	fresh, err := n.readDefinitions(ctx, changed)
	if err != nil {
		return err
	}
	for name, table := range fresh {
		next.tables[name] = table
		thorough = thorough || table.engine == distributed && (old.tables[name] == nil || old.tables[name].fingerprint != table.fingerprint)
	}
	for _, table := range next.tables {
		next.replicated = next.replicated || strings.HasPrefix(table.engine, "Replicated")
	}
	if thorough {
		if err := n.readSurroundings(ctx, next); err != nil {
			return err
		}
	}
	n.schema.Store(next)
	return nil
}

func (n *Node) readDefinitions(ctx context.Context, stamps map[catalog.Name]stamp) (map[catalog.Name]*definition, error) {
	tables, wanted := map[catalog.Name]*definition{}, map[catalog.Name]bool{}
	for name := range stamps {
		wanted[name] = true
	}
	if len(wanted) == 0 {
		return tables, nil
	}
	var name catalog.Name
	var row definition
	err := n.query(ctx, lookup, `SELECT database, name, `+fingerprintSQL+`, engine, engine_full, sorting_key, partition_key,
		if(endsWith(engine, 'View'), create_table_query, ''), as_select FROM system.tables WHERE `+tableFilter("name", wanted), eachRow(func() {
		if wanted[name] {
			row.stamp = stamps[name]
			tables[name] = new(row)
		}
	}, &name.Database, &name.Table, &row.fingerprint, &row.engine, &row.engineFull, &row.sortingKey, &row.partitionKey, &row.create, &row.query))
	if err != nil {
		return nil, err
	}
	var col column
	err = n.query(ctx, lookup, `SELECT database, table, name, type, default_kind, default_expression
		FROM system.columns WHERE `+tableFilter("table", wanted)+` ORDER BY position`, eachRow(func() {
		if table := tables[name]; table != nil {
			table.columns = append(table.columns, col)
		}
	}, &name.Database, &name.Table, &col.Name, &col.Type, &col.Default, &col.expression))
	return tables, err
}

// readSurroundings reads the clusters and macros, doing without those that are denied.
func (n *Node) readSurroundings(ctx context.Context, s *schema) (err error) {
	if s.remotes, err = n.readRemotes(ctx); denied(err) {
		s.remotes = nil
	} else if err != nil {
		return err
	}
	if s.macros, err = n.readPairs(ctx, "SELECT macro, substitution FROM system.macros"); denied(err) {
		return nil
	}
	return err
}

func denied(err error) bool { return exception.CodeOf(err) == exception.AccessDenied }

func (n *Node) readPairs(ctx context.Context, sql string) (map[string]string, error) {
	pairs := map[string]string{}
	var key, value string
	return pairs, n.query(ctx, lookup, sql, eachRow(func() { pairs[key] = value }, &key, &value))
}

// expand replaces macros such as {cluster}, which may hold others.
func (s *schema) expand(text string) string {
	const deepest = 10
	for i := 0; i < deepest && strings.Contains(text, "{"); i++ {
		for macro, value := range s.macros {
			text = strings.ReplaceAll(text, "{"+macro+"}", value)
		}
	}
	return text
}

// functions is what a node can call.
type functions struct {
	builtins map[string]catalog.Builtin
	defined  map[string]string
	// keys maps the configured sharding keys to the server's spelling of them.
	keys map[string]string
}

func (n *Node) readFunctions(ctx context.Context, old functions) (functions, error) {
	next := functions{builtins: map[string]catalog.Builtin{}, defined: map[string]string{}, keys: map[string]string{}}
	var spelling, create string
	var builtin catalog.Builtin
	err := n.query(ctx, lookup, `SELECT name, if(alias_to = '', name, alias_to), toBool(is_aggregate), toBool(case_insensitive),
		toBool(coalesce(COLUMNS('^deterministic$'), 0)), create_query
		FROM system.functions WHERE origin IN ('System', 'SQLUserDefined')`, eachRow(func() {
		if create != "" {
			// The name is spelled before the first AS, unless it holds one itself.
			pieces := strings.SplitN(create, " AS ", 2+strings.Count(spelling, " AS "))
			next.defined[spelling] = pieces[len(pieces)-1]
			return
		}
		next.builtins[spelling] = builtin
		if builtin.CaseInsensitive {
			next.builtins[strings.ToLower(spelling)] = builtin
		}
	}, &spelling, &builtin.Name, &builtin.Aggregate, &builtin.CaseInsensitive, &builtin.Deterministic, &create))
	if err != nil {
		return old, err
	}
	maps.Copy(next.keys, old.keys)
	for _, table := range n.cfg.ShardedTables {
		if table.Key == "" || next.keys[table.Key] != "" {
			continue
		}
		var text string
		// A key that the server cannot parse stays out of the map, and is reported with its table.
		if n.query(ctx, lookup, "SELECT formatQuerySingleLine("+syntax.QuoteString("SELECT identity("+table.Key+")")+")", into(&text)) == nil {
			next.keys[table.Key] = strings.TrimSuffix(strings.TrimPrefix(text, "SELECT identity("), ")")
		}
	}
	return next, nil
}
