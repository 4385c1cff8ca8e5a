package native

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
)

// everyType has an expression over `number` for each layout and each odd way to spell one.
var everyType = []string{
	"toUInt8(number)", "toInt16(number)", "toUInt32(number)", "number", "toInt128(number)", "toUInt256(number)",
	"toFloat32(number)", "number / 3", "toBFloat16(number)", "number % 2 = 0 ? true : false", "NULL", "[]", "tuple()",
	"toDecimal32(number, 2)", "toDecimal64(number, 2)", "toDecimal128(number, 2)", "toDecimal256(number, 2)",
	"CAST(number AS Decimal(10, 1))", "CAST(number AS Decimal(19, 1))", "CAST(number AS Decimal(39, 1))",
	"toDate(number)", "toDate32(number)", "toDateTime(number, 'Asia/Tokyo')", "toDateTime64(number, 3, 'UTC')",
	"CAST(number AS Time)", "CAST(number AS Time64(3))", "toIntervalQuarter(number)",
	"reinterpretAsUUID(toUInt128(number))", "toIPv4(number)", "toIPv6(toString(toIPv4(number)))",
	"repeat('x', number % 300)", "toFixedString(toString(number), 7)",
	`CAST(number % 3 AS Enum8('a,b' = 0, 'c)\'(' = 1, '\\' = 2))`, "CAST(number % 2 * 999 AS Enum16('`' = 0, '\"' = 999))",
	"nullIf(toString(number), '1')", "range(number % 4)", "[[toNullable(number)], [], [NULL]]",
	"toLowCardinality(toString(number))", "toLowCardinality(nullIf(toString(number % 3), '1'))",
	"CAST([] AS Array(LowCardinality(String)))", "CAST(map('k', [toString(number)]) AS Map(LowCardinality(String), Array(LowCardinality(String))))",
	"(number, ('a', [1]))", "CAST((number, 'a', 2) AS Tuple(`a b,(` UInt64, String LowCardinality(String), `\\`` Decimal(9, 2)))",
	"CAST([(number, 'a')] AS Nested(id UInt64, tag LowCardinality(String)))",
	"CAST(number AS SimpleAggregateFunction(sum, UInt64))", "CAST([number] AS SimpleAggregateFunction(groupUniqArrayArray(5), Array(UInt64)))",
	"CAST((number, 1) AS Point)", "CAST([(number, 1)] AS Ring)", "CAST([(number, 1)] AS LineString)", "CAST([[(number, 1)]] AS Polygon)",
	"CAST([[(number, 1)]] AS MultiLineString)", "CAST([[[(number, 1)]]] AS MultiPolygon)",
	"readWKT(['POINT(1 2)', 'LINESTRING(1 1, 2 2)', 'POLYGON((1 0, 9 0, 9 9, 1 0))', 'MULTILINESTRING((1 1, 2 2))', 'MULTIPOLYGON(((1 0, 9 0, 9 9, 1 0)))'][number % 5 + 1])",
	"CAST(arrayMap(i -> toFloat32(i + number), range(11)) AS QBit(Float32, 11))",
	"CAST(['1', 'a', '[2]', NULL][number % 4 + 1] AS Variant(UInt8, LowCardinality(String), Array(UInt8)))",
	"multiIf(number % 4 = 0, number::Dynamic, number % 4 = 1, toLowCardinality('a')::Dynamic, number % 4 = 2, [number]::Dynamic, NULL)",
	"[number::Dynamic(max_types = 1), 'a'::Dynamic(max_types = 1), toDate(1)::Dynamic(max_types = 1)]",
	`CAST(concat('{"a":', number, ',"b":{"c":[{"d":"x"}]},"k', number % 5, '":true}') AS JSON)`,
	`CAST(concat('{"a":', number, ',"z":"q","k', number % 5, '":1}') AS JSON(max_dynamic_paths = 2, z LowCardinality(String), ` +
		"`x y` UInt8, a.b Array(Date), `SKIP` Int8, SKIP y, SKIP REGEXP 'q,(b)'))",
	`[CAST('{}' AS JSON)]`,
}

