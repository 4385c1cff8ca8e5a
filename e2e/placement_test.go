package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

// placed starts shards of unequal weights, and fills tables through the Distributed engine itself.
func placed(t *testing.T, keys map[string][2]string) *Env {
	t.Helper()
	env := Start(t, Options{Cluster: testcluster.Options{Weights: []int{1, 3, 2}}})
	for name, key := range keys {
		columns := fmt.Sprintf("(k %s, other Int64, v UInt32) ORDER BY tuple()", key[0])
		rows := fmt.Sprintf("INSERT INTO %s SETTINGS distributed_foreground_insert = 1 SELECT toInt64(number %% 20000) - 100, toInt64(number * 7 %% 300) - 100, number FROM numbers(60000)", name)
		err := env.Cluster.Reference.Exec(t.Context(), "CREATE TABLE "+name+columns, rows)
		for _, node := range env.Cluster.Members() {
			if err == nil {
				err = node.Exec(t.Context(), "CREATE TABLE "+name+"_local"+columns,
					fmt.Sprintf("CREATE TABLE %s AS %[1]s_local ENGINE = Distributed(%s, default, %[1]s_local, %[3]s)", name, testcluster.Name, key[1]))
			}
		}
		if err == nil {
			err = env.Cluster.Members()[0].Exec(t.Context(), rows)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := env.Proxy.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	return env
}

func agree(t *testing.T, env *Env, sql string, params url.Values) {
	t.Helper()
	if route, err := env.Compare(t.Context(), sql, params, answer.Unordered); err != nil || route != stage.Planned {
		t.Errorf("%s %v\nwas %s: %v", sql, params, route, err)
	}
}

func explained(t *testing.T, env *Env, sql string, params url.Values) string {
	t.Helper()
	response, err := env.Query(t.Context(), "EXPLAIN SHARDS "+sql, params)
	if err != nil {
		t.Fatal(err)
	}
	return response.Body
}

func TestPlacement(t *testing.T) {
	keys := map[string][2]string{
		"narrow": {"Int32", "k"}, "twin": {"Int32", "k"}, "wide": {"Int64", "k"},
		"hashed": {"Int32", "cityHash64(k)"}, "hashed_wide": {"Int64", "cityHash64(k)"},
	}
	env := placed(t, keys)
	join := func(a, b, on string) string {
		return fmt.Sprintf("SELECT count(), sum(a.v), sum(b.v) FROM %s AS a FULL JOIN %s AS b ON a.k = b.%s", a, b, on)
	}
	t.Run("KeysOfOtherTypesAreMovedToMeet", func(t *testing.T) {
		for a := range keys {
			for b := range keys {
				agree(t, env, join(a, b, "k"), nil)
			}
			agree(t, env, join(a, "twin", "other"), nil)
		}
	})
	t.Run("ShardsAreSkipped", func(t *testing.T) {
		skipping := url.Values{"optimize_skip_unused_shards": {"1"}}
		for name := range keys {
			for _, filter := range []string{"= -7", "= -8", "= 5000", "= 99999999999", "IN (-100, -1, 0, 1, 2, 19899)"} {
				agree(t, env, "SELECT k, count(), sum(v) FROM "+name+" WHERE k "+filter+" GROUP BY k", skipping)
			}
		}
	})
	t.Run("MisplacedRowJustBeforeTheQuery", func(t *testing.T) {
		sql := join("narrow", "twin", "k")
		if plan := explained(t, env, sql, nil); strings.Contains(plan, "shuffle") {
			t.Fatalf("tables that are placed alike are moved:\n%s", plan)
		}
		agree(t, env, sql, nil)
		err := env.Cluster.Members()[2].Exec(t.Context(), "INSERT INTO twin_local VALUES (6, 0, 1000000)")
		if err == nil {
			err = env.Cluster.Reference.Exec(t.Context(), "INSERT INTO twin VALUES (6, 0, 1000000)")
		}
		if err != nil {
			t.Fatal(err)
		}
		agree(t, env, sql, nil)
	})
	// The filters are one and the same, but are taken to be independent, and the strings to be short.
	t.Run("OversizedBroadcastBecomesAShuffle", func(t *testing.T) {
		sql := `SELECT count(), sum(length(b.text) + ascii(substring(b.text, a.v % 9 + 1))) FROM wide AS a LEFT JOIN
			(SELECT v, repeat(toString(v + 10000), 300) AS text FROM narrow
			WHERE v + k > -500 AND v + other > -500 AND k + other > -500 AND v - k > -500 AND v - other > -500) AS b ON a.v = b.v`
		if plan := explained(t, env, sql, nil); strings.Contains(plan, "shuffle") {
			t.Fatalf("the estimate is not bad enough:\n%s", plan)
		}
		agree(t, env, sql, url.Values{"log_comment": {"oversized"}})
		node := env.Cluster.Members()[0]
		if err := node.Exec(t.Context(), "SYSTEM FLUSH LOGS"); err != nil {
			t.Fatal(err)
		}
		runs, err := node.Query(t.Context(), "SELECT count() FROM system.query_log WHERE type = 'QueryStart' AND log_comment = 'oversized' AND has(tables, 'default.narrow_local') AND query_kind = 'Select'", nil)
		if err != nil || strings.TrimSpace(runs) != "2" {
			t.Errorf("the small side was read %q times, and not once by each of two plans: %v", runs, err)
		}
	})
}

// A sharded table and its local table are read by the same text, one on all shards and the other on the home node.
func TestStagesOnOtherNodesAreNotMerged(t *testing.T) {
	env := placed(t, map[string][2]string{"narrow": {"Int32", "k"}})
	want, err := env.Cluster.Members()[0].Query(t.Context(), "SELECT 60000 - count() FROM narrow_local", nil)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range 30 {
		params := url.Values{"shardwise_dialect": {"ansi"}, "shardwise_cost_seed": {fmt.Sprint(seed)}, "default_format": {"TSV"}}
		got, err := env.Query(t.Context(), "SELECT count() FROM (SELECT v FROM narrow EXCEPT ALL SELECT v FROM narrow_local)", params)
		if err != nil || got.Body != want {
			t.Fatalf("seed %d: got %q, want %q: %v", seed, got.Body, want, err)
		}
	}
}
