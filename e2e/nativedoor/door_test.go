package nativedoor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

const users = `<profiles><default><distributed_foreground_insert>1</distributed_foreground_insert></default></profiles>
<roles>
  <reader><grants><query>GRANT SELECT ON shop.*</query></grants></reader>
  <visitor><grants><query>GRANT SELECT ON shop.countries</query></grants></visitor>
</roles>
<users>
  <ann><password>pw</password><grants><query>GRANT reader, visitor</query></grants></ann>
</users>`

func TestDoor(t *testing.T) {
	t.Parallel()
	env := e2e.Start(t, e2e.Options{Shop: true, Cluster: testcluster.Options{Shards: 2, Users: users}})
	// No block is smaller than a granule.
	err := env.Cluster.Exec(t.Context(),
		"CREATE TABLE shop.slow_local ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1 AS SELECT number AS id FROM numbers(20000)",
		"CREATE TABLE shop.slow_all AS shop.slow_local ENGINE = Distributed("+testcluster.Name+", shop, slow_local)")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(*testing.T, *e2e.Env){
		"revisions": testRevisions, "packets": testPackets, "settings": testSettings, "types": testTypes, "states": testStates,
		"externals": testExternals, "session": testSession, "roles": testRoles, "insert": testInsert, "cache": testCache,
		"login": testLogin, "errors": testErrors, "cancel": testCancel, "stops": testStops, "limits": testLimits,
		"tls": testTLS, "servers": testOtherServers, "drain": testDrain, "rules": testRules,
	} {
		t.Run(name, func(t *testing.T) { test(t, env) })
	}
}

