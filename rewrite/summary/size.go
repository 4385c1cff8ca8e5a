package summary

import (
	"math"
	"slices"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

const (
	// filteredShare is the part of a table that a view's condition is taken to keep.
	filteredShare = 0.3
	// fewRows are read in about the time that a query takes to start.
	fewRows = 100_000
)

// stats estimates the view's rows from its table's: each shard has at most one for each combination of keys.
func (v *view) stats(env *plan.Env) *catalog.Stats {
	if v.table.Stats == nil {
		return nil
	}
	stats := &catalog.Stats{Rows: v.table.Stats.Rows * math.Pow(filteredShare, float64(len(v.conds))), Columns: map[string]*catalog.ColumnStats{}}
	groups := float64(len(env.Catalog.Weights))
	for _, key := range v.keys {
		stats.Columns[key.name] = v.statsOf(env, key.value)
		groups *= stats.Columns[key.name].Distinct
	}
	if v.grouped {
		stats.Rows = min(stats.Rows, groups)
	}
	return stats
}

func (v *view) statsOf(env *plan.Env, value plan.Expr) *catalog.ColumnStats {
	guess := &catalog.ColumnStats{Width: 8, Distinct: math.Sqrt(v.table.Stats.Rows)}
	read := plan.Reads(value).List()
	if len(read) != 1 || v.table.Stats.Columns[v.names[read[0]]] == nil {
		return guess
	}
	source := v.table.Stats.Columns[v.names[read[0]]]
	if value == plan.Expr(read[0]) {
		return source
	}
	guess.Distinct = min(guess.Distinct, source.Distinct)
	if b, ok := bucketOf(value); ok && len(source.Bounds) > 1 {
		span := source.Bounds[len(source.Bounds)-1] - source.Bounds[0]
		if env.Type(read[0]).Base() == "Date" {
			span *= float64(day)
		}
		guess.Distinct = 1 + span/float64(min(b.grain, 30*day))
	}
	return guess
}

// size ranks the views that can answer one query.
func (m *match) size() float64 {
	if stats := m.stats(m.Env); stats != nil {
		return stats.Rows + float64(len(m.keys))
	}
	return float64(len(m.keys))
}

// tableIsQuicker reports whether the table's primary key finds a value that would cost a scan of a big view.
func (m *match) tableIsQuicker() bool {
	at := slices.Index(m.query.scan.Names, m.table.LeadingKey())
	if at < 0 || m.table.Stats == nil || m.table.Stats.Columns[m.table.LeadingKey()] == nil {
		return false
	}
	col := plan.Expr(m.query.scan.Cols[at])
	sought := slices.ContainsFunc(m.query.conds, func(cond plan.Expr) bool {
		call, ok := plan.IsCall(cond, "equals", "in")
		return ok && plan.Has(call.Args, col)
	})
	indexed := slices.ContainsFunc(m.keys, func(key stored) bool { return key.value == col && key.name == m.target.LeadingKey() })
	return sought && !indexed && m.size() > max(fewRows, m.table.Stats.Rows/m.table.Stats.Columns[m.table.LeadingKey()].Distinct)
}
