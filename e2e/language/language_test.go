// Package language tests what queries mean through the proxy: names, operators, subqueries and dialects.
package language

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
)

func readCases(t *testing.T, path string) []shop.Case {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return shop.ReadCases(string(text))
}

func load(t *testing.T, env *e2e.Env, database string, tables ...testcluster.Table) {
	t.Helper()
	for i := range tables {
		tables[i].Local, tables[i].Engine = tables[i].Name+"_local", cmp.Or(tables[i].Engine, "MergeTree ORDER BY tuple()")
	}
	if err := env.Cluster.Load(t.Context(), testcluster.Dataset{Database: database, Tables: tables}); err != nil {
		t.Fatal(err)
	}
	if err := env.Proxy.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// compareAll wants one node's answer for each case, by a plan unless the case is listed as fenced.
func compareAll(t *testing.T, env *e2e.Env, cases []shop.Case, params url.Values, fenced ...string) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			want := stage.Planned
			if slices.Contains(fenced, c.Name) {
				want = stage.Fenced
			}
			if route, err := env.Compare(t.Context(), c.SQL, params, answer.OrderedIf(c.Ordered)); err != nil || route != want {
				t.Errorf("%s: %v\n%s", route, err, c.SQL)
			}
		})
	}
}

func TestLanguage(t *testing.T) {
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 3}, Shop: true})
	t.Run("clickhouse", func(t *testing.T) {
		compareAll(t, env, readCases(t, "testdata/clickhouse.sql"), url.Values{
			"param_label": {"card"}, "param_ids": {"[1,2,30]"}, "param_table": {"users_all"}, "param_column": {"age"}, "param_least": {"3"},
		})
	})
	t.Run("fenced", func(t *testing.T) {
		cases := readCases(t, "testdata/fenced.sql")
		compareAll(t, env, cases, nil, plan.Map(cases, func(c shop.Case) string { return c.Name })...)
	})
	t.Run("faults", func(t *testing.T) { testNodeFaults(t, env) })
	t.Run("floats", func(t *testing.T) { testFloatOrder(t, env) })
	t.Run("sample", func(t *testing.T) { testSample(t, env) })
	t.Run("subcolumns", func(t *testing.T) { testColumnNamedLikeTable(t, env) })
	t.Run("keyless", func(t *testing.T) { testKeylessJoins(t, env) })
	t.Run("old analyzer", func(t *testing.T) {
		const sql = "SELECT count() + (SELECT count() FROM users_all) FROM orders_all WHERE created > (SELECT toDateTime64(5, 3, 'UTC')) " +
			"SETTINGS enable_analyzer = 0 FORMAT TSV"
		if got, err := env.Query(t.Context(), sql, nil); err != nil || got.Body != "6000\n" {
			t.Errorf("got %q, %v", got.Body, err)
		}
	})
	t.Run("quotients", func(t *testing.T) { testQuotients(t, env) })
	t.Run("renamed", func(t *testing.T) { testNameFollowsRows(t, env) })
	t.Run("errors", func(t *testing.T) { testErrors(t, env) })
	t.Run("gaps", func(t *testing.T) { testParserGaps(t, env) })
	t.Run("ansi", func(t *testing.T) { testStandardSQL(t, env) })
}

func testSample(t *testing.T, env *e2e.Env) {
	load(t, env, "polls", testcluster.Table{
		Name: "votes", Columns: "id UInt64", Rows: "SELECT number AS id FROM numbers(30000)", ShardingKey: "id",
		Engine: "MergeTree ORDER BY cityHash64(id) SAMPLE BY cityHash64(id)",
	})
	compareAll(t, env, []shop.Case{
		{Name: "share", SQL: "SELECT count(), sum(id) FROM polls.votes SAMPLE 1 / 4 OFFSET 1 / 2"},
		{Name: "rows", SQL: "SELECT round(count(), -3) FROM polls.votes SAMPLE 3000"},
	}, nil)
}

func testColumnNamedLikeTable(t *testing.T, env *e2e.Env) {
	load(t, env, "logs", testcluster.Table{
		Name: "event", Columns: "id UInt64, kind String, event JSON, pair Tuple(id UInt64, other UInt8)", ShardingKey: "id",
		Rows: `SELECT number AS id, 'k' AS kind, concat('{"id":', toString(number + 10), '}')::JSON AS event, (number + 20, number) AS pair FROM numbers(6)`,
	})
	compareAll(t, env, []shop.Case{
		{Name: "path", SQL: "SELECT id, toString(event.id), event.event.id FROM event WHERE event.id > 12"},
		{Name: "aliased table", SQL: "SELECT event.id FROM event AS e"},
		{Name: "element", SQL: "SELECT pair.id, pair.kind FROM event AS pair WHERE pair.id > 22"},
		{Name: "subquery", SQL: "SELECT pair.id + 1 FROM (SELECT * FROM event) AS pair"},
		{Name: "join", SQL: "SELECT pair.id + e.id, pair.other FROM event AS e JOIN event AS pair ON e.id + 21 = pair.id"},
		{Name: "join of a subquery", SQL: "SELECT pair.id, pair.other FROM (SELECT * FROM event) AS e JOIN event AS pair ON e.id = 1 AND pair.kind = e.kind"},
		{Name: "join to a subquery", SQL: "SELECT pair.id, pair.other FROM event AS e JOIN (SELECT * FROM event) AS pair ON e.id = 1 AND pair.kind = e.kind"},
		{Name: "join to plain columns", SQL: "SELECT pair.id FROM event AS e JOIN (SELECT id, kind FROM event) AS pair ON e.id = 1 AND pair.kind = e.kind"},
		{Name: "no such part", SQL: "SELECT kind.id, kind.kind FROM event AS kind"},
	}, url.Values{"database": {"logs"}})
}