// createSharded makes name_all, which is a plain table on the reference.
func createSharded(t *testing.T, env *e2e.Env, name, columns string) {
	t.Helper()
	create := fmt.Sprintf("CREATE TABLE shop.%s_%%s (id UInt64, %s) ENGINE = MergeTree ORDER BY id", name, columns)
	err := env.Cluster.Each(func(node *testcluster.Node) error {
		if node == env.Cluster.Reference {
			return node.Exec(t.Context(), fmt.Sprintf(create, "all"))
		}
		return node.Exec(t.Context(), fmt.Sprintf(create, "local"),
			fmt.Sprintf("CREATE TABLE shop.%[1]s_all AS shop.%[1]s_local ENGINE = Distributed(%s, shop, %[1]s_local, id)", name, testcluster.Name))
	})
	if err == nil {
		err = env.Proxy.Settle(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// blocksOf returns a query's header and rows.
func (p pair) blocksOf(sql string) []*native.Block {
	p.Helper()
	r, err := run(p.Context(), p.printer, native.Query{SQL: sql})
	if err != nil {
		p.Fatal(err)
	}
	return r.blocks[native.Data]
}

func (p pair) planned(statements ...string) {
	p.Helper()
	for _, sql := range statements {
		if p.same(sql); p.route() != stage.Planned {
			p.Errorf("%s\nwas %s", sql, p.route())
		}
	}
}

func testRevisions(t *testing.T, env *e2e.Env) {
	for _, revision := range []int{native.MinRevision, 54441, 54449, 54453, 54458, native.Revision} {
		for compression, method := range map[native.Compression]string{native.None: "LZ4", native.LZ4: "LZ4", native.ZSTD: "ZSTD"} {
			p := open(t, env, native.Options{Revision: revision, Compression: compression})
			if got, want := p.proxy.Server(), p.reference.Server(); got.Major != want.Major || got.Timezone != want.Timezone || p.proxy.Revision() != revision {
				t.Errorf("greeted with %+v at revision %d, want %+v", got, p.proxy.Revision(), want)
			}
			for _, sql := range []string{"SELECT * FROM numbers(3)", "SELECT u.country, sum(i.qty)" + joined + "GROUP BY 1 ORDER BY 1"} {
				p.compare(native.Query{SQL: sql, Settings: []native.Setting{{Name: "network_compression_method", Value: method}}}, answer.Ordered)
			}
			if err := p.proxy.Ping(t.Context()); err != nil {
				t.Error(err)
			}
		}
	}
}

func testPackets(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{Compression: native.LZ4})
	for _, sql := range []string{
		"SELECT number % 9 AS k, count() FROM numbers(1000) GROUP BY k WITH TOTALS ORDER BY k LIMIT 4",
		"SELECT u.country AS k, count()" + joined + "GROUP BY k WITH TOTALS ORDER BY k LIMIT 4",
	} {
		settings := native.SettingsOf(map[string]string{"extremes": "1", "send_logs_level": "trace"})
		got, want := p.compare(native.Query{SQL: sql, Settings: settings}, answer.Ordered)
		for _, kind := range []native.PacketKind{native.Totals, native.Extremes, native.Log, native.ProfileEvents} {
			if len(got.blocks[kind]) == 0 {
				t.Errorf("%s\ngave no %s", sql, kind)
			}
		}
		if got.progress.Rows < want.progress.Rows || got.profile.Rows != want.profile.Rows || got.profile.RowsBeforeLimit != want.profile.RowsBeforeLimit {
			t.Errorf("%s\ngot %+v %+v, want %+v %+v", sql, got.progress, got.profile, want.progress, want.profile)
		}
	}
	p.planned("SELECT id FROM orders_all WHERE id = 0", "SELECT * FROM events_all ORDER BY id")
	p.same("DESCRIBE (SELECT u.name, sum(i.qty)"+joined+"GROUP BY 1)", "SELECT u.name"+joined+"FORMAT Null", "SELECT count()"+joined+"FORMAT JSON")
	if got := text(t, p.proxy, "EXPLAIN SHARDS SELECT count()"+joined); !strings.Contains(strings.ToLower(got), string(stage.Planned)) {
		t.Errorf("EXPLAIN SHARDS begins with %q", got)
	}
}

func testSettings(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{})
	const padded = "SELECT count(o.id), getSetting('max_ast_depth') AS n, getSetting('log_comment') AS c, {s:String} AS s FROM users_all AS u LEFT JOIN orders_all AS o ON u.id = o.user_id WHERE u.id > {least:UInt64}"
	p.compare(native.Query{
		SQL: padded, Parameters: map[string]string{"s": `it's \\ a\tb`, "least": "700"},
		Settings: []native.Setting{
			{Name: "join_use_nulls", Value: "1"}, {Name: "max_ast_depth", Value: "UInt64_777", Flags: native.Custom},
			{Name: "log_comment", Value: `'it\'s'`, Flags: native.Custom},
			{Name: "a_setting_of_a_later_version", Value: "1"},
		},
	}, answer.Ordered)
	for _, sql := range []string{"SELECT * FROM numbers(9)", "SELECT id FROM orders_all ORDER BY id"} {
		p.compare(native.Query{SQL: sql, Settings: native.SettingsOf(map[string]string{"limit": "3"})}, answer.Ordered)
		_, err := run(t.Context(), p.proxy, native.Query{SQL: sql, Settings: native.SettingsOf(map[string]string{"shardwise_dialect": "ansi"})})
		if err != nil {
			t.Error(err)
		}
		_, err = run(t.Context(), open(t, env, native.Options{}).proxy, native.Query{SQL: sql, Settings: native.SettingsOf(map[string]string{"nothing": "1"})})
		wantCode(t, err, exception.UnknownSetting)
	}
	r, err := run(t.Context(), p.proxy, native.Query{ID: "mine", SQL: "SELECT throwIf(queryID() != 'mine')"})
	if err != nil || len(r.blocks[native.Data]) == 0 {
		t.Error(err)
	}
}

func testTypes(t *testing.T, env *e2e.Env) {
	columns := [][2]string{
		{"LowCardinality(Nullable(String))", "nullIf(toString(number % 3), '1')"},
		{"Nested(k UInt8, v LowCardinality(String))", ""},
		{"Map(String, Array(Decimal(38, 2)))", "map('k', [toDecimal128(number, 2)])"},
		{"Tuple(a Int256, b IPv6, c UUID)", "(number, toIPv6('::1'), reinterpretAsUUID(toUInt128(number)))"},
		{"DateTime64(3, 'Asia/Tokyo')", "number"},
		{"Enum8('a,b' = 0, 'c)' = 1)", "number % 2"},
		{"Variant(UInt8, String, Array(UInt8))", "['1', 'a', '[2]', NULL][number % 4 + 1]"},
		{"Dynamic", "multiIf(number % 3 = 0, number::Dynamic, number % 3 = 1, [number]::Dynamic, NULL)"},
		{"JSON(a UInt32)", `concat('{"a":', number, ',"k', number % 5, '":{"d":["x"]}}')`},
		{"SimpleAggregateFunction(sum, UInt64)", "number"},
		{"Polygon", "[[(number, 1)]]"},
	}
	var definitions, values []string
	for i, column := range columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, column[0]))
		if column[1] == "" {
			values = append(values, fmt.Sprintf("[toUInt8(number)] AS `c%d.k`, CAST(['v'] AS Array(LowCardinality(String))) AS `c%[1]d.v`", i))
		} else {
			values = append(values, fmt.Sprintf("CAST(%s AS %s) AS c%d", column[1], column[0], i))
		}
	}
	createSharded(t, env, "typed", strings.Join(definitions, ", "))
	p := open(t, env, native.Options{Compression: native.LZ4})
	rows := p.blocksOf("SELECT number AS id, " + strings.Join(values, ", ") + " FROM numbers(300) SETTINGS max_block_size = 70")
	for _, conn := range []*native.Conn{p.proxy, p.reference} {
		if err := insert(conn, "INSERT INTO typed_all VALUES", rows[1:]); err != nil {
			t.Fatal(err)
		}
	}
	p.planned("SELECT * FROM typed_all ORDER BY id LIMIT 200 OFFSET 7", "SELECT t.* FROM typed_all AS t JOIN orders_all AS o ON t.id = o.id ORDER BY t.id")
}

