package e2e

import (
	"net/url"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

// The Distributed engine refuses this join, or repeats its unmatched rows once a shard.
const unmatched = "SELECT u.id AS id, count(o.id) AS n FROM orders_all AS o RIGHT JOIN users_all AS u ON o.id = u.id * 7 GROUP BY id"

func TestStatementsThatHoldASelect(t *testing.T) {
	env := Start(t, Options{Cluster: testcluster.Options{Shards: 3}, Shop: true})
	if err := env.Cluster.Load(t.Context(), testcluster.Dataset{Database: "copy", Tables: []testcluster.Table{{
		Name: "t_all", Local: "t_local", Columns: "id UInt64, n UInt64, note String DEFAULT 'none'",
		Engine: "MergeTree ORDER BY id", ShardingKey: "id", Rows: "SELECT 0 AS id, 0, '' WHERE false",
	}}}); err != nil {
		t.Fatal(err)
	}
	// A table that is created through the proxy lives on the session's home node.
	session := url.Values{"session_id": {"writer"}, "distributed_foreground_insert": {"1"}}

	for _, c := range []struct{ name, write, table string }{
		{"insert into a sharded table", "INSERT INTO copy.t_all (id, n) " + unmatched, "copy.t_all"},
		{"insert with columns in another order", "INSERT INTO copy.t_all (note, id) SELECT name, id FROM users_all ORDER BY name, id LIMIT 7", "copy.t_all"},
		{"insert from the target itself", "INSERT INTO copy.t_all SELECT a.id + 5000, b.n, a.note FROM copy.t_all AS a JOIN copy.t_all AS b ON a.id = b.id + 1", "copy.t_all"},
		{"insert with a CTE and settings", "INSERT INTO copy.t_all (id, n) WITH newest AS (SELECT id FROM users_all ORDER BY id DESC LIMIT 300) " +
			"SELECT u.id, countIf(o.id IS NULL) FROM newest AS u LEFT JOIN orders_all AS o ON o.user_id = u.id GROUP BY u.id SETTINGS join_use_nulls = 1", "copy.t_all"},
		{"insert after its CTE", "WITH lost AS (" + unmatched + ") INSERT INTO copy.t_all (id, n) SELECT id + 20000, n FROM lost", "copy.t_all"},
		{"insert of no rows", "INSERT INTO copy.t_all (id) SELECT id FROM users_all WHERE id IN (SELECT id + 9999 FROM orders_all)", "copy.t_all"},
		{"create", "CREATE TABLE copy.made ENGINE = MergeTree ORDER BY id AS " + unmatched, "copy.made"},
		{"create if not exists", "CREATE TABLE IF NOT EXISTS copy.made ENGINE = MergeTree ORDER BY id AS " + unmatched, "copy.made"},
		{"insert into a plain table", "INSERT INTO copy.made " + unmatched, "copy.made"},
		{"create with columns", "CREATE TABLE copy.typed (id UInt32, n String) ENGINE = Memory AS " + unmatched, "copy.typed"},
		{"create with awkward types", "CREATE TABLE copy.awkward ENGINE = Memory AS SELECT u.country, u.tier, u.address, o.ship_country, o.created, o.amount * 2 " +
			"FROM users_all AS u JOIN orders_all AS o ON o.id = u.id", "copy.awkward"},
		{"create temporary", "CREATE TEMPORARY TABLE scratch AS " + unmatched, "scratch"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if route, err := env.Compare(t.Context(), c.write, session, answer.Unordered); err != nil || route != stage.Planned {
				t.Errorf("route %q: %v", route, err)
			}
			if _, err := env.Compare(t.Context(), "SELECT * FROM "+c.table, session, answer.Unordered); err != nil {
				t.Error(err)
			}
		})
	}

	t.Run("a failed select writes nothing", func(t *testing.T) {
		_, err := env.Query(t.Context(), "INSERT INTO copy.t_all (id, n) SELECT user_id, sum(throwIf(id = 4321)) FROM orders_all GROUP BY user_id", session)
		if err == nil || !strings.Contains(err.Error(), "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO") {
			t.Errorf("the error is %v", err)
		}
		if _, err := env.Compare(t.Context(), "SELECT * FROM copy.t_all", session, answer.Unordered); err != nil {
			t.Error(err)
		}
	})

	t.Run("describe", func(t *testing.T) {
		if _, err := env.Compare(t.Context(), "DESCRIBE ("+unmatched+")", nil, answer.OrderedIf(true)); err != nil {
			t.Error(err)
		}
	})
}
