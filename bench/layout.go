package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/syntax"
)

// The layouts of TPC-DS. TPC-H has one.
const (
	byItem  = "item"
	byOrder = "order"
)

// spread says how a table is stored. One that is not listed is sorted by its first column,
// and is copied to every node, except in the layout byOrder, which shards it by that column.
type spread struct {
	sortKey string
	// sharding is a column. orderSharding replaces it in the layout byOrder.
	sharding, orderSharding string
}

var spreads = map[string]map[string]spread{
	"tpch": {
		"lineitem": {sortKey: "l_orderkey, l_linenumber", sharding: "l_orderkey"},
		"orders":   {sharding: "o_orderkey"},
		"customer": {sharding: "c_custkey"},
		"part":     {sharding: "p_partkey"},
		"partsupp": {sortKey: "ps_partkey, ps_suppkey", sharding: "ps_partkey"},
		"supplier": {sharding: "s_suppkey"},
	},
	"tpcds": {
		"store_sales":           {"ss_item_sk, ss_ticket_number", "ss_item_sk", "ss_ticket_number"},
		"store_returns":         {"sr_item_sk, sr_ticket_number", "sr_item_sk", "sr_ticket_number"},
		"catalog_sales":         {"cs_item_sk, cs_order_number", "cs_item_sk", "cs_order_number"},
		"catalog_returns":       {"cr_item_sk, cr_order_number", "cr_item_sk", "cr_order_number"},
		"web_sales":             {"ws_item_sk, ws_order_number", "ws_item_sk", "ws_order_number"},
		"web_returns":           {"wr_item_sk, wr_order_number", "wr_item_sk", "wr_order_number"},
		"inventory":             {sortKey: "inv_date_sk, inv_item_sk, inv_warehouse_sk", sharding: "inv_item_sk"},
		"item":                  {sharding: "i_item_sk"},
		"customer":              {sharding: "c_customer_sk"},
		"customer_address":      {sharding: "ca_address_sk"},
		"customer_demographics": {sharding: "cd_demo_sk"},
	},
}

// tpcDataset has a table for each Parquet file in dir.
func tpcDataset(ctx context.Context, node *testcluster.Node, suite, layout, dir string) (testcluster.Dataset, error) {
	data := testcluster.Dataset{Database: suite, Compact: true}
	files, err := filesEnding(dir, ".parquet")
	if err != nil {
		return data, err
	}
	for _, file := range files {
		name, source := strings.TrimSuffix(filepath.Base(file), ".parquet"), "file("+syntax.QuoteString(file)+")"
		columns, err := narrowestColumns(ctx, node, suite, source)
		if err != nil {
			return data, err
		}
		first, _, _ := strings.Cut(columns, " ")
		s := spreads[suite][name]
		if layout == byOrder {
			s.sharding = cmp.Or(s.orderSharding, s.sharding, first)
		}
		table := testcluster.Table{
			Name: name, Local: name + "_local", Columns: columns, Rows: "SELECT * FROM " + source,
			Engine: "MergeTree ORDER BY (" + cmp.Or(s.sortKey, first) + ")",
		}
		if s.sharding != "" {
			table.ShardingKey = "cityHash64(" + s.sharding + ")"
		}
		data.Tables = append(data.Tables, table)
	}
	return data, nil
}

// narrowestColumns declares a file's columns as a user would: Nullable only where there are NULLs.
func narrowestColumns(ctx context.Context, node *testcluster.Node, suite, source string) (string, error) {
	params := url.Values{"default_format": {answer.Format}}
	head, err := node.Query(ctx, "SELECT * FROM "+source+" LIMIT 0", params)
	if err != nil {
		return "", err
	}
	nulls, err := node.Query(ctx, "SELECT * APPLY isNull APPLY max FROM "+source, params)
	if err != nil {
		return "", err
	}
	table, hasNulls := answer.Parse(head), answer.Parse(nulls).Rows[0]
	columns := make([]string, len(table.Names))
	for i, kind := range table.Types {
		if inner, ok := strings.CutPrefix(kind, "Nullable("); ok && hasNulls[i] == "0" {
			kind = strings.TrimSuffix(inner, ")")
		}
		if suite == "tpch" { // TPC-DS has dates from 1900 on
			kind = strings.Replace(kind, "Date32", "Date", 1)
		}
		columns[i] = fmt.Sprintf("%s %s", table.Names[i], kind)
	}
	return strings.Join(columns, ", "), nil
}
