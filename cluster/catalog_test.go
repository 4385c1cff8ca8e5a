package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"shardwise/rewrite/catalog"
)

func TestDefinitionsAreRead(t *testing.T) {
	f := newFixture(t)
	f.everywhere(
		"CREATE TABLE `it's, (odd)` (`a b` UInt8, p Tuple(x UInt8, y String), d Date, twice ALIAS `a b` * 2) ENGINE = ReplacingMergeTree PARTITION BY toYear(d) ORDER BY (`a b`, d)",
		"CREATE TABLE spread AS `it's, (odd)` ENGINE = Distributed('{cluster}', currentDatabase(), `it's, (odd)`, cityHash64(`a b`, d)) SETTINGS fsync_after_insert = 1",
		"CREATE TABLE keyless AS spread ENGINE = Distributed(main, db, `it's, (odd)`)",
		"CREATE VIEW own SQL SECURITY NONE AS SELECT 1", "CREATE VIEW plain AS SELECT ' SQL SECURITY NONE' AS s FROM spread",
	)
	f.open(idle, "trusted_placement: [db.spr*]", "sharded_tables: [{table: db.declared, local: \"db.it's, (odd)\", key: 'cityHash64( `a b`,d )'}]")
	local, table := f.name("it's, (odd)"), f.table("spread")
	for name, want := range map[string]catalog.Sharding{
		"spread":   {Local: local, Key: "cityHash64(`a b`, d)", Proved: true, Trusted: true},
		"keyless":  {Local: local},
		"declared": {Local: local, Key: "cityHash64(`a b`, d)", Proved: true, Declared: true},
	} {
		f.expect(*f.table(name).Sharding == want, "%s has %+v", name, *f.table(name).Sharding)
	}
	f.expect(slices.Equal(table.Columns, []catalog.Column{
		{Name: "a b", Type: "UInt8"}, {Name: "p", Type: "Tuple(x UInt8, y String)"}, {Name: "d", Type: "Date"}, {Name: "twice", Type: "UInt16", Default: "ALIAS"},
	}), "the columns are %v", table.Columns)
	f.expect(table.Engine == "ReplacingMergeTree" && table.SortingKey == "`a b`, d" && table.PartitionKey == "toYear(d)", "the table is %+v", table)
	f.expect(f.table("own").Definition.Definer, "a view with other rights is missed")
	f.expect(*f.table("plain").Definition == catalog.Definition{Query: "SELECT ' SQL SECURITY NONE' AS s FROM db.spread"}, "the view is %+v", f.table("plain").Definition)
	f.expect(f.Catalog().Builtins["stddev_pop"] == catalog.Builtin{Name: "stddevPop", Aggregate: true, CaseInsensitive: true}, "an alias is not resolved")

	before := f.Catalog()
	f.settle()
	f.expect(f.Catalog() == before, "the catalog changes though the cluster did not")
}

func TestChangesThatBypassTheProxyAreNoticed(t *testing.T) {
	f := newFixture(t)
	f.open(eager)
	f.shard("t", "k UInt32", "k", "SELECT number FROM numbers(30)")
	f.eventually("a new table is proved and measured", func() bool {
		table := f.table("t")
		return table != nil && table.Sharding.Proved && table.Stats != nil && table.Stats.Rows == 30 && table.Stats.Columns["k"] != nil
	})
	// Several changes fall within one second, which is all that the server's times can tell apart.
	for i := range 3 {
		f.everywhere(fmt.Sprintf("ALTER TABLE t ADD COLUMN c%d UInt8", i), fmt.Sprintf("ALTER TABLE t_local ADD COLUMN c%d UInt8", i))
		f.eventually("a column appears", func() bool { return len(f.table("t").Columns) == i+2 && f.table("t").Sharding.Proved })
	}
	f.on(f.server(2), "INSERT INTO t_local (k) VALUES (0)")
	f.eventually("the proof goes", func() bool { return !f.table("t").Sharding.Proved })
	f.everywhere("CREATE FUNCTION doubled AS (x) -> x * 2")
	f.eventually("a function appears", func() bool { return f.Catalog().Functions["doubled"] != "" })
	f.expect(strings.HasPrefix(f.Catalog().Functions["doubled"], "x -> "), "the function is %q", f.Catalog().Functions["doubled"])
	f.everywhere("DROP FUNCTION doubled", "RENAME TABLE t TO u")
	f.eventually("both go", func() bool { return f.table("t") == nil && f.table("u") != nil && len(f.Catalog().Functions) == 0 })
}

