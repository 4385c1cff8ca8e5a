package cluster

import (
	"fmt"
	"sync"
	"testing"

	"shardwise/rewrite/catalog"
)

func TestRowsPlacedByTheEngineAreProved(t *testing.T) {
	f := newFixture(t)
	keys := []struct{ columnType, value, key string }{
		{"UInt64", "intHash64(number)", "k"},
		{"Int8", "number - 100", "k"},
		{"Int16", "number - 100", "k"},
		{"Int32", "number - 100", "k"},
		{"Int64", "number - 100", "k"},
		{"Int32", "number - 100", "k % 7"},
		{"Date", "number * 9", "toYYYYMM(k)"},
		{"LowCardinality(String)", "toString(number)", "cityHash64(k, 'a, b)')"},
		{"UUID", "generateUUIDv4()", "sipHash64(k)"},
		{"Nullable(Int32)", "nullIf(number, 5)", "ifNull(k, 0)"},
	}
	for i, k := range keys {
		f.shard(fmt.Sprint("t", i), "k "+k.columnType, k.key, "SELECT "+k.value+" FROM numbers(200)")
	}
	f.shard("random", "k UInt8", "rand()", "VALUES (1)")
	f.open(idle)
	for i, k := range keys {
		name := fmt.Sprint("t", i)
		sharding := f.table(name).Sharding
		f.expect(sharding.Proved && sharding.Key == k.key && f.confirms(f.Catalog(), name), "%v gives %+v", k, sharding)
	}
	f.expect(!f.table("random").Sharding.Proved && !f.confirms(f.Catalog(), "random"), "rand() is proved")
	f.expect(len(f.Advice()) == 0, "there is advice: %v", f.Advice())
}

func TestMisplacedRowIsCaughtOnItsReplica(t *testing.T) {
	for name, change := range map[string]string{
		"insert":             "INSERT INTO t_local VALUES (301)",
		"mutation":           "ALTER TABLE t_local UPDATE k = 1 WHERE k = 3",
		"lightweight update": "UPDATE t_local SET k = 1 WHERE k = 3",
		"exchange":           "EXCHANGE TABLES t_local AND twin",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.shard("t", "k UInt32", "k", "SELECT number FROM numbers(300)")
			// Its one part has the same name and size as the real table's.
			f.on(f.server(1), "CREATE TABLE twin AS t_local", "INSERT INTO twin SELECT number FROM numbers(100)")
			f.open(idle)
			planned, nodes := f.Catalog(), f.Nodes()
			f.on(f.server(0), "INSERT INTO t SELECT number FROM numbers(300, 30)")
			f.expect(f.confirms(planned, "t") && f.Catalog() == planned, "well placed rows undo the proof")

			f.on(f.server(1), change)
			f.expect(f.confirms(planned, "t", nodes[0], nodes[2]), "the other replica is not confirmed")
			f.expect(!f.confirms(planned, "t", nodes[1], nodes[2]), "the misplaced row is missed")
			f.expect(!f.table("t").Sharding.Proved && f.Catalog().Version > planned.Version, "the catalog keeps the proof")
			f.advised("t", "shard 1 holds rows")

			f.on(f.server(1), "DELETE FROM t_local WHERE k % 3 != 0")
			f.settle()
			f.expect(f.table("t").Sharding.Proved, "the proof does not come back: %v", f.Advice())
		})
	}
}

func TestOnlyNewPartsAreRead(t *testing.T) {
	f := newFixture(t)
	f.shard("counted", "k UInt32", "k", "SELECT number FROM numbers(3000)")
	f.everywhere("SYSTEM STOP MERGES counted_local")
	f.open(idle)
	f.on(f.server(0), "INSERT INTO counted_local VALUES (3), (6)")
	for range 3 {
		f.expect(f.confirms(f.Catalog(), "counted"), "it is not confirmed")
	}
	read := f.on(f.server(0), "SYSTEM FLUSH LOGS", `SELECT arraySort(groupArray(read_rows)) FROM system.query_log
		WHERE type = 'QueryFinish' AND log_comment = 'shardwise proof' AND has(tables, 'db.counted_local')`)
	f.expect(read == "[2,1000]", "the proofs read %s rows", read)
}

