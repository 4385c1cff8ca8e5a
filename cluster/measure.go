package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

const (
	// columnsAtOnce keeps queries on wide tables small.
	columnsAtOnce = 50
	// valuesAtOnce bounds the sampled values that are held in memory together.
	valuesAtOnce = 80_000
	// A big table's sample is drawn from about sampleRuns runs of runRows rows, so that the rest is not read.
	sampleRuns, runRows = 64, 8192
	// longestValue is the length at which sampled values are cut.
	longestValue = 100
	// Sketches of distinct values read at most this many times the sample's rows: whole
	// numbers and dates, which are cheap and are the usual join keys, and other values but fractions.
	keySketchFactor, valueSketchFactor = 2500, 50

	sketchFunction = "uniqCombined64%s(14)"
)

// measure reads a table's statistics: most from a sample, and distinct counts from sketches of whole columns.
func measure(ctx context.Context, e *entry, sources []source, rows, sampleRows uint64) (map[string]*catalog.ColumnStats, error) {
	stats := map[string]*catalog.ColumnStats{}
	if rows == 0 {
		return stats, nil
	}
	stored := slices.DeleteFunc(slices.Clone(e.table.Columns), func(c catalog.Column) bool { return !storedColumn(c) })
	var keys []catalog.Column
	for columns := range slices.Chunk(stored, min(max(1, int(valuesAtOnce/min(rows, sampleRows))), columnsAtOnce)) {
		samples, err := drawSamples(ctx, e.stored, columns, sources, rows, sampleRows)
		if err != nil {
			return nil, err
		}
		for i, c := range columns {
			kind := kindOf(c.Type)
			stats[c.Name] = samples[i].summarize(kind, float64(rows))
			cheap := kind.class == integer || kind.class == date || kind.class != fraction && rows <= valueSketchFactor*sampleRows
			if rows > sampleRows && kind.class != composite && cheap {
				keys = append(keys, c)
			}
		}
	}
	for columns := range slices.Chunk(keys, columnsAtOnce) {
		if err := sketch(ctx, e.stored, columns, sources, keySketchFactor*sampleRows/uint64(len(sources)), stats); err != nil {
			return nil, err
		}
	}
	return stats, nil
}

func drawSamples(ctx context.Context, table catalog.Name, columns []catalog.Column, sources []source, rows, sampleRows uint64) ([]sample, error) {
	items := []string{"count()"}
	for _, c := range columns {
		name := syntax.QuoteIdent(c.Name)
		items = append(items, "sum(byteSize("+name+"))")
		switch kindOf(c.Type).class {
		case composite:
		case instant:
			items = append(items, "groupArray(toString("+name+")), groupArray(toFloat64("+name+"))")
		case label:
			items = append(items, fmt.Sprintf("groupArray(substring(toString(%s), 1, %d))", name, longestValue))
		default:
			items = append(items, "groupArray(toString("+name+"))")
		}
	}
	sql := "SELECT " + strings.Join(items, ", ") + " FROM " + syntax.QuoteName(table)

	drawn, faults := make([][]sample, len(sources)), make([]error, len(sources))
	each(sources, func(s int, from source) {
		drawn[s] = make([]sample, len(columns))
		var count uint64
		targets := []any{&count}
		for i, c := range columns {
			own := &drawn[s][i]
			targets = append(targets, &own.bytes)
			if class := kindOf(c.Type).class; class == instant {
				targets = append(targets, &own.values, &own.instants)
			} else if class != composite {
				targets = append(targets, &own.values)
			}
		}
		faults[s] = from.node.query(ctx, scan, sql+sampleFilter(rows, sampleRows, float64(s)/float64(len(sources))), into(targets...))
		for i := range columns {
			drawn[s][i].rows = count
		}
	})
	for _, more := range drawn[1:] {
		for i := range columns {
			drawn[0][i].add(more[i])
		}
	}
	return drawn[0], cmp.Or(faults...)
}

// sampleFilter picks about sampleRows rows, the same ones each time. Shards are sorted alike, so
// each takes its runs at another phase, between 0 and 1.
func sampleFilter(rows, sampleRows uint64, phase float64) string {
	if rows <= sampleRows {
		return ""
	}
	runStep := max(1, rows/max(sampleRuns*runRows, sampleRows))
	rowStep := (rows/runStep + sampleRows - 1) / sampleRows
	// A filter on the offset alone, in a PREWHERE of its own, lets the server skip the other runs unread.
	return fmt.Sprintf(" PREWHERE (intDiv(_part_offset, %d) + cityHash64(_part) %% 65536 + %d) %% %d = 0 WHERE intHash64(_part_offset + cityHash64(_part)) %% %d = 0",
		runRows, uint64(phase*float64(runStep)), runStep, rowStep)
}

// sketch replaces the sample's distinct counts and extremes with those of whole columns, up to limit rows a shard.
func sketch(ctx context.Context, table catalog.Name, columns []catalog.Column, sources []source, limit uint64, stats map[string]*catalog.ColumnStats) error {
	var names, states, least, greatest []string
	for _, c := range columns {
		name, kind := syntax.QuoteIdent(c.Name), kindOf(c.Type)
		state := fmt.Sprintf(sketchFunction+"(cityHash64(%s))", "State", name)
		if kind.nullable {
			state = fmt.Sprintf(sketchFunction+"(cityHash64(assumeNotNull(%[2]s)), isNotNull(%[2]s))", "StateIf", name)
		}
		low, high := "nan", "nan"
		if kind.class != label {
			low, high = "ifNull(toFloat64(minOrNull("+name+")), nan)", "ifNull(toFloat64(maxOrNull("+name+")), nan)"
		}
		names, states = append(names, name), append(states, "CAST("+state+" AS String)")
		least, greatest = append(least, low), append(greatest, high)
	}
	sql := fmt.Sprintf("SELECT [%s], [%s], [%s] FROM (SELECT %s FROM %s LIMIT %d)", strings.Join(states, ", "),
		strings.Join(least, ", "), strings.Join(greatest, ", "), strings.Join(names, ", "), syntax.QuoteName(table), limit)

	type answer struct {
		states          []string
		least, greatest []float64
	}
	answers, faults := make([]answer, len(sources)), make([]error, len(sources))
	each(sources, func(s int, from source) {
		faults[s] = from.node.query(ctx, scan, sql, into(&answers[s].states, &answers[s].least, &answers[s].greatest))
	})
	if err := cmp.Or(faults...); err != nil {
		return err
	}
	sketches, err := ext.NewTable("sketches", ext.Column("position", "UInt32"), ext.Column("state", "String"))
	if err != nil {
		return err
	}
	var read, all float64
	for s, a := range answers {
		read, all = read+float64(min(limit, sources[s].rows)), all+float64(sources[s].rows)
		for i, state := range a.states {
			if err := sketches.Append(uint32(i), state); err != nil {
				return err
			}
			widen(stats[columns[i].Name].Bounds, a.least[i], a.greatest[i])
		}
	}
	var position uint32
	var distinct uint64
	return sources[0].node.query(ctx, scan,
		fmt.Sprintf("SELECT position, "+sketchFunction+"(CAST(state AS AggregateFunction("+sketchFunction+", UInt64))) FROM sketches GROUP BY position", "Merge", ""),
		eachRow(func() { extrapolate(stats[columns[position].Name], float64(distinct), read, all) }, &position, &distinct), sketches)
}
