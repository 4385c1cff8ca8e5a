package proxy

import (
	"maps"
	"slices"

	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/proxy/activity"
	"shardwise/proxy/routing"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// applyRules chooses the query's cluster, and does what else the first matching rule says.
func (q *query) applyRules() error {
	own, kind := q.state.clusterOf(q.client), q.statement.Kind
	q.backend = own
	rule, err := routing.Find(q.state.Rules, routing.Facts{User: q.client.name, Address: q.client.address, Kind: kind, Names: q.names})
	if rule != nil {
		q.rule = rule
	}
	// What changes a session stays with it.
	if q.rule.Cluster != "" && (q.session == nil || kind != syntax.KindSet && kind != syntax.KindUse && kind != syntax.KindSetRole) {
		q.backend = q.state.backends[q.rule.Cluster]
	}
	q.entry.Update(func(r *activity.Record) {
		r.Cluster, r.Database, r.Class, r.Rule = q.backend.Name(), q.identity().Database, routing.Class(kind), q.rule.Name
	})
	switch {
	case err != nil:
		return err
	case q.rule.Refuse != "":
		return exception.New(exception.AccessDenied, q.rule.Refuse)
	}
	if q.backend != own {
		q.account = nil
	}
	q.added = forwardable(q.rule.Settings)
	if q.session != nil && q.backend != own {
		if err := q.readSession(); err != nil {
			return err
		}
		settings, _ := q.given()
		q.away, q.added = true, forwardable(settings)
	}
	return q.mapTables()
}

// names returns the current database, and every table that the statement names.
func (q *query) names() (database string, tables []catalog.Name, err error) {
	if database, err = q.currentDatabase(); err != nil {
		return "", nil, err
	}
	_, parameters := q.given()
	return database, slices.Concat(q.statement.Subjects(database, parameters), q.statement.Tables(database, parameters)), nil
}

func (q *query) currentDatabase() (string, error) {
	if err := q.readSession(); err != nil {
		return "", err
	}
	if database := q.identity().Database; database != "" {
		return database, nil
	}
	if err := q.signInToNodes(); err != nil {
		return "", err
	}
	return q.account.Database, nil
}

// mapTables applies the rule's map_tables, and has DESCRIBE of a declared table describe its local one.
func (q *query) mapTables() error {
	mapped := q.rule.MapTables
	if declared := q.backend.cfg.ShardedTables; len(declared) > 0 && q.statement.DescribesTable() {
		mapped = map[config.TableName]config.TableName{}
		for _, table := range declared {
			mapped[table.Table] = table.Local
		}
		locals := maps.Clone(mapped)
		for from, to := range q.rule.MapTables {
			if local, ok := locals[to]; ok {
				to = local
			}
			mapped[from] = to
		}
	}
	// A mapping never turns DROP or ALTER on another table than the one that it names.
	if len(mapped) == 0 || q.statement.Kind == syntax.KindDDL {
		return nil
	}
	database, err := q.currentDatabase()
	if err != nil {
		return err
	}
	_, parameters := q.given()
	text, err := q.statement.Renamed(database, parameters, func(name catalog.Name) (catalog.Name, bool) {
		to, ok := mapped[config.TableName(name)]
		return catalog.Name(to), ok && (name.Database != database || !slices.Contains(q.temporaryTables(), name.Table))
	})
	if err == nil && text != q.statement.Text {
		q.statement, err = syntax.Scan(text)
	}
	return err
}