func TestPulseFollowsWritesAndNotReads(t *testing.T) {
	f := newFixtureOn(t, newServers(t, 1, 1))
	f.everywhere("CREATE TABLE t (k UInt8) ENGINE = MergeTree ORDER BY k")
	f.open(idle)
	read := func() pulse {
		p, err := f.Nodes()[0].readPulse(t.Context())
		f.must(err)
		return p
	}
	before := read()
	f.everywhere("SELECT * FROM t")
	f.settle()
	f.expect(read() == before, "reading moves the pulse")
	f.everywhere("INSERT INTO t VALUES (1)")
	f.expect(read().writes != before.writes && read().statements == before.statements, "an insert gives %v after %v", read(), before)
	f.everywhere("ALTER TABLE t ADD COLUMN s String")
	f.expect(read().statements != before.statements, "DDL does not move the pulse")
}

func TestTablesThatCannotBePlanned(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"good", "missing", "altered", "rekeyed"} {
		f.shard(name, "k UInt32", "k", "VALUES (1)")
	}
	f.everywhere("CREATE TABLE foreign AS good ENGINE = Distributed(other, db, good_local, k)", "CREATE TABLE nested AS good ENGINE = Distributed(main, db, good)")
	f.on(f.server(3), "DROP TABLE missing_local", "ALTER TABLE altered_local MODIFY COLUMN k UInt64",
		"CREATE OR REPLACE TABLE rekeyed AS good ENGINE = Distributed(main, db, rekeyed_local, k + 1)")
	f.open(idle, "sharded_tables: [{table: db.typo_all}]")
	f.expect(strings.Contains(f.table("foreign").Sharding.Mismatch, "has 1 shards, but 2"), "it has %+v", f.table("foreign").Sharding)
	for name, phrase := range map[string]string{"missing": "has no table", "altered": "other columns", "rekeyed": "differently", "nested": "engine Distributed"} {
		sharding := f.table(name).Sharding
		f.expect(strings.Contains(sharding.Opaque, phrase) && !sharding.Proved, "%s has %+v", name, sharding)
		f.advised(name, phrase)
	}
	f.advised("typo_all", "no node has db.typo_local")
}

func TestConfiguredShardsAreComparedWithTheNodes(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32", "k", "SELECT number FROM numbers(30)")
	cfg := f.parse(shared.ProxyConfig(), idle)
	cfg.Shards[1].Weight = nil
	f.openWith(cfg)
	f.expect(slices.Equal(f.Catalog().Weights, []int{1, 2}) && f.table("t").Sharding.Proved, "the weights are %v", f.Catalog().Weights)

	cfg = f.parse(shared.ProxyConfig(), idle)
	cfg.Shards[1].Weight = new(1)
	f.openWith(cfg)
	f.expect(!f.table("t").Sharding.Proved, "placement is proved under other weights")
	f.advised("t", "weights [1 2]")

	cfg = f.parse(shared.ProxyConfig(), idle)
	slices.Reverse(cfg.Shards)
	f.openWith(cfg)
	f.expect(strings.Contains(f.table("t").Sharding.Mismatch, "is shard 2, but"), "swapped shards give %+v", f.table("t").Sharding)

	cfg = f.parse(shared.ProxyConfig(), idle)
	cfg.Shards = cfg.Shards[:1]
	f.openWith(cfg)
	f.expect(strings.Contains(f.table("t").Sharding.Mismatch, "has 2 shards, but 1"), "a missing shard gives %+v", f.table("t").Sharding)
}

