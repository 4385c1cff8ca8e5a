package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"shardwise/rewrite/catalog"
)

// knowledge is all that has been learnt from the nodes, other than their schemas and parts.
type knowledge struct {
	functions functions
	// asked holds plain tables that queries need proved, outside the databases that are watched anyway.
	asked    map[catalog.Name]bool
	verdicts map[claim]verdict
	surveys  map[catalog.Name]survey
	audits   map[catalog.Name]audit
}

func newKnowledge() knowledge {
	return knowledge{
		asked: map[catalog.Name]bool{}, verdicts: map[claim]verdict{},
		surveys: map[catalog.Name]survey{}, audits: map[catalog.Name]audit{},
	}
}

// snapshot is a catalog with what it was made from.
type snapshot struct {
	*layout
	catalog  *catalog.Catalog
	verdicts map[claim]verdict
	audits   map[catalog.Name]audit
	// watched lists the entries whose parts are followed, in the order of their names.
	watched []*entry
}

// versions is shared, so that plans made before a reload are never taken for a new cluster's.
var versions atomic.Uint64

// learn changes what is known, and publishes the result. The change returns false if it made none.
func (c *Cluster) learn(change func(*knowledge) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(&c.known) {
		c.publish(c.snapshot.Load().layout)
	}
}

// rearrange publishes the nodes' latest schemas.
func (c *Cluster) rearrange() {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, next := c.snapshot.Load().layout, c.arrange(c.known.functions)
	for _, advice := range next.advice {
		if !slices.Contains(old.advice, advice) {
			c.log.Warn("a table needs attention", "table", advice.Table.String(), "problem", advice.Problem)
		}
	}
	claims := map[claim]bool{}
	for _, e := range next.entries {
		claims[e.claim] = true
	}
	maps.DeleteFunc(c.known.verdicts, func(key claim, _ verdict) bool { return !claims[key] })
	maps.DeleteFunc(c.known.surveys, func(name catalog.Name, _ survey) bool { return next.entries[name] == nil })
	maps.DeleteFunc(c.known.asked, func(name catalog.Name, _ bool) bool { return next.entries[name] == nil })
	for _, n := range c.nodes {
		n.forgetAllBut(next)
	}
	c.publish(next)
}

// publish makes a snapshot. Its catalog is the old one unless something in it differs.
func (c *Cluster) publish(l *layout) {
	old, known := c.snapshot.Load().catalog, &c.known
	next := &snapshot{layout: l, catalog: old, verdicts: maps.Clone(known.verdicts), audits: maps.Clone(known.audits)}
	cat := &catalog.Catalog{
		Version: old.Version, Weights: l.weights, Tables: make(map[catalog.Name]*catalog.Table, len(l.entries)),
		Functions: known.functions.defined, Builtins: known.functions.builtins, Threads: threadsPerShard(c.nodes),
	}
	for name, e := range l.entries {
		cat.Tables[name] = known.complete(e, l.rollups)
		if e.stored != (catalog.Name{}) && (l.databases[name.Database] || known.asked[name]) {
			next.watched = append(next.watched, e)
		}
	}
	slices.SortFunc(next.watched, func(a, b *entry) int { return compareNames(a.table.Name, b.table.Name) })
	if cat.Builtins != nil && !reflect.DeepEqual(cat, old) {
		cat.Version, next.catalog = versions.Add(1), cat
	}
	c.snapshot.Store(next)
}

// complete adds to an entry what was learnt from its rows.
func (k *knowledge) complete(e *entry, rollups []*rollup) *catalog.Table {
	table := e.table
	switch outcome := k.verdicts[e.claim].outcome; {
	case table.Kind == catalog.Sharded:
		table.Sharding = new(*table.Sharding)
		table.Sharding.Proved = outcome == holds
	case outcome == holds:
		table.Kind = catalog.Copied
	case outcome == refuted && !e.replicated:
		table.Kind = catalog.Diverged
	}
	table.Stats = k.surveys[table.Name].stats
	for _, r := range rollups {
		if table.Kind == catalog.Sharded && table.Sharding.Local == r.source {
			table.Summaries = append(table.Summaries, r.summary(k.audits[r.view]))
		}
	}
	return &table
}

func compareNames(a, b catalog.Name) int {
	return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
}