// insert sends rows once the server has asked for them.
func insert(conn *native.Conn, sql string, rows []*native.Block) error {
	if err := beginInsert(conn, sql); err != nil {
		return err
	}
	if err := conn.SendRows(append(rows[:len(rows):len(rows)], &native.Block{})...); err != nil {
		return err
	}
	return await(conn, native.EndOfStream)
}

func beginInsert(conn *native.Conn, sql string) error {
	if err := conn.Send(&native.Query{SQL: sql}, native.LZ4); err != nil {
		return err
	}
	return await(conn, native.Data)
}

// await reads up to a packet of some kind.
func await(conn *native.Conn, kind native.PacketKind) error {
	for {
		switch p, err := conn.Next(); {
		case err != nil || p.Kind == kind:
			return err
		case p.Kind == native.Exception:
			return p.Exception
		case p.Kind == native.EndOfStream:
			return fmt.Errorf("the answer ended with no %s", kind)
		}
	}
}

func testInsert(t *testing.T, env *e2e.Env) {
	createSharded(t, env, "notes", "n UInt64, CONSTRAINT small CHECK n < 1000000")
	p := open(t, env, native.Options{})
	rows := p.blocksOf("SELECT number AS id, number AS n FROM numbers(200000)")[1:]
	bad := p.blocksOf("SELECT number AS id, toUInt64(1000000) AS n FROM numbers(9)")[1:]
	for _, conn := range []*native.Conn{p.proxy, p.reference} {
		if err := insert(conn, "INSERT INTO notes_all (id, n) VALUES", rows); err != nil {
			t.Fatal(err)
		}
		wantCode(t, insert(conn, "INSERT INTO notes_all VALUES", bad), exception.Code(proto.ErrViolatedConstraint))
		wantCode(t, insert(conn, "INSERT INTO nothing VALUES", rows), exception.UnknownTable)
	}
	const total = "SELECT count(), sum(id), sum(n) FROM notes_all"
	p.same(total, "INSERT INTO notes_all SELECT u.id, sum(i.qty)"+joined+"GROUP BY 1", total)

	// The rows of a client that leaves half way are not an INSERT.
	leaver := dial(t, env.NativeAddr, native.Options{Database: env.Database})
	if err := beginInsert(leaver, "INSERT INTO notes_all /* leaver */ VALUES"); err != nil {
		t.Fatal(err)
	}
	if err := leaver.SendRows(rows[0]); err != nil {
		t.Fatal(err)
	}
	awaitRunning(t, env, "leaver", true)
	_ = leaver.Close()
	awaitRunning(t, env, "leaver", false)
	p.same(total)
}