func dial(t *testing.T, options Options) *Conn {
	t.Helper()
	c, err := Dial(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func collect(t *testing.T, c *Conn, q Query) []*Block {
	t.Helper()
	var blocks []*Block
	err := c.Do(t.Context(), &q, func(p Packet) error {
		if p.Kind == Data {
			blocks = append(blocks, p.Block)
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%s: %v", q.SQL, err)
	}
	return blocks
}

// text returns the one string that a query gives.
func text(t *testing.T, c *Conn, q Query) string {
	t.Helper()
	return readerOf(collect(t, c, q)[1].Columns[0].Data).string()
}

func TestAgainstNode(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{Users: "<users><ann><password>pw</password></ann></users>"}).Members()[0]
	for name, test := range map[string]func(*testing.T, *testcluster.Node){
		"types": testTypes, "format": testFormat, "packets": testPackets, "login": testLogin, "parameters": testParameters,
		"exceptions": testExceptions, "cancel": testCancel, "states": testStates, "tls": testTLS, "transient": testTransient,
	} {
		t.Run(name, func(t *testing.T) { test(t, node) })
	}
}

// A transient query gives the same bytes, and leaves those of an earlier query alone.
func testTransient(t *testing.T, node *testcluster.Node) {
	for _, compression := range []Compression{None, LZ4} {
		c := dial(t, Options{Address: node.NativeAddr(), Compression: compression})
		small := collect(t, c, Query{SQL: "SELECT 'kept'"})[1]
		query := Query{SQL: "SELECT number, repeat('x', number % 300) FROM numbers(60000) SETTINGS max_block_size = 9000", Transient: true}
		var got, want []byte
		err := c.Do(t.Context(), &query, func(p Packet) error {
			if p.Kind == Data {
				got = p.Block.AppendFormat(got)
			}
			return nil
		})
		query.Transient = false
		blocks := collect(t, c, query)
		for _, block := range blocks {
			want = block.AppendFormat(want)
		}
		if kept := readerOf(small.Columns[0].Data).string(); err != nil || !bytes.Equal(got, want) || kept != "kept" {
			t.Errorf("compression %d: %v, %d bytes for %d, and the earlier block holds %q", compression, err, len(got), len(want), kept)
		}
		// Each of these blocks takes more than one frame.
		const digest = "SELECT toString(sum(cityHash64(*))) FROM "
		if got, want := text(t, c, Query{SQL: digest + "t", Tables: []Table{{Name: "t", Blocks: blocks}}}), text(t, c, Query{SQL: digest + "(" + query.SQL + ")"}); got != want {
			t.Errorf("compression %d: the digest is %s after a round trip, want %s", compression, got, want)
		}
	}
}

func selectEveryType(rows int) string {
	var list []string
	for i, expression := range everyType {
		list = append(list, fmt.Sprintf("%s AS c%d", expression, i))
	}
	return fmt.Sprintf("SELECT number AS n, %s FROM numbers(%d)", strings.Join(list, ", "), rows)
}

func testTypes(t *testing.T, node *testcluster.Node) {
	digest := func(from string) string {
		return "SELECT toString((count(), sum(cityHash64(formatRow('TSV', * APPLY toString, * APPLY toTypeName))))) FROM " + from
	}
	for _, variant := range []struct {
		options Options
		setting string
	}{
		{Options{}, ""},
		{Options{Compression: LZ4, Revision: MinRevision}, ""},
		{Options{Compression: ZSTD, Revision: 54453}, ""},
		{Options{}, "output_format_native_use_flattened_dynamic_and_json_serialization"},
		{Options{}, "output_format_native_write_json_as_string"},
	} {
		variant.options.Address = node.NativeAddr()
		c := dial(t, variant.options)
		settings := map[string]string{"max_block_size": "700", "network_compression_method": "LZ4", variant.setting: "1"}
		if variant.options.Compression == ZSTD {
			settings["network_compression_method"] = "ZSTD"
		}
		sql := selectEveryType(1500)
		blocks := collect(t, c, Query{SQL: sql, Settings: SettingsOf(settings)})
		got := text(t, c, Query{SQL: digest("t"), Tables: []Table{{Name: "t", Blocks: blocks}}})
		if want := text(t, c, Query{SQL: digest("(" + sql + ")")}); got != want {
			t.Errorf("%+v: the digest is %s after a round trip, want %s", variant, got, want)
		}
		for i, column := range blocks[1].Columns {
			prefix, v, err := column.Vector(blocks[1].Rows)
			if errors.Is(err, ErrOpaque) && strings.Contains(variant.setting, "flattened") {
				continue
			}
			if err != nil || !bytes.Equal(v.Append(slices.Clone(prefix)), column.Data) {
				t.Errorf("%s does not survive as a vector: %v", everyType[i-1], err)
			}
		}
	}
}

func testFormat(t *testing.T, node *testcluster.Node) {
	want, err := node.Query(t.Context(), selectEveryType(50)+" SETTINGS max_block_size = 20 FORMAT Native", nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []byte
	for b, err := range ReadFormat(strings.NewReader(want)) {
		if err != nil {
			t.Fatal(err)
		}
		got = b.AppendFormat(got)
	}
	if string(got) != want {
		t.Error("blocks changed between reading and writing")
	}
}

func testPackets(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr(), Compression: LZ4})
	rows := map[PacketKind]int{}
	var read, beforeLimit uint64
	err := c.Do(t.Context(), &Query{
		SQL:      "SELECT number % 9 AS k, count() FROM numbers(1000) GROUP BY k WITH TOTALS ORDER BY k LIMIT 4",
		Settings: SettingsOf(map[string]string{"extremes": "1", "send_logs_level": "trace"}),
	}, func(p Packet) error {
		if p.Block != nil {
			rows[p.Kind] += p.Block.Rows
		}
		read, beforeLimit = read+p.Progress.Rows, beforeLimit+p.Profile.RowsBeforeLimit
		return nil
	})
	if err != nil || rows[Data] != 4 || rows[Totals] != 1 || rows[Extremes] != 2 || rows[Log] == 0 || read != 1000 || beforeLimit != 9 {
		t.Errorf("rows %v, read %d, before the limit %d, error %v", rows, read, beforeLimit, err)
	}

	large := collect(t, c, Query{SQL: "SELECT number, toString(number) AS s FROM numbers(500000)"})
	for _, c := range []*Conn{c, dial(t, Options{Address: node.NativeAddr()})} {
		got := text(t, c, Query{
			SQL:    "SELECT toString((sum(number), sum(toUInt64(s)), (SELECT count() FROM empty))) FROM fed",
			Tables: []Table{{Name: "empty", Blocks: large[:1]}},
			Feed: func(send func(string, *Block) error) error {
				var err error
				for _, b := range large {
					err = errors.Join(err, send("fed", b))
				}
				return err
			},
		})
		if want := "(124999750000,124999750000,0)"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func testLogin(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr(), User: "ann", Password: "pw", Database: "system", QuotaKey: "key"})
	got := text(t, c, Query{ID: "id", QuotaKey: "key", SQL: "SELECT concatWithSeparator(' ', user, current_database, query_id, quota_key) FROM processes WHERE query_id = queryID()"})
	if want := "ann system id key"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := Dial(t.Context(), Options{Address: node.NativeAddr(), User: "ann"}); exception.CodeOf(err) == 0 {
		t.Errorf("a wrong password gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, Options{Address: node.HTTPAddr()}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a port that does not answer gave %v", err)
	}
}

func testParameters(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr()})
	got := text(t, c, Query{
		SQL:        "SELECT concat({s:String}, toString({limit:Array(String)}), toString({n:Nullable(UInt8)} IS NULL))",
		Parameters: map[string]string{"s": `it's \\ a\tb`, "limit": `['x\'y']`, "n": `\N`},
	})
	if want := "it's \\ a\tb['x\\'y']1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func testExceptions(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr()})
	tables := []Table{{Name: "t", Blocks: collect(t, c, Query{SQL: "SELECT * FROM numbers(1000000)"})}}
	for want, q := range map[string]Query{
		"UNKNOWN_TABLE":                       {SQL: "SELECT * FROM nothing", Tables: tables},
		"SYNTAX_ERROR":                        {SQL: "SELEC", Tables: tables},
		"UNKNOWN_SETTING":                     {SQL: "SELECT 1", Tables: tables, Settings: SettingsOf(map[string]string{"nothing": "1"})},
		"CANNOT_PARSE_INPUT_ASSERTION_FAILED": {SQL: "SELECT 1", Tables: tables, Settings: SettingsOf(map[string]string{"max_block_size": "x"})},
		"FUNCTION_THROW_IF_VALUE_IS_NON_ZERO": {SQL: "SELECT throwIf(number = 200000) FROM system.numbers"},
	} {
		c := dial(t, Options{Address: node.NativeAddr()})
		err := c.Do(t.Context(), &q, func(Packet) error { return nil })
		if e, ok := errors.AsType[*exception.Error](err); !ok || e.Name != want || strings.HasPrefix(e.Message, "DB::") {
			t.Errorf("got %v, want %s", err, want)
		}
		if !c.Broken() {
			if err := c.Ping(t.Context()); err != nil {
				t.Errorf("after %s the connection is not called broken, but: %v", want, err)
			}
		}
	}
}

