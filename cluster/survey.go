package cluster

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"shardwise/rewrite/catalog"
)

// survey is a table's statistics, and the state of the table that its columns were measured in.
type survey struct {
	stats *catalog.Stats
	extent
	// took is how long the measuring, which ended at, took.
	at   time.Time
	took time.Duration
}

// extent sums up a table's parts over the nodes that stand for it.
type extent struct {
	rows     uint64
	version  uint64
	identity uint64
}

// source is a node to measure a table on.
type source struct {
	node *Node
	partSet
}

const (
	// drift is the relative change in rows that makes statistics, and so plans, out of date.
	drift = 0.2
	// Lesser changes, which may be mutations, are measured after maxAge.
	maxAge = time.Hour
)

func drifted(then, now float64) bool { return math.Abs(now-then) > drift*then }

// sources returns one replica of each shard for a sharded table, and one node for a plain one.
// It returns nil if their parts are not all known.
func (c *Cluster) sources(e *entry) ([]source, extent) {
	groups := [][]*Node{c.nodes}
	switch e.table.Kind {
	case catalog.Lone:
		groups[0] = c.shards[e.table.Shard].Replicas
	case catalog.Sharded:
		groups = nil
		for _, shard := range c.shards {
			groups = append(groups, shard.Replicas)
		}
	}
	var sources []source
	total := extent{identity: e.identity}
	for i, group := range groups {
		// The last replica is the least likely to be the home of sessions.
		for _, n := range slices.Backward(group) {
			if set, listed := n.knownParts(e.stored); listed && healthy(n) {
				sources = append(sources, source{n, set})
				total.rows, total.version = total.rows+set.rows, total.version+set.version
				break
			}
		}
		if len(sources) <= i {
			return nil, extent{}
		}
	}
	return sources, total
}

// countRows publishes the row counts, which the parts give for nothing.
func (c *Cluster) countRows() {
	c.learn(func(k *knowledge) (changed bool) {
		for _, e := range c.snapshot.Load().watched {
			sources, now := c.sources(e)
			known := k.surveys[e.table.Name]
			if sources == nil || known.stats != nil && !drifted(known.stats.Rows, float64(now.rows)) {
				continue
			}
			stats := &catalog.Stats{Rows: float64(now.rows)}
			if known.stats != nil {
				stats.Columns = known.stats.Columns
			}
			known.stats, changed = stats, true
			k.surveys[e.table.Name] = known
		}
		return changed
	})
}

// stale reports whether a table should be measured again.
func (s survey) stale(now extent, urgent bool) bool {
	age := time.Since(s.at)
	switch {
	case s.at.IsZero():
		return true
	case now == s.extent:
		return false
	case urgent:
		return true
	}
	return age > restFactor*s.took && (now.identity != s.identity || drifted(float64(s.rows), float64(now.rows)) || age > maxAge)
}

// survey checks the materialized views and measures the tables that need it, one at a time and
// small ones first. Unless it is urgent, it leaves those that were read too recently.
func (c *Cluster) survey(ctx context.Context, urgent bool) {
	if c.surveying.enter(ctx) != nil {
		return
	}
	defer c.surveying.leave()
	s := c.snapshot.Load()
	sizes := map[*entry]uint64{}
	for _, e := range s.watched {
		_, size := c.sources(e)
		sizes[e] = size.rows
	}
	for _, r := range s.rollups {
		c.audit(ctx, r, urgent)
	}
	for _, e := range slices.SortedStableFunc(slices.Values(s.watched), func(a, b *entry) int { return cmp.Compare(sizes[a], sizes[b]) }) {
		c.surveyTable(ctx, e, urgent)
	}
}

func (c *Cluster) surveyTable(ctx context.Context, e *entry, urgent bool) {
	c.mu.Lock()
	known := c.known.surveys[e.table.Name]
	c.mu.Unlock()
	sources, now := c.sources(e)
	if sources == nil || !known.stale(now, urgent) {
		return
	}
	start := time.Now()
	columns, err := measure(ctx, e, sources, now.rows, uint64(c.cfg.Catalog.SampleRows))
	if ctx.Err() != nil {
		return
	}
	result := survey{stats: &catalog.Stats{Rows: float64(now.rows), Columns: columns}, extent: now, at: time.Now(), took: time.Since(start)}
	if err != nil {
		c.log.Info("a table's statistics cannot be gathered", "table", e.table.Name.String(), "error", err)
		// Looking like another table's, the survey is made again after a rest.
		result.identity++
		result.took = max(result.took, c.cfg.Catalog.Interval)
		if known.stats != nil {
			result.stats = known.stats
		}
	}
	c.learn(func(k *knowledge) bool {
		k.surveys[e.table.Name] = result
		return true
	})
}
