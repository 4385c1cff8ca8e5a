package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shardwise/internal/config"
	"shardwise/rewrite/catalog"
)

// layout is what follows from the nodes' definitions alone, before any row is read.
type layout struct {
	schemas map[*Node]*schema
	weights []int
	entries map[catalog.Name]*entry
	// databases holds those with a sharded table or a local one.
	databases map[string]bool
	rollups   []*rollup
	advice    []Advice
}

// entry is one table of a layout.
type entry struct {
	table catalog.Table
	// stored is the MergeTree table, on every shard, that holds the rows, if there is one. A Lone table is on one shard.
	stored catalog.Name
	// identity changes when the stored table is replaced or redefined on any node.
	identity uint64
	// claim, if set, is what reading the rows can prove.
	claim claim
	// replicated is true for a plain table that all nodes replicate from one log.
	replicated bool
}

// holder is a node's definition of one table, or nil if it has none.
type holder struct {
	node   *Node
	schema *schema
	*definition
}

type arranger struct {
	*Cluster
	*layout
	// witnesses are the nodes whose schemas count.
	witnesses []holder
	// locals holds the tables that some sharded table reads.
	locals   map[catalog.Name]bool
	builtins map[string]catalog.Builtin
}

// arrange reconciles the nodes' schemas.
func (c *Cluster) arrange(known functions) *layout {
	a := arranger{
		Cluster: c, witnesses: c.witnesses(), locals: map[catalog.Name]bool{}, builtins: known.builtins,
		layout: &layout{schemas: map[*Node]*schema{}, entries: map[catalog.Name]*entry{}, databases: map[string]bool{}},
	}
	a.chooseWeights()
	names := map[catalog.Name]bool{}
	for _, w := range a.witnesses {
		a.schemas[w.node] = w.schema
		for name, d := range w.schema.tables {
			names[name] = names[name] || d.engine == distributed
		}
	}
	for name, isDistributed := range names {
		if isDistributed {
			a.addDistributed(name)
		}
	}
	if len(a.witnesses) == 0 {
		return a.layout
	}
	for _, declared := range c.cfg.ShardedTables {
		if _, exists := names[catalog.Name(declared.Table)]; exists {
			a.advise(catalog.Name(declared.Table), "it is declared under sharded_tables, but a table of that name exists and is used instead")
		} else {
			a.addDeclared(declared, known.keys[declared.Key])
		}
	}
	for name, isDistributed := range names {
		if !isDistributed {
			a.addPlain(name)
		}
	}
	for _, view := range c.cfg.MaterializedViews {
		a.addRollup(catalog.Name(view))
	}
	return a.layout
}

// witnesses lists the nodes that answer, and for a shard with none, the replicas as they were last seen.
func (c *Cluster) witnesses() []holder {
	var all []holder
	for _, shard := range c.shards {
		var up, down []holder
		for _, n := range shard.Replicas {
			if s := n.schema.Load(); s != nil && answers(n) {
				up = append(up, holder{node: n, schema: s})
			} else if s != nil {
				down = append(down, holder{node: n, schema: s})
			}
		}
		if len(up) == 0 {
			up = down
		}
		all = append(all, up...)
	}
	return all
}

// holders returns the witnesses that have a table, and the first that lacks it.
func (a *arranger) holders(name catalog.Name) (have []holder, lacks *Node) {
	for _, w := range a.witnesses {
		if w.definition = w.schema.tables[name]; w.definition != nil {
			have = append(have, w)
		} else if lacks == nil {
			lacks = w.node
		}
	}
	return have, lacks
}