func TestProofsSurviveInsertsAndMerges(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32", "k", "SELECT number FROM numbers(30)")
	f.open(eager)
	var checks sync.WaitGroup
	for round := range 20 {
		f.on(f.server(0), "INSERT INTO t_local VALUES (3)")
		for range 3 {
			checks.Go(func() { _, _ = f.Confirm(t.Context(), f.Catalog(), []catalog.Name{f.name("t")}, f.Nodes()) })
		}
		if round%2 == 0 {
			f.on(f.server(0), "OPTIMIZE TABLE t_local FINAL")
		}
		f.expect(f.table("t").Sharding.Proved, "round %d loses the proof: %v", round, f.Advice())
	}
	planned := f.Catalog()
	f.on(f.server(0), "INSERT INTO t_local VALUES (1)", "OPTIMIZE TABLE t_local FINAL")
	f.expect(!f.confirms(planned, "t"), "a misplaced row hides in a merged part")
	checks.Wait()
}

func TestKindsOfPlainTable(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32", "k", "VALUES (1)")
	const columns = " (k UInt8, s Nullable(String), tags Map(String, Array(Nullable(UInt8))), j JSON, d Decimal(9, 2), u AggregateFunction(sum, UInt8)) ENGINE = MergeTree ORDER BY k"
	for _, name := range []string{"copied", "differing", "nulls"} {
		f.everywhere("CREATE TABLE " + name + columns)
	}
	f.on(f.server(0), "INSERT INTO copied (k, s) VALUES (1, 'a')", "INSERT INTO copied (k) VALUES (2)",
		"INSERT INTO differing (k, tags) VALUES (1, {'a': [1]})", "INSERT INTO nulls (k, s) VALUES (1, '')")
	f.on(shared.Members()[1:], "INSERT INTO copied (k, s) VALUES (2, NULL), (1, 'a')",
		"INSERT INTO differing (k, tags) VALUES (1, {'a': [NULL]})", "INSERT INTO nulls (k) VALUES (1)")
	f.on(shared.Shards[1], "CREATE TABLE lone"+columns)
	f.on(f.server(0), "CREATE TABLE partial"+columns)
	f.everywhere("CREATE TABLE volatile (k UInt8) ENGINE = Memory", "CREATE VIEW v AS SELECT k FROM t")
	f.open(idle)
	for name, want := range map[string]catalog.Kind{
		"t": catalog.Sharded, "t_local": catalog.Diverged, "copied": catalog.Copied, "differing": catalog.Diverged, "nulls": catalog.Diverged,
		"lone": catalog.Lone, "partial": catalog.Unproved, "volatile": catalog.Unproved, "v": catalog.View,
	} {
		f.expect(f.table(name).Kind == want, "%s has the kind %d, not %d: %v", name, f.table(name).Kind, want, f.Advice())
	}
	f.expect(f.table("lone").Shard == 1, "the lone table is on shard %d", f.table("lone").Shard)

	planned := f.Catalog()
	f.everywhere("INSERT INTO copied (k) VALUES (3)")
	f.expect(f.confirms(planned, "copied"), "copies that changed alike are not confirmed")
	f.on(f.server(3), "ALTER TABLE copied UPDATE s = 'b' WHERE k = 1")
	f.expect(!f.confirms(planned, "copied") && f.table("copied").Kind == catalog.Diverged, "a changed copy is missed")
	f.everywhere("TRUNCATE copied")
	cat, err := f.Await(t.Context(), f.name("copied"))
	f.must(err)
	f.expect(cat.Tables[f.name("copied")].Kind == catalog.Copied, "mended copies stay diverged")
}

func TestTablesOfOtherDatabasesAreProvedOnDemand(t *testing.T) {
	f := newFixture(t)
	f.everywhere("CREATE TABLE dimension ENGINE = MergeTree ORDER BY k AS SELECT 1 AS k")
	f.open(idle)
	f.expect(f.table("dimension").Kind == catalog.Unproved, "a table that no query needs was read")
	_, err := f.Await(t.Context(), f.name("dimension"), f.name("missing"))
	f.must(err)
	f.expect(f.table("dimension").Kind == catalog.Copied && f.confirms(f.Catalog(), "dimension"), "it is not proved")
}