func testExternals(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{Compression: native.LZ4})
	wanted := p.blocksOf("SELECT number * 7 AS id FROM numbers(150000)")
	tables := []native.Table{{Name: "wanted", Blocks: wanted}, {Name: "none", Blocks: wanted[:1]}}
	const withShards = "SELECT count(), sum(i.qty)" + joined + "JOIN wanted AS w ON w.id = u.id WHERE o.id NOT IN (SELECT id FROM none)"
	for _, sql := range []string{"SELECT count(), sum(id) FROM wanted", withShards, "SELECT count() FROM orders_all WHERE id IN wanted"} {
		p.compare(native.Query{SQL: sql, Tables: tables}, answer.Ordered)
	}

	small := open(t, env.WithProxy(t, "user_defaults: {limits: {exchange_memory: 1MiB}}"), native.Options{})
	small.compare(native.Query{SQL: "SELECT count(), sum(id) FROM wanted", Tables: tables}, answer.Ordered)
	_, err := run(t.Context(), small.proxy, native.Query{SQL: withShards, Tables: tables})
	wantCode(t, err, exception.LimitExceeded)
	small.same("SELECT count() FROM orders_all")
}

func testSession(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{Database: "default"})
	const padded = "SELECT count(o.id) FROM users_all AS u LEFT JOIN orders_all AS o ON u.id = o.id + 500"
	p.same("USE shop")
	p.planned(padded)
	p.same("SET join_use_nulls = 1, log_comment = 'DE'")
	p.planned(padded, "SELECT count() FROM users_all WHERE country = getSetting('log_comment')")
	p.same("CREATE TEMPORARY TABLE picked (id UInt64)", "INSERT INTO picked SELECT id FROM users_all WHERE id % 9 = 0")
	p.planned("SELECT count(), sum(o.amount) FROM orders_all AS o JOIN picked AS p ON o.user_id = p.id")
	if _, err := run(t.Context(), p.proxy, native.Query{SQL: "USE nothing"}); err == nil {
		t.Error("an unknown database was taken")
	}
	p.planned(padded)
	if err := p.proxy.Ping(t.Context()); err != nil {
		t.Error(err)
	}

	other := open(t, env, native.Options{})
	other.planned(padded)
	_, err := run(t.Context(), other.proxy, native.Query{SQL: "SELECT * FROM picked"})
	wantCode(t, err, exception.UnknownTable)
}

func testRoles(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{User: "ann", Password: "pw"})
	const count = "SELECT count()" + joined
	p.planned(count)
	p.same("SET ROLE visitor")
	_, err := run(t.Context(), p.proxy, native.Query{SQL: count})
	wantCode(t, err, exception.AccessDenied)
	p.same("SET ROLE reader", count)
}

func testRules(t *testing.T, env *e2e.Env) {
	other := env.Cluster.Reference
	env = env.WithProxy(t, fmt.Sprintf(`  other:
    shards: [{replicas: [{host: 127.0.0.1, http_port: %d, native_port: %d}]}]
default_cluster: main
rules:
  - {match: {statements: [ddl]}, refuse: Not here}
  - {match: {tables: [shop.countries]}, cluster: other, settings: {log_comment: "it's ruled"}}
`, other.HTTPPort, other.NativePort))
	conn := dial(t, env.NativeAddr, native.Options{})
	for _, sql := range []string{"USE shop", "SET max_threads = 3", "SET param_n = 7"} {
		if _, err := run(t.Context(), conn, native.Query{SQL: sql}); err != nil {
			t.Fatal(err)
		}
	}
	const facts = "SELECT concatWithSeparator(' ', getMacro('shard'), currentDatabase(), getSetting('max_threads'), {n:UInt8}, getSetting('log_comment'))"
	for range 2 {
		if got, want := text(t, conn, facts+" FROM countries")+"|"+text(t, conn, facts), "0 shop 3 7 it's ruled|1 shop 3 7 "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_, err := run(t.Context(), conn, native.Query{SQL: "CREATE TABLE refused (x UInt8) ENGINE = Memory"})
		wantCode(t, err, exception.AccessDenied)
	}
}

func testCache(t *testing.T, env *e2e.Env) {
	env = env.WithProxy(t, "user_defaults: {cache: true}\ncache: {max_result: 64KiB}")
	for _, options := range []native.Options{{}, {Compression: native.LZ4}, {Revision: native.MinRevision}} {
		p := open(t, env, options)
		for sql, small := range map[string]bool{
			"SELECT status, sum(qty) FROM items_all JOIN orders_all ON order_id = id GROUP BY 1 WITH TOTALS ORDER BY 1": true,
			"SELECT id, ts, url FROM events_all ORDER BY id":                                                            false,
		} {
			for _, want := range []bool{false, small} {
				if p.same(sql); env.Proxy.Queries().Recent()[0].Cached != want {
					t.Errorf("%s\n%+v: cached is not %t", sql, options, want)
				}
			}
		}
	}
}