func testCancel(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr()})
	enough := errors.New("enough")
	endless := &Query{SQL: "SELECT sleepEachRow(0.001) FROM system.numbers SETTINGS max_block_size = 1"}
	if err := c.Do(t.Context(), endless, func(Packet) error { return enough }); err != enough {
		t.Errorf("a failing handler gave %v", err)
	}
	if c.Broken() { // on a busy machine
		c = dial(t, c.options)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	if err := c.Do(ctx, endless, func(Packet) error { cancel(enough); return nil }); err != enough {
		t.Errorf("an ended context gave %v", err)
	}
	if c.Broken() {
		c = dial(t, c.options)
	}
	// A Cancel can cross the end of its query.
	if err := c.Cancel(); err != nil {
		t.Fatal(err)
	}
	if got := text(t, c, Query{SQL: "SELECT 'next'"}); got != "next" || !c.Alive() {
		t.Errorf("the next query gave %q, and alive is %t", got, c.Alive())
	}
}

func testStates(t *testing.T, node *testcluster.Node) {
	c := dial(t, Options{Address: node.NativeAddr()})
	err := c.Do(t.Context(), &Query{SQL: "SELECT uniqState(1)"}, func(Packet) error { return nil })
	if !errors.Is(err, ErrOpaque) || !c.Broken() {
		t.Errorf("got %v, and broken is %t", err, c.Broken())
	}
}

func testTLS(t *testing.T, node *testcluster.Node) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", certified.TLS)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	upstream, err := net.Dial("tcp", node.NativeAddr())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if socket, err := listener.Accept(); err == nil {
			go func() { _, _ = io.Copy(upstream, socket) }()
			_, _ = io.Copy(socket, upstream)
			_ = socket.Close()
		}
	}()
	c := dial(t, Options{Address: listener.Addr().String(), TLS: certified.Client().Transport.(*http.Transport).TLSClientConfig})
	if got := text(t, c, Query{SQL: "SELECT 'secure'"}); got != "secure" || !c.Alive() {
		t.Errorf("got %q, and alive is %t", got, c.Alive())
	}
	_ = upstream.Close()
	for c.Alive() && t.Context().Err() == nil {
		time.Sleep(time.Millisecond)
	}
}