// chooseWeights takes each weight from the configuration, or else from the cluster that most tables name.
func (a *arranger) chooseWeights() {
	a.weights = slices.Repeat([]int{1}, len(a.shards))
	if len(a.witnesses) > 0 {
		w := a.witnesses[0]
		votes := map[string]int{a.cfg.RemoteName: 1}
		for _, d := range w.schema.tables {
			if d.engine == distributed {
				votes[w.schema.distribution(d).cluster] += 2
			}
		}
		most := 0
		for _, name := range slices.Sorted(maps.Keys(votes)) {
			if mismatch, doubt := a.compareShape(w.node, w.schema, name); mismatch+doubt == "" && votes[name] > most {
				a.weights, most = w.schema.remotes[name].weights(), votes[name]
			}
		}
	}
	for i, shard := range a.cfg.Shards {
		if shard.Weight != nil {
			a.weights[i] = *shard.Weight
		}
	}
}

func (a *arranger) advise(table catalog.Name, format string, args ...any) {
	a.advice = append(a.advice, Advice{Table: table, Problem: fmt.Sprintf(format, args...)})
}

func (a *arranger) addDistributed(name catalog.Name) {
	have, _ := a.holders(name)
	first := have[slices.IndexFunc(have, func(h holder) bool { return h.engine == distributed })]
	spread := first.schema.distribution(first.definition)
	sharding := &catalog.Sharding{Local: spread.local, Key: spread.key}
	for _, h := range have {
		if h.engine != distributed || h.schema.distribution(h.definition) != spread || !sameColumns(h.columns, first.columns) {
			sharding.Opaque = fmt.Sprintf("%s and %s define it differently", first.node.Name, h.node.Name)
		}
	}
	for _, w := range a.witnesses {
		mismatch, doubt := a.compareShape(w.node, w.schema, spread.cluster)
		if w.schema.macros == nil && mismatch != "" {
			mismatch, doubt = "", "the service account cannot read system.macros on "+w.node.Name
		}
		sharding.Mismatch, sharding.Opaque = cmp.Or(sharding.Mismatch, mismatch), cmp.Or(sharding.Opaque, doubt)
	}
	e := a.addSharded(name, sharding, first.columns)
	if own := first.schema.remotes[spread.cluster].weights(); e.claim != (claim{}) && !slices.Equal(own, a.weights) {
		e.claim = claim{}
		a.advise(name, "its placement is not used: cluster %s has the weights %v, but the proxy has %v", spread.cluster, own, a.weights)
	}
}

func (a *arranger) addDeclared(declared config.ShardedTable, key string) {
	name, local := catalog.Name(declared.Table), catalog.Name(declared.Local)
	have, _ := a.holders(local)
	if len(have) == 0 {
		a.advise(name, "it is declared under sharded_tables, but no node has %s", local)
		return
	}
	if key == "" && declared.Key != "" {
		a.advise(name, "its declared key %s is not a valid expression", declared.Key)
	}
	a.addSharded(name, &catalog.Sharding{Local: local, Key: key, Declared: true}, have[0].columns)
}

func (a *arranger) addSharded(name catalog.Name, sharding *catalog.Sharding, columns []column) *entry {
	e := &entry{table: catalog.Table{Name: name, Kind: catalog.Sharded, Columns: publicColumns(columns), Sharding: sharding}}
	a.entries[name], a.databases[name.Database], a.databases[sharding.Local.Database] = e, true, true
	sharding.Trusted = config.AnyMatches(a.cfg.TrustedPlacement, name.String())
	have, lacks := a.holders(sharding.Local)
	if lacks != nil {
		sharding.Opaque = cmp.Or(sharding.Opaque, fmt.Sprintf("%s has no table %s", lacks.Name, sharding.Local))
	}
	for _, h := range have {
		if hidesTables(h.engine) {
			sharding.Opaque = cmp.Or(sharding.Opaque, fmt.Sprintf("%s has the engine %s", sharding.Local, h.engine))
		} else if !sameColumns(h.columns, columns) {
			sharding.Opaque = cmp.Or(sharding.Opaque, fmt.Sprintf("%s has other columns on %s", sharding.Local, h.node.Name))
		}
	}
	alike := e.describe(have)
	e.identity = a.identity(sharding.Local)
	switch {
	case sharding.Mismatch != "":
		a.advise(name, "%s", sharding.Mismatch)
		return e
	case sharding.Opaque != "":
		a.advise(name, "it cannot be planned: %s", sharding.Opaque)
	case alike && have[0].mergeTree():
		e.stored = sharding.Local
		e.claim = placementClaim(e, have[0].columns, a.weights, a.builtins)
	}
	a.locals[sharding.Local] = true
	return e
}

