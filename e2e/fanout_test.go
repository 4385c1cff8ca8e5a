package e2e

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

// Neither table is sharded by the join's key, so each shard needs rows from all the others.
// The Distributed engine, where it allows this, sends N² queries.
func TestJoinCostsQueriesLinearInShards(t *testing.T) {
	const join = "SELECT a.k % 7 AS g, count(), sum(b.id) FROM a_all AS a JOIN b_all AS b ON a.k = b.k GROUP BY g"
	data := testcluster.Dataset{Database: "fanout"}
	for _, name := range []string{"a", "b"} {
		data.Tables = append(data.Tables, testcluster.Table{
			Name: name + "_all", Local: name + "_local", Columns: "id UInt64, k UInt64", Engine: "MergeTree ORDER BY id",
			Rows: fmt.Sprintf("SELECT number AS id, cityHash64(number, '%s') %% 5000 AS k FROM numbers(20000)", name), ShardingKey: "id",
		})
	}
	for _, shards := range []int{2, 4, 8} {
		t.Run(fmt.Sprint(shards, "shards"), func(t *testing.T) {
			// The client has a user of its own, so that the logs tell its queries from the service account's.
			env := Start(t, Options{Cluster: testcluster.Options{Shards: shards, Users: "<users><client><password/></client></users>"}})
			if err := env.Cluster.Load(t.Context(), data); err != nil {
				t.Fatal(err)
			}
			if err := env.Proxy.Settle(t.Context()); err != nil {
				t.Fatal(err)
			}
			route, err := env.Compare(t.Context(), join, url.Values{"database": {data.Database}, "user": {"client"}}, answer.Unordered)
			if err != nil || route != stage.Planned {
				t.Fatalf("route %q: %v", route, err)
			}
			// Two scans and a join on each shard, and one last stage.
			if stages := loggedQueries(t, env, "query_kind = 'Select' AND (hasAny(databases, ['fanout']) OR query_id LIKE '%:sw:%')"); stages < shards || stages > 3*shards+1 {
				t.Errorf("%d shards ran %d stage queries", shards, stages)
			}
			// A first query also asks one node for the user's settings and grants, the syntax and the header.
			if all := loggedQueries(t, env, "true"); all > 3*shards+12 {
				t.Errorf("%d shards ran %d queries in all", shards, all)
			}
		})
	}
}

func loggedQueries(t *testing.T, env *Env, condition string) (total int) {
	t.Helper()
	for _, node := range env.Cluster.Members() {
		if err := node.Exec(t.Context(), "SYSTEM FLUSH LOGS"); err != nil {
			t.Fatal(err)
		}
		text, err := node.Query(t.Context(), "SELECT count() FROM system.query_log WHERE type = 'QueryStart' AND initial_user = 'client' AND "+condition, nil)
		if err != nil {
			t.Fatal(err)
		}
		count, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			t.Fatal(err)
		}
		total += count
	}
	return total
}