// One node refuses these joins, unless it finds that nothing needs their rows. So it judges by EXISTS.
func testKeylessJoins(t *testing.T, env *e2e.Env) {
	const products, refunds, on = "products_all AS p", "refunds_all AS r", " r.id + 100 < p.id"
	for strictness, test := range map[string]string{"SEMI": "EXISTS", "ANTI": "NOT EXISTS"} {
		want, err := env.Expected(t.Context(), "SELECT p.id FROM "+products+" WHERE "+test+" (SELECT 1 FROM "+refunds+" WHERE"+on+")", nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, join := range []string{products + " LEFT " + strictness + " JOIN " + refunds, refunds + " RIGHT " + strictness + " JOIN " + products} {
			got, err := env.Query(t.Context(), "SELECT p.id AS id FROM "+join+" ON"+on, nil)
			if err = cmp.Or(err, answer.Compare(got.Body, want, answer.OrderedIf(false))); err != nil {
				t.Errorf("%s: %v", join, err)
			}
		}
	}
}

// A decimal's quotient is cut, so it matters whether each row, each shard's sum or the whole sum is divided.
func testQuotients(t *testing.T, env *e2e.Env) {
	cases := []shop.Case{
		{Name: "direct", SQL: "SELECT sum(price / 7), avg(price / 7), sum(price / 7 * 3), avg(2 - price / 7), sum(price / 7 + 1), sum(7 / price) FROM items_all"},
		{Name: "grouped", SQL: "SELECT line, sum(price / 7), sumIf(price / 7, qty > 1) FROM items_all GROUP BY line WITH TOTALS"},
		{Name: "subquery", SQL: "SELECT sum(x), avg(x), sum(x * 3) FROM (SELECT price / 7 AS x FROM items_all)"},
		{Name: "join", SQL: "SELECT status, sum(x), sum(price / 7) FROM (SELECT *, price / 7 AS x FROM items_all) AS i JOIN orders_all AS o ON o.id = i.order_id GROUP BY status"},
		{Name: "null for empty", SQL: "SELECT sum(price / 7), avg(price / 7) FROM items_all SETTINGS aggregate_functions_null_for_empty = 1"},
	}
	for _, c := range cases {
		want, err := env.Expected(t.Context(), c.SQL, nil)
		if err != nil {
			t.Fatal(err)
		}
		for seed := range 6 {
			got, err := env.Query(t.Context(), c.SQL, url.Values{"shardwise_cost_seed": {fmt.Sprint(seed)}})
			if err = cmp.Or(err, answer.Compare(got.Body, want, answer.OrderedIf(false))); err != nil {
				t.Errorf("%s with the seed %d: %v", c.Name, seed, err)
			}
		}
	}
}

func testNameFollowsRows(t *testing.T, env *e2e.Env) {
	load(t, env, "mail", testcluster.Table{Name: "inbox", Columns: "id UInt64", Rows: "SELECT 1 AS id", ShardingKey: "id"})
	const sql = "SELECT EXISTS (SELECT 1 FROM mail.inbox WHERE id = 2) FORMAT CSVWithNames"
	for _, want := range []string{"\"0\"\n0\n", "\"1\"\n1\n"} {
		if got, err := env.Query(t.Context(), sql, nil); err != nil || got.Body != want {
			t.Errorf("got %q, %v; want %q", got.Body, err, want)
		}
		if err := env.Cluster.Members()[2].Exec(t.Context(), "INSERT INTO mail.inbox_local VALUES (2)"); err != nil {
			t.Fatal(err)
		}
	}
}

// testNodeFaults has the queries on which one node is wrong. If it stops being so, the manual must change.
func testNodeFaults(t *testing.T, env *e2e.Env) {
	for _, c := range readCases(t, "testdata/node-faults.sql") {
		sql, want, _ := strings.Cut(c.SQL, "\n-- want: ")
		params := url.Values{"default_format": {"Values"}}
		if got, err := env.Query(t.Context(), sql, params); err != nil || strings.TrimSpace(got.Body) != want {
			t.Errorf("%s: got %s, %v; want %s", c.Name, got.Body, err, want)
		}
		if theirs, err := env.Expected(t.Context(), sql, params); err != nil || strings.TrimSpace(theirs) == want {
			t.Errorf("%s: one node gives %s, %v", c.Name, theirs, err)
		}
	}
}

// The proxy merges the shards' sorted rows itself over the native protocol.
func testFloatOrder(t *testing.T, env *e2e.Env) {
	const values = "[nan, 0., -0., NULL, inf, -inf, 1.5, -1.5, 1e-310, -1e-310, -nan][id % 11 + 1]"
	for _, value := range []string{values, "toFloat32(ifNull(" + values + ", 2))"} {
		for _, direction := range []string{"", "DESC", "NULLS FIRST", "DESC NULLS FIRST"} {
			sql := "SELECT id FROM users_all ORDER BY " + value + " " + direction + ", id"
			if err := env.CompareNative(t.Context(), sql, nil, answer.OrderedIf(true)); err != nil {
				t.Errorf("%s: %v", sql, err)
			}
		}
	}
}

var refusal = regexp.MustCompile(`(Code: \d+\.) DB::Exception: (?:Received from \S+ DB::Exception: )?([^.]*)`)

// gist is an error's code and first sentence. Lists of suggestions come in no fixed order.
func gist(err error) string {
	if parts := refusal.FindStringSubmatch(fmt.Sprint(err)); parts != nil {
		return parts[1] + parts[2]
	}
	return ""
}

func testErrors(t *testing.T, env *e2e.Env) {
	for _, sql := range []string{
		"SELECT nope FROM orders_all",
		"SELECT o.nope FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id",
		"SELECT nope(id) FROM orders_all",
		"SELECT name + 1 FROM users_all",
		"SELECT id, count() FROM orders_all",
		"SELECT id FROM orders_all WHERE sum(id) > 1",
		"SELECT 1 AS a, 2 AS a FROM orders_all",
		"SELECT a + 1 AS b, b + 1 AS a FROM orders_all",
		"SELECT id FROM orders_all UNION ALL SELECT id, name FROM users_all",
		"SELECT id FROM orders_all UNION SELECT id FROM users_all",
		"SELECT id FROM orders_all ORDER BY 2",
		"SELECT 1 FROM orders_all JOIN nope USING (id)",
		"SELECT id FROM orders_all FINAL",
		"SELECT id FROM orders_all WHERE WHERE id > 1",
		"SELECT id FROM orders_all WHERE id = {missing:UInt8}",
		"SELECT (SELECT id FROM users_all) FROM orders_all",
	} {
		_, got := env.Query(t.Context(), sql, nil)
		_, want := env.Expected(t.Context(), sql, nil)
		if gist(want) == "" || gist(got) != gist(want) || strings.Contains(got.Error(), "_local") {
			t.Errorf("%s\n got %v\nwant %v", sql, got, want)
		}
	}
}

func testParserGaps(t *testing.T, env *e2e.Env) {
	tables := []testcluster.Table{{Name: "one", Columns: "dummy UInt8", Rows: "SELECT 0 AS dummy", ShardingKey: "dummy + 1"}}
	for _, size := range []string{"1", "2", "3", "4", "5"} {
		tables = append(tables, testcluster.Table{Name: "n" + size, Columns: "number UInt64", Rows: "SELECT * FROM numbers(" + size + ")", ShardingKey: "number"})
	}
	load(t, env, "gaps", tables...)
	compareAll(t, env, readCases(t, "../../rewrite/syntax/testdata/parser-gaps.sql"), url.Values{"database": {"gaps"}, "param_tbl": {"n3"}, "param_x": {"3"}},
		"reject/settings-default", "reject/cte-recursive", "reject/from-explain")
}

func testStandardSQL(t *testing.T, env *e2e.Env) {
	table := func(name, key, columns, rows string) testcluster.Table {
		return testcluster.Table{Name: name, ShardingKey: key, Columns: columns, Rows: "SELECT * FROM values('" + columns + "', " + rows + ")"}
	}
	load(t, env, "firm",
		table("staff", "id", "id Int32, team Nullable(Int32), pay Nullable(Decimal(8, 2)), name String",
			"(1, 10, 100, 'ann'), (2, 10, 250.5, 'bob'), (3, 20, NULL, 'cy'), (4, NULL, 80.25, 'di'), (5, 40, 100, 'ed'), (6, 10, 0, 'flo')"),
		table("teams", "id", "id Int32, head Nullable(Int32), name String", "(10, 1, 'red'), (20, NULL, 'green'), (30, 9, 'blue')"),
		table("grades", "", "low Int32, name String", "(0, 'c'), (100, 'b'), (200, 'a')"))
	params := url.Values{"database": {"firm"}, "shardwise_dialect": {"ansi"}, "default_format": {"TSV"}, "format_tsv_null_representation": {"NULL"}}
	for _, c := range readCases(t, "testdata/ansi.sql") {
		t.Run(c.Name, func(t *testing.T) {
			sql, rows, _ := strings.Cut(c.SQL, "\n-- want:")
			response, err := env.Query(t.Context(), sql, params)
			got := strings.Split(strings.ReplaceAll(strings.TrimSpace(response.Body), "\t", " "), "\n")
			want := strings.Split(strings.TrimSpace(rows), "; ")
			if !c.Ordered {
				slices.Sort(got)
				slices.Sort(want)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s\n got %q\nwant %q", sql, got, want)
			}
		})
	}
}
