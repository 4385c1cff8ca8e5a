package fence_test

import (
	"net/url"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/shop"
	"shardwise/internal/testcatalog"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/fence"
	"shardwise/rewrite/header"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

type fixture struct {
	testcatalog.Shop
	readonly bool
}

func (f fixture) build(t *testing.T, sql string) *stage.Plan {
	t.Helper()
	statement, err := syntax.Scan(sql)
	if err != nil {
		t.Fatal(err)
	}
	q := fence.Query{
		Query:      header.Query{Text: statement.Query, Settings: statement.Settings, Database: shop.Database, Catalog: f.Catalog, Server: f.Home},
		Setting:    func(name string) string { value, _ := statement.Setting(name); return value },
		Changeable: func(string) bool { return !f.readonly },
	}
	if q.Header, err = header.Of(t.Context(), q.Query); err != nil {
		t.Fatal(err)
	}
	plan, err := fence.Build(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// check runs the plan on the home node, with a Memory table for each input.
func (f fixture) check(t *testing.T, c shop.Case) {
	t.Helper()
	plan := f.build(t, c.SQL)
	last := plan.Stages[len(plan.Stages)-1]
	for _, input := range last.Inputs {
		if _, err := f.Home.Query(t.Context(), "CREATE OR REPLACE TABLE "+input.Table+" ENGINE = Memory AS "+plan.Stages[input.From].SQL, "Null"); err != nil {
			t.Fatal(err)
		}
	}
	want, err := f.Reference.Query(t.Context(), c.SQL, answer.Format)
	if err != nil {
		t.Fatal(err)
	}
	got, err := f.Home.Query(t.Context(), last.SQL, answer.Format)
	if err == nil {
		err = answer.Compare(got, want, answer.OrderedIf(c.Ordered))
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, last.SQL)
	}
}

var ownCases = shop.ReadCases(`
-- name: star-hides-named-alias-column
SELECT *, cents FROM orders_all WHERE id < 5
-- name: star-shows-alias-columns
SELECT * FROM users_all WHERE id < 5 SETTINGS asterisk_include_alias_columns = 1
-- name: table-name-beside-alias ordered
SELECT orders_all.id, users_all.id FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id ORDER BY 1 DESC LIMIT 20
-- name: prewhere-with-alias-and-subquery
SELECT id * 2 AS twice FROM orders_all PREWHERE twice IN (SELECT order_id FROM refunds_all) OR id = 1 WHERE id < 900 OR id > 4000
-- name: prewhere-before-full-join
SELECT count(), countIf(o.id = 0) FROM orders_all AS o FULL JOIN refunds_all AS r ON r.order_id = o.id PREWHERE o.id < 100
-- name: subcolumns
SELECT id, address.city, tags.size0, age.null FROM users_all WHERE id < 30
-- name: virtual-column
SELECT _partition_id, count() FROM orders_all GROUP BY 1
-- name: skipping-on-a-false-key
SELECT count() FROM payments_all WHERE user_id = 7 SETTINGS optimize_skip_unused_shards = 1
-- name: natural-join
SELECT count() FROM orders_all NATURAL JOIN (SELECT order_id AS id FROM refunds_all) AS r
`)

func TestBuild(t *testing.T) {
	f := fixture{Shop: testcatalog.NewShop(t)}
	for _, c := range append(shop.Cases(), ownCases...) {
		t.Run(c.Name, func(t *testing.T) { f.check(t, c) })
	}

	t.Run("readonly", func(t *testing.T) {
		f := f
		f.readonly, f.Home = true, &testcatalog.Server{URL: f.Home.URL, Params: url.Values{"database": {shop.Database}, "readonly": {"1"}}}
		for _, c := range shop.Cases() {
			if strings.HasPrefix(c.Name, "subquery/in-") {
				f.check(t, c)
			}
		}
	})

	t.Run("a declared table is gathered from every shard", func(t *testing.T) {
		f.Catalog.Tables[catalog.Name{Database: shop.Database, Table: "users_all"}].Sharding.Declared = true
		stages := f.build(t, "SELECT max(age) FROM users_all").Stages
		if len(stages) != 2 || len(stages[0].Shards) != 2 || stages[0].SQL != "SELECT `age` FROM `shop`.`users_local` AS `users_all`" {
			t.Fatalf("got %+v", stages[0])
		}
	})
}
