// Package shop is a small, awkward data set, and queries over it that distributed engines get wrong.
package shop

import (
	"context"
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"

	"shardwise/internal/testcluster"
)

// Database holds the shop's tables. A sharded table x is x_all over x_local; `countries` is on every node.
const Database = "shop"

var (
	//go:embed shop.json
	tablesJSON []byte
	//go:embed shop.sql
	casesSQL string
)

// Load puts the shop on every shard and replica, and whole on the reference.
func Load(ctx context.Context, cluster *testcluster.Cluster) error {
	var spec struct {
		Tables []struct {
			Name, Columns, Engine, Rows, Placement string
			ShardingKey                            string `json:"sharding_key"`
		}
		After []string
	}
	if err := json.Unmarshal(tablesJSON, &spec); err != nil {
		return err
	}
	data := testcluster.Dataset{Database: Database, After: spec.After}
	for _, t := range spec.Tables {
		table := testcluster.Table{Name: t.Name, Columns: t.Columns, Engine: t.Engine, Rows: t.Rows, ShardingKey: t.ShardingKey, Placement: t.Placement}
		if t.ShardingKey != "" {
			table.Name, table.Local = t.Name+"_all", t.Name+"_local"
		}
		data.Tables = append(data.Tables, table)
	}
	return cluster.Load(ctx, data)
}

// Case is one named query.
type Case struct {
	Name string
	SQL  string
	// Ordered says that the query fixes the order of all its rows.
	Ordered bool
}

// Cases returns the shop's queries.
func Cases() []Case { return ReadCases(casesSQL) }

var caseHeading = regexp.MustCompile(`(?m)^-- name: (\S+)( ordered)?.*\n`)

// ReadCases splits a file in which each query follows a line `-- name: NAME [ordered]`.
func ReadCases(text string) []Case {
	bodies := caseHeading.Split(text, -1)[1:]
	var cases []Case
	for i, heading := range caseHeading.FindAllStringSubmatch(text, -1) {
		sql := strings.TrimSuffix(strings.TrimSpace(bodies[i]), ";")
		cases = append(cases, Case{Name: heading[1], SQL: sql, Ordered: heading[2] != ""})
	}
	return cases
}