func (a *arranger) addPlain(name catalog.Name) {
	have, lacks := a.holders(name)
	first := have[0]
	e := &entry{table: catalog.Table{Name: name, Columns: publicColumns(first.columns)}}
	a.entries[name], e.identity = e, a.identity(name)
	alike := e.describe(have)
	var nodes []*Node
	for _, w := range a.witnesses {
		nodes = append(nodes, w.node)
	}
	switch {
	case first.engine == "View":
		e.table.Kind, e.table.Definition = catalog.View, &catalog.Definition{Query: first.query, Definer: first.definer()}
	case hidesTables(first.engine):
	case a.locals[name]:
		e.table.Kind = catalog.Diverged
	case !a.covers(nodes):
	case a.confinedToShard(name, first.node.Shard):
		e.table.Kind, e.table.Shard = catalog.Lone, first.node.Shard
		if alike && first.mergeTree() {
			e.stored = name
		}
	case lacks != nil:
	case slices.ContainsFunc(have, func(h holder) bool { return !sameColumns(h.columns, first.columns) }):
		e.table.Kind = catalog.Diverged
	case alike && first.mergeTree():
		e.stored = name
		e.claim = copyClaim(e, first.columns, a.builtins)
		path := first.schema.replicationPath(first.definition)
		e.replicated = path != "" && !slices.ContainsFunc(have, func(h holder) bool { return h.schema.replicationPath(h.definition) != path })
	}
}

// identity includes nodes that are down, so that it does not change as they come and go.
func (a *arranger) identity(name catalog.Name) (sum uint64) {
	for _, n := range a.nodes {
		if s := n.schema.Load(); s != nil && s.tables[name] != nil {
			sum += s.tables[name].fingerprint
		}
	}
	return sum
}

// confinedToShard reports whether all of a shard's replicas have a table, and no other node.
func (a *arranger) confinedToShard(name catalog.Name, shard int) bool {
	return !slices.ContainsFunc(a.witnesses, func(w holder) bool { return (w.schema.tables[name] != nil) != (w.node.Shard == shard) })
}

// describe fills in what the holders agree on, and reports whether they store rows alike.
func (e *entry) describe(have []holder) bool {
	if len(have) == 0 {
		return false
	}
	t, first := &e.table, have[0]
	t.Engine, t.SortingKey, t.PartitionKey = first.engine, first.sortingKey, first.partitionKey
	alike := true
	for _, h := range have {
		if h.sortingKey != first.sortingKey {
			t.SortingKey = ""
		}
		if h.partitionKey != first.partitionKey {
			t.PartitionKey = ""
		}
		alike = alike && strings.TrimPrefix(h.engine, "Replicated") == strings.TrimPrefix(first.engine, "Replicated")
	}
	return alike
}

// hidesTables reports whether an engine reads other tables, any of which may be Distributed.
func hidesTables(engine string) bool {
	return slices.Contains([]string{distributed, materializedView, "View", "Merge", "Buffer", "Alias", "Proxy", "Loop", ""}, engine)
}

// sameColumns reports whether a query reads the same from both lists. What only matters to an INSERT may differ.
func sameColumns(a, b []column) bool {
	read := func(c column) column {
		if c.Default == "DEFAULT" {
			c.Default = ""
		}
		if c.Default != "ALIAS" {
			c.expression = ""
		}
		return c
	}
	return slices.EqualFunc(a, b, func(x, y column) bool { return read(x) == read(y) })
}

func publicColumns(columns []column) []catalog.Column {
	result := make([]catalog.Column, len(columns))
	for i, c := range columns {
		result[i] = c.Column
	}
	return result
}

func storedColumn(c catalog.Column) bool { return c.Default != "ALIAS" && c.Default != "EPHEMERAL" }
