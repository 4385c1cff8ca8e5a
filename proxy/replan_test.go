package proxy_test

import (
	"testing"

	"shardwise/e2e"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

// The catalog is polled so seldom that only the query itself can find each change.
func TestReplanning(t *testing.T) {
	t.Parallel()
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 2}, Config: "    catalog: {interval: 1h}\n"})
	data := testcluster.Dataset{Database: store.Database, Tables: []testcluster.Table{{
		Name: "a_all", Local: "a_local", Columns: "id UInt64, old UInt64", Engine: "MergeTree ORDER BY id", ShardingKey: "id",
		Rows: "SELECT number AS id, number AS old FROM numbers(500000)",
	}}}
	must(t, env.Cluster.Load(t.Context(), data))
	must(t, env.Proxy.Settle(t.Context()))

	const coLocated = "SELECT count(), sum(y.old) FROM a_all AS x JOIN a_all AS y ON x.id = y.id"
	post(t, env, "", "EXPLAIN SHARDS "+coLocated).has(t, "Rests on the proofs for: store.a_all")
	agree(t, env, "", coLocated)
	must(t, env.Cluster.Shards[0][0].Exec(t.Context(), "INSERT INTO store.a_local VALUES (1, 5)"))
	must(t, env.Cluster.Reference.Exec(t.Context(), "INSERT INTO store.a_all VALUES (1, 5)"))
	agree(t, env, "", coLocated).by(t, stage.Planned)
	get(t, env.AdminURL+"/metrics").has(t, `shardwise_replans_total{cause="unproved"} 1`)

	const everything = "SELECT * FROM a_all ORDER BY id DESC LIMIT 2 FORMAT TSVWithNames"
	agree(t, env, "", everything)
	must(t, env.Cluster.Exec(t.Context(), "ALTER TABLE store.a_all RENAME COLUMN old TO new"))
	for _, node := range env.Cluster.Members() {
		must(t, node.Exec(t.Context(), "ALTER TABLE store.a_local RENAME COLUMN old TO new"))
	}
	agree(t, env, "", everything).by(t, stage.Planned)
	get(t, env.AdminURL+"/metrics").has(t, `shardwise_replans_total{cause="definitions"} 1`)
}