func TestDataVersionFollowsEveryChange(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32, v UInt8", "k", "SELECT number, 0 FROM numbers(30)")
	f.everywhere("CREATE VIEW v AS SELECT * FROM t", "CREATE TABLE volatile (k UInt8) ENGINE = Memory", "CREATE TABLE unrelated AS t_local",
		"CREATE TABLE clock (k UInt8, at ALIAS now()) ENGINE = MergeTree ORDER BY k", "CREATE VIEW outside AS SELECT * FROM system.processes",
		"CREATE TABLE thread (k UInt8, id ALIAS tid()) ENGINE = MergeTree ORDER BY k",
		"CREATE TABLE derived (s String, n ALIAS lengthUTF8(s), word ALIAS arrayMap(w -> trimBoth(w), splitByChar(',', s)), j ALIAS JSONExtractInt(s, 'a')) ENGINE = MergeTree ORDER BY s")
	f.open(idle)
	version := func(table string) string {
		text, err := f.DataVersion(t.Context(), []catalog.Name{f.name(table)})
		f.must(err)
		return text
	}
	first := version("v")
	f.everywhere("INSERT INTO unrelated VALUES (0, 0)")
	f.expect(first != "" && version("v") == first, "the version is %q, and then %q", first, version("v"))
	seen := map[string]bool{first: true}
	for _, change := range []string{
		"INSERT INTO t_local VALUES (1, 1)",
		"UPDATE t_local SET v = 2 WHERE k = 1",
		"DELETE FROM t_local WHERE k = 2",
		"ALTER TABLE t_local MODIFY COLUMN v DEFAULT 7",
		"EXCHANGE TABLES t_local AND unrelated",
		"SYSTEM STOP MERGES t_local; ALTER TABLE t_local UPDATE v = 9 WHERE 1 SETTINGS mutations_sync = 0",
		"CREATE OR REPLACE VIEW v AS SELECT * FROM t WHERE k > 0",
		"TRUNCATE t_local",
	} {
		f.on(f.server(3), strings.Split(change, "; ")...)
		now := version("v")
		f.expect(!seen[now], "%s leaves the version as it was", change)
		now = version("v")
		f.expect(now != "" && !seen[now], "after %s the version is %q", change, now)
		seen[now] = true
	}
	f.expect(version("derived") != "", "a table whose aliases depend on the row alone has no version")
	for _, name := range []string{"volatile", "clock", "thread", "outside", "missing"} {
		f.expect(version(name) == "", "%s has a version", name)
	}
}

func TestConfirmingAndIdlingCostOneQueryEach(t *testing.T) {
	f := newFixtureOn(t, newServers(t, 2, 1))
	f.shard("t", "k UInt32", "k", "VALUES (1)")
	f.everywhere("CREATE TABLE copied ENGINE = MergeTree ORDER BY k AS SELECT 1 AS k")
	f.open(idle)
	const counter = "SELECT value FROM system.events WHERE event = 'Query'"
	// The background work of the start may still be ending.
	f.eventually("a check of two tables takes one query", func() bool {
		before := f.on(f.server(0), counter)
		failed, err := f.Confirm(t.Context(), f.Catalog(), []catalog.Name{f.name("t"), f.name("copied")}, f.Nodes())
		return err == nil && failed == nil && f.on(f.server(0), strings.Replace(counter, "value", "value - "+before+" - 1", 1)) == "1"
	})
	p := poller{Cluster: f.Cluster, pulses: map[*Node]pulse{}, lastThorough: time.Now(), lastFunctions: time.Now()}
	f.eventually("a poll of an idle node takes one query", func() bool {
		before := f.on(f.server(0), counter)
		p.look()
		return f.on(f.server(0), strings.Replace(counter, "value", "value - "+before+" - 1", 1)) == "1"
	})
}
