package fuzz

import (
	"fmt"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"shardwise/internal/testcluster"
)

// Database holds a World's tables.
const Database = "fuzz"

// class is a set of types that compare with each other.
type class int

const (
	integer class = iota
	text
	decimal
	float
	date
	array
)

// World is a few small tables, each spread over the shards in its own way.
type World struct {
	Tables []Table
}

// Table is a table and its rows, each the SQL of a tuple.
type Table struct {
	testcluster.Table
	Values []string
	// structure lists the stored columns.
	structure string
}

// tableColumns are in every table, under types that differ.
var tableColumns = []column{
	{"id", integer}, {"k", integer}, {"j", integer}, {"s", text}, {"m", decimal}, {"f", float}, {"d", date}, {"a", array}, {"x", integer},
}

// The view that every World has.
const viewName, viewQuery = "v", "SELECT k, s, count() AS j, sum(m) AS m FROM t1 GROUP BY k, s"

var viewColumns = []column{{"k", integer}, {"s", text}, {"j", integer}, {"m", decimal}}

var (
	keyTypes     = []string{"UInt32", "UInt32", "UInt8", "Int32", "Int64", "UInt16"}
	shardingKeys = []string{"k", "cityHash64(k)", "intHash64(k)", "id", "cityHash64(k, id)"}
)

// Worlds generates the worlds for a cluster whose weights add up to totalWeight.
func Worlds(totalWeight int) *rapid.Generator[World] {
	return rapid.Custom(func(t *rapid.T) World {
		d := dice{t}
		// Most tables share a key and its type, so that many joins can run in place.
		keyType, shardingKey := pick(d, keyTypes...), pick(d, shardingKeys[:3]...)
		var world World
		for i := range 6 {
			table := newTable(d, "t"+strconv.Itoa(i+1), keyType)
			if table.ShardingKey = shardingKey; d.chance(25) {
				table.ShardingKey = pick(d, shardingKeys...)
			}
			switch placement := d.below(7); {
			case i < 2:
			case i == 5:
				table.ShardingKey = ""
			case placement == 0:
				table.Placement = "cityHash64(id, 7)"
			case placement == 1:
				table.Placement = fmt.Sprintf("(%s) %% %d + (id = 3)", table.ShardingKey, totalWeight)
			case placement == 2:
				table.ShardingKey, table.Placement = "rand()", "cityHash64(id, 8)"
			case placement == 3:
				table.Placement = fmt.Sprintf("id %% %d + %d", totalWeight-1, d.below(2))
			}
			world.Tables = append(world.Tables, table)
		}
		return world
	})
}

func newTable(d dice, name, keyType string) Table {
	if d.chance(20) {
		keyType = pick(d, keyTypes...)
	}
	types := []string{
		"UInt32", keyType,
		pick(d, "Int16", "Nullable(Int32)", "Nullable(Int8)", "Int64"),
		pick(d, "String", "Nullable(String)", "LowCardinality(String)", "LowCardinality(Nullable(String))"),
		pick(d, "Decimal(9, 2)", "Decimal(18, 2)", "Nullable(Decimal(12, 3))"),
		pick(d, "Float64", "Nullable(Float64)", "Float32"),
		pick(d, "Date", "Date", "Nullable(Date)", "DateTime('UTC')"),
		"Array(UInt8)",
	}
	columns := make([]string, len(types))
	for i, typeName := range types {
		columns[i] = tableColumns[i].name + " " + typeName
	}
	table := Table{structure: strings.Join(columns, ", ")}
	table.Name, table.Local = name, name+"_local"
	table.Columns = table.structure + ", x Int64 " + pick(d, "ALIAS", "MATERIALIZED") + " k + 1"
	table.Engine = "MergeTree ORDER BY " + pick(d, "id", "(k, id)", "tuple()")
	// Indexes, and a node's cache of the granules that a condition rules out, need more than one granule.
	table.Engine += pick(d, "", " SETTINGS index_granularity = 2")
	for id := range pick(d, pick(d, 0, 1, 3), 9, 9, 14, 14, 14, 20, 20, 20, 30, 30, 40) {
		cells := []string{strconv.Itoa(id), strconv.Itoa(d.below(8)), strconv.Itoa(d.below(8) - 2)}
		for _, c := range tableColumns[len(cells):len(types)] {
			cells = append(cells, cell(d, c.class))
		}
		for i, typeName := range types {
			if strings.Contains(typeName, "Nullable") && d.chance(20) {
				cells[i] = "NULL"
			}
		}
		table.Values = append(table.Values, "("+strings.Join(cells, ", ")+")")
	}
	return table
}

// cell draws from few values, defaults among them, so that rows match each other and padding.
func cell(d dice, c class) string {
	switch c {
	case text:
		return pick(d, "''", "'a'", "'b'", "'ab'", "'é'", `'o\'k'`)
	case decimal, float:
		return pick(d, "0", "0.25", "1", "1.5", "-2.75", "3", "10.5")
	case date:
		return pick(d, "'1970-01-01'", "'2024-02-28'", "'2024-02-29'", "'2024-03-01'", "'2025-01-05'")
	case array:
		return pick(d, "[]", "[0]", "[1, 2]", "[3, 3, 5]")
	default:
		return strconv.Itoa(d.below(7))
	}
}

// Dataset returns what loads the world.
func (w World) Dataset() testcluster.Dataset {
	data := testcluster.Dataset{Database: Database, After: []string{"CREATE VIEW " + viewName + " AS " + viewQuery}}
	for _, table := range w.Tables {
		structure := "$$" + table.structure + "$$"
		table.Rows = "SELECT * FROM null(" + structure + ")"
		if len(table.Values) > 0 {
			table.Rows = "SELECT * FROM format(Values, " + structure + ", $$" + strings.Join(table.Values, ", ") + "$$)"
		}
		data.Tables = append(data.Tables, table.Table)
	}
	return data
}

func (t Table) String() string {
	spread := "copied to every node"
	if t.ShardingKey != "" {
		spread = "sharded by " + t.ShardingKey
	}
	if t.Placement != "" {
		spread += ", placed by " + t.Placement
	}
	return fmt.Sprintf("%s (%s) %s, %s: %s", t.Name, t.Columns, t.Engine, spread, strings.Join(t.Values, ", "))
}
