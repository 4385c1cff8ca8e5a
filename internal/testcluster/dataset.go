package testcluster

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

// Dataset is a database that is loaded twice: spread over the shards, and whole on the reference.
type Dataset struct {
	Database string
	Tables   []Table
	// OnShards runs on every node but the reference, once the tables are loaded.
	OnShards []string
	// After runs on every node, last.
	After []string
	// Compact merges each table into one part, so that no merge runs beside a measurement.
	Compact bool
}

// Table is one table of a Dataset. All its fields are SQL.
type Table struct {
	// Name is what queries use: a Distributed table on the shards, a plain one on the reference.
	Name string
	// Local holds a shard's rows. A table without a ShardingKey has no use for it.
	Local   string
	Columns string
	Engine  string
	// Rows is a SELECT that yields the same rows on every node.
	Rows string
	// ShardingKey is what the Distributed table declares. Without one, every node holds all rows.
	ShardingKey string
	// Placement is where the rows really go. It defaults to ShardingKey.
	Placement string
}

// Load replaces the dataset's database on every node.
func (c *Cluster) Load(ctx context.Context, data Dataset) error {
	return c.Each(func(node *Node) error {
		if err := node.Exec(ctx, "DROP DATABASE IF EXISTS "+data.Database+" SYNC", "CREATE DATABASE "+data.Database+" ENGINE = Atomic"); err != nil {
			return err
		}
		var statements []string
		for _, table := range data.Tables {
			statements = append(statements, c.loadStatements(node, data, table)...)
		}
		if node != c.Reference {
			statements = append(statements, data.OnShards...)
		}
		for _, sql := range append(statements, data.After...) {
			if _, err := node.Query(ctx, sql, url.Values{"database": {data.Database}}); err != nil {
				return fmt.Errorf("%.200s: %w", sql, err)
			}
		}
		return nil
	})
}

func (c *Cluster) loadStatements(node *Node, data Dataset, table Table) []string {
	sharded := node != c.Reference && table.ShardingKey != ""
	holder, mine := table.Name, "true"
	if sharded {
		holder, mine = table.Local, c.belongsTo(node.Shard-1, table)
	}
	statements := []string{fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s", holder, table.Columns, table.Engine)}
	if strings.Contains(table.Engine, "Replacing") { // keep the duplicates that FINAL must fold
		statements = append(statements, "SYSTEM STOP MERGES "+holder)
	}
	statements = append(statements, fmt.Sprintf("INSERT INTO %s SETTINGS optimize_on_insert = 0 SELECT * FROM (%s) WHERE %s", holder, table.Rows, mine))
	if data.Compact {
		statements = append(statements, "OPTIMIZE TABLE "+holder+" FINAL")
	}
	if sharded {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s AS %s ENGINE = Distributed(%s, %s, %[2]s, %[5]s)",
			table.Name, holder, Name, data.Database, table.ShardingKey))
	}
	return statements
}

// belongsTo is the Distributed engine's rule: each shard owns as many consecutive remainders as it weighs.
func (c *Cluster) belongsTo(shard int, table Table) string {
	placement := table.Placement
	if placement == "" {
		placement = table.ShardingKey
	}
	first, total := 0, 0
	for i, weight := range c.Weights {
		if i < shard {
			first += weight
		}
		total += weight
	}
	return fmt.Sprintf("(%s) %% %d BETWEEN %d AND %d", placement, total, first, first+c.Weights[shard]-1)
}
