package proxy_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/klauspost/compress/gzip"

	"shardwise/e2e"
	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

// The statements that stand for each way in which a result is made.
var routed = []struct {
	name, sql string
	route     stage.Route
}{
	{"relayed", "SELECT id, colour FROM colours ORDER BY id", stage.PassThrough},
	{"joined", join, stage.Planned},
	{"streamed", "SELECT id, name FROM users_all WHERE id + 0 = 3", stage.Planned},
	{"empty", "SELECT id, name FROM users_all WHERE name = ''", stage.Planned},
}

// work is the part of a JSON answer that tells how it was computed.
var work = regexp.MustCompile(`(?s),\s*"(rows_before_limit_at_least|statistics)":.*`)

// sameAsNode compares all that a client may depend on.
func sameAsNode(t *testing.T, env *e2e.Env, c call) outcome {
	t.Helper()
	got, want := c.to(t, env.URL), c.to(t, env.Cluster.Reference.URL())
	if got.status != want.status || got.broken != want.broken {
		t.Fatalf("status %d and broken %t, but a node gives %d and %t: %q", got.status, got.broken, want.status, want.broken, got.body)
	}
	names := []string{chhttp.HeaderExceptionCode}
	if want.code() == 0 {
		names = append(names, "Content-Type", "Content-Encoding", chhttp.HeaderFormat, "X-ClickHouse-Timezone")
	}
	for _, name := range names {
		if got.header.Get(name) != want.header.Get(name) {
			t.Fatalf("%s is %q, but a node gives %q: %q", name, got.header.Get(name), want.header.Get(name), got.body)
		}
	}
	// The Go decoder lacks a filter that a node uses for xz, so those bytes themselves must be equal.
	if framed := strings.Contains("&"+c.params, "&compress=1"); got.header.Get("Content-Encoding") != "xz" {
		got.body, want.body = got.decoded(t, framed), want.decoded(t, framed)
	}
	if want.code() == 0 && !want.broken && work.ReplaceAllString(got.body, "") != work.ReplaceAllString(want.body, "") {
		t.Fatalf("the body is\n%q, but a node gives\n%q", got.body, want.body)
	}
	return got
}

func TestHTTPIsLikeANode(t *testing.T) {
	t.Parallel()
	env := startStore(t, e2e.Options{Cluster: testcluster.Options{Users: "<users><ann><password>p:w &amp;</password></ann></users>"}},
		"CREATE TABLE store.notes (id UInt32, note String) ENGINE = Memory")
	for name, test := range map[string]func(*testing.T, *e2e.Env){
		"formats": testFormats, "compression": testCompression, "errors": testErrors, "error in mid-stream": testLateError,
		"places for the query": testQueryPlaces, "credentials": testCredentials, "inserts": testInserts, "broken insert": testBrokenInsert,
		"external tables": testExternalTables, "id and summary": testIDAndSummary, "progress": testProgress,
		"pages": testPages, "framing": testFraming, "own settings": testOwnSettings, "explain": testExplain, "new tables": testNewTables,
	} {
		t.Run(name, func(t *testing.T) { test(t, env) })
	}
}

func testFormats(t *testing.T, env *e2e.Env) {
	for _, format := range strings.Fields("TSV TSVWithNamesAndTypes CSV CSVWithNames JSON JSONCompact JSONEachRow RowBinaryWithNamesAndTypes Native Parquet Arrow Pretty") {
		for _, q := range routed {
			t.Run(format+" "+q.name, func(t *testing.T) {
				sameAsNode(t, env, call{body: q.sql + " FORMAT " + format}).by(t, q.route)
				sameAsNode(t, env, call{body: q.sql, params: "default_format=" + format})
				sameAsNode(t, env, call{body: q.sql, header: map[string]string{chhttp.HeaderFormat: format}})
			})
		}
	}
}

func testCompression(t *testing.T, env *e2e.Env) {
	for _, q := range routed {
		for _, encoding := range strings.Fields("gzip deflate br zstd lz4 xz bz2") {
			t.Run(encoding+" "+q.name, func(t *testing.T) {
				sameAsNode(t, env, call{body: q.sql + " FORMAT CSVWithNames", params: "enable_http_compression=1", header: map[string]string{"Accept-Encoding": encoding}})
			})
		}
		sameAsNode(t, env, call{body: q.sql, params: "compress=1"}).by(t, q.route)
		sameAsNode(t, env, call{body: gzipped(t, q.sql), header: map[string]string{"Content-Encoding": "gzip"}}).by(t, q.route)
		sameAsNode(t, env, call{body: framed(t, q.sql), params: "decompress=1"}).by(t, q.route)
	}
}

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := io.WriteString(writer, text)
	must(t, err)
	must(t, writer.Close())
	return out.String()
}

func framed(t *testing.T, text string) string {
	writer := compress.NewWriter(compress.LevelZero, compress.LZ4)
	must(t, writer.Compress([]byte(text)))
	return string(writer.Data)
}

func testErrors(t *testing.T, env *e2e.Env) {
	for _, table := range []string{"colours", "users_all"} {
		for _, c := range []call{
			{body: "SELECT missing FROM %s"},
			{body: "SELECT missing FROM %s", params: "compress=1"},
			{body: "SELECT missing(id) FROM %s"},
			{body: "SELECT id FROM %s WHERE"},
			{body: "SELECT id + 'a' FROM %s"},
			{body: "SELECT id FROM %s FORMAT Missing"},
			{body: "SELECT id FROM %s; SELECT 1"},
			{body: "SELECT id FROM %s INTO OUTFILE 'rows'"},
			{body: "SELECT throwIf(id = 1) FROM %s ORDER BY id", params: "wait_end_of_query=1"},
			{body: "SELECT id FROM %s, missing"},
			{body: "SELECT id FROM %s WHERE id = {id:UInt8}"},
			{body: "SELECT id FROM %s", params: "missing=1"},
			{body: "SELECT id FROM %s", params: "database=missing"},
			{body: "SELECT id FROM %s", params: "user=ann&password=wrong"},
			{body: "SELECT id FROM %s", params: "role=missing"},
			{body: "SELECT id FROM %s", params: "session_id=none&session_check=1"},
			{body: "SELECT id FROM %s ORDER BY id", params: "max_result_rows=1&wait_end_of_query=1"},
			{body: "INSERT INTO notes SELECT id, '' FROM %s", method: http.MethodGet},
		} {
			c.body = fmt.Sprintf(c.body, table)
			t.Run(c.body+" "+c.params, func(t *testing.T) {
				got := sameAsNode(t, env, c)
				if got.has(t, fmt.Sprintf("Code: %d. DB::Exception: ", got.code())); got.code() == 0 {
					t.Fatal("it did not fail")
				}
			})
		}
	}
}

func testLateError(t *testing.T, env *e2e.Env) {
	must(t, env.Cluster.Exec(t.Context(), "CREATE VIEW store.counted AS SELECT number AS id FROM numbers(2000)"))
	for _, source := range []string{"counted", "slow_all"} {
		got := sameAsNode(t, env, call{
			body:   "SELECT repeat('x', 10000), throwIf(id >= 1900) FROM " + source,
			params: "max_threads=1&max_block_size=50",
		})
		if raised := chhttp.ParseTrailer([]byte(got.body), got.header.Get(chhttp.HeaderExceptionTag)); !got.broken || raised == nil || raised.Code != 395 {
			t.Errorf("%s: the body ends %q", source, got.body[max(0, len(got.body)-300):])
		}
	}
}

func testQueryPlaces(t *testing.T, env *e2e.Env) {
	for _, q := range routed {
		head, rest, _ := strings.Cut(q.sql, " FROM")
		for _, c := range []call{
			{method: http.MethodGet, params: "query=" + url.QueryEscape(q.sql)},
			{method: http.MethodHead, params: "query=" + url.QueryEscape(q.sql)},
			{params: "query=" + url.QueryEscape(q.sql)},
			{params: "query=" + url.QueryEscape(head+" -- a comment"), body: "FROM" + rest},
			{body: q.sql + strings.Repeat(" ", 100_000) + ";"},
			{params: "database=system", body: q.sql, header: map[string]string{"X-ClickHouse-Database": store.Database}},
		} {
			sameAsNode(t, env, c).fails(t, 0).by(t, q.route)
		}
	}
	agree(t, env, "param_t=users_all&param_name="+url.QueryEscape(`user "3"\t`), "SELECT id FROM {t:Identifier} WHERE name = {name:String}").is(t, "3\n").by(t, stage.Planned)
	agree(t, env, "limit=2&offset=1", join)
	post(t, env, "", "SELECT 1"+strings.Repeat(" ", 17<<20)).fails(t, exception.SyntaxError).has(t, "limits.max_query_size")
	post(t, env, "param_x="+strings.Repeat("x", 200_000), "SELECT 1").fails(t, exception.BadArguments).has(t, "Send the query in the body")
}

func testCredentials(t *testing.T, env *e2e.Env) {
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:p:w &"))
	for _, sql := range []string{"SELECT currentUser()", "SELECT DISTINCT currentUser() FROM users_all"} {
		for _, c := range []call{
			{params: "user=ann&password=" + url.QueryEscape("p:w &")},
			{header: map[string]string{"Authorization": basic}},
			{header: map[string]string{"X-ClickHouse-User": "ann", "X-ClickHouse-Key": "p:w &"}},
		} {
			c.body = sql
			sameAsNode(t, env, c).is(t, "ann\n")
		}
		sameAsNode(t, env, call{body: sql, header: map[string]string{"Authorization": basic, "X-ClickHouse-User": "ann"}}).fails(t, exception.AuthenticationFailed)
		sameAsNode(t, env, call{body: sql, params: "user=default", header: map[string]string{"Authorization": basic}}).is(t, "default\n")
	}
}

func testInserts(t *testing.T, env *e2e.Env) {
	const insert, rowCount = "INSERT INTO notes FORMAT TSV", 50_000
	var rows strings.Builder
	for i := range rowCount {
		fmt.Fprintf(&rows, "%d\tFROM users_all ' %d\n", i, i*i)
	}
	own, zipped := strings.Replace(insert, "FORMAT", "SETTINGS shardwise_dialect = 'ansi' FORMAT", 1), map[string]string{"Content-Encoding": "gzip"}
	for name, c := range map[string]call{
		"in the URL":         {params: "query=" + url.QueryEscape(insert), body: rows.String()},
		"in the body":        {body: insert + "\n" + rows.String()},
		"in both":            {params: "query=INSERT+INTO", body: gzipped(t, "notes FORMAT TSV\n"+rows.String()), header: zipped},
		"gzip":               {body: gzipped(t, insert+"\n"+rows.String()), header: zipped},
		"gzip after the URL": {params: "query=" + url.QueryEscape(own), body: gzipped(t, rows.String()), header: zipped},
		"frames":             {params: "decompress=1", body: framed(t, insert+"\n") + framed(t, rows.String())},
		"own setting":        {body: gzipped(t, own+"\n"+rows.String()), header: zipped},
	} {
		t.Run(name, func(t *testing.T) {
			post(t, env, "", "TRUNCATE TABLE notes").is(t, "")
			c.to(t, env.URL).is(t, "")
			if post(t, env, "", "SELECT * FROM notes ORDER BY id FORMAT TSVRaw").body != rows.String() {
				t.Error("the table has other rows than were sent")
			}
		})
	}
	call{body: "INSERT INTO missing FORMAT TSV\n" + strings.Repeat(rows.String(), 8)}.to(t, env.URL).fails(t, exception.UnknownTable)
	post(t, env, "", "TRUNCATE TABLE notes").is(t, "")
	post(t, env, "", "INSERT INTO notes SELECT n, name FROM ("+join+")").is(t, "").by(t, stage.Planned)
	post(t, env, "", "SELECT count(), sum(id) FROM notes").is(t, "8\t80\n")
}

func dial(t *testing.T, env *e2e.Env, request string) *net.TCPConn {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", env.Proxy.HTTPAddr())
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	_, err = io.WriteString(socket, request)
	must(t, err)
	return socket.(*net.TCPConn)
}

func readResponse(t *testing.T, from *bufio.Reader) outcome {
	t.Helper()
	response, err := http.ReadResponse(from, nil)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return outcome{response.StatusCode, response.Header, string(body), err != nil}
}

// The rows end at a line's end, so only the framing shows that more was to come.
func testBrokenInsert(t *testing.T, env *e2e.Env) {
	post(t, env, "", "TRUNCATE TABLE notes").is(t, "")
	rows := strings.Repeat("1\tone\n", 20_000)
	for _, framing := range []string{"Content-Length: 999999\r\n\r\n" + rows, fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(rows), rows)} {
		socket := dial(t, env, "POST /?query_id=cut&query=INSERT+INTO+store.notes+FORMAT+TSV HTTP/1.1\r\nHost: proxy\r\n"+framing)
		must(t, socket.CloseWrite())
		readResponse(t, bufio.NewReader(socket)).fails(t, exception.CannotReadAllData)
		awaitOnNodes(t, env, "cut", 0)
		post(t, env, "", "SELECT count() FROM notes").is(t, "0\n")
	}
}

func testFraming(t *testing.T, env *e2e.Env) {
	const request = "GET /?query=SELECT+%d HTTP/1.1\r\nHost: proxy\r\n\r\n"
	pipelined := bufio.NewReader(dial(t, env, fmt.Sprintf(request+request, 1, 2)))
	readResponse(t, pipelined).is(t, "1\n")
	readResponse(t, pipelined).is(t, "2\n")

	readResponse(t, bufio.NewReader(dial(t, env, "GET /?query=SELECT+3 HTTP/1.0\r\n\r\n"))).is(t, "3\n")
	readResponse(t, bufio.NewReader(dial(t, env, "not HTTP at all\r\n\r\n"))).fails(t, exception.BadArguments)

	socket := dial(t, env, "POST / HTTP/1.1\r\nHost: proxy\r\nExpect: 100-continue\r\nContent-Length: 8\r\n\r\n")
	invited := bufio.NewReader(socket)
	if status := readResponse(t, invited).status; status != http.StatusContinue {
		t.Fatalf("status %d", status)
	}
	_, err := io.WriteString(socket, "SELECT 4")
	must(t, err)
	readResponse(t, invited).is(t, "4\n")

	if got := post(t, env, "query_id=a%0D%0AX-Made:+up&shardwise_dialect=none", "SELECT 1"); got.header.Get("X-Made") != "" {
		t.Error("a query's id became a header")
	}
}

func testExternalTables(t *testing.T, env *e2e.Env) {
	for _, rowCount := range []int{3, 400_000} {
		for table, route := range map[string]stage.Route{"colours": stage.PassThrough, "users_all": stage.Planned} {
			var body bytes.Buffer
			form := multipart.NewWriter(&body)
			must(t, form.WriteField("wanted_structure", "id UInt32"))
			must(t, form.WriteField("param_least", "1"))
			part, err := form.CreateFormFile("wanted", "")
			must(t, err)
			for i := range rowCount {
				_, _ = fmt.Fprintln(part, i)
			}
			must(t, form.WriteField("query", "SELECT count(), sum(t.id) FROM "+table+" AS t JOIN wanted AS w ON t.id = w.id WHERE w.id >= {least:UInt8}"))
			must(t, form.Close())
			sameAsNode(t, env, call{params: "wanted_format=CSV", body: body.String(), header: map[string]string{"Content-Type": form.FormDataContentType()}}).fails(t, 0).by(t, route)
		}
	}
}

func testIDAndSummary(t *testing.T, env *e2e.Env) {
	for _, q := range routed {
		if id := post(t, env, "query_id=my+id", q.sql).fails(t, 0).header.Get(chhttp.HeaderQueryID); id != "my id" {
			t.Errorf("%s: the id is %q", q.name, id)
		}
	}
	summary := post(t, env, "wait_end_of_query=1", "SELECT sum(id) FROM slow_all WHERE cityHash64(id) = cityHash64(toUInt32(1))").header.Get(chhttp.HeaderSummary)
	if !regexp.MustCompile(`"read_rows":"400\d"`).MatchString(summary) {
		t.Errorf("the summary of reading 4000 rows is %s", summary)
	}
}

func testProgress(t *testing.T, env *e2e.Env) {
	for _, table := range []string{"slow_local", "slow_all"} {
		got := post(t, env, "send_progress_in_http_headers=1&http_headers_progress_interval_ms=20&wait_end_of_query=1",
			"SELECT sum(sleepEachRow(0.05)) FROM "+table+" WHERE id < 10 SETTINGS max_block_size = 1").is(t, "0\n")
		if len(got.header.Values(chhttp.HeaderProgress)) == 0 {
			t.Errorf("%s: no progress in %v", table, got.header)
		}
	}
}

func testPages(t *testing.T, env *e2e.Env) {
	get(t, env.URL+"/ping").is(t, "Ok.\n")
	get(t, env.URL).is(t, "Ok.\n")
	get(t, env.URL+"/play?user=default").is(t, get(t, env.Cluster.Reference.URL()+"/play").body)
	if got := get(t, env.URL+"/other?query=SELECT+1"); got.status != http.StatusNotFound {
		t.Errorf("status %d", got.status)
	}
	sameAsNode(t, env, call{method: http.MethodOptions, header: map[string]string{"Origin": "http://127.0.0.1"}})
}

func testOwnSettings(t *testing.T, env *e2e.Env) {
	const sql = "SELECT sum(id) FROM colours WHERE id > 5"
	post(t, env, "shardwise_dialect=clickhouse", sql).is(t, "0\n").by(t, stage.PassThrough)
	post(t, env, "", sql+" SETTINGS shardwise_cache = 0, max_threads = 1").is(t, "0\n")
	post(t, env, "shardwise_dialect=ansi", sql).is(t, "\\N\n")
	post(t, env, "", sql+" SETTINGS shardwise_dialect = 'ansi'").is(t, "\\N\n")
	post(t, env, "shardwise_dialect=oracle", sql).fails(t, exception.BadArguments).has(t, "'oracle'")
	env = env.WithProxy(t, "user_defaults: {dialect: ansi}\n")
	post(t, env, "", sql).is(t, "\\N\n")
	post(t, env, "shardwise_dialect=clickhouse", sql).is(t, "0\n")
}

func testExplain(t *testing.T, env *e2e.Env) {
	post(t, env, "", "EXPLAIN SHARDS SELECT 1").has(t, "Route: pass-through")
	post(t, env, "", "EXPLAIN SHARDS "+join).has(t, "Route: planned", "Stage 0 on shards 1, 2", "orders_local").lacks(t, "Elapsed", "Logical plan")
	post(t, env, "", "EXPLAIN SHARDS RULES PLAN SYNTAX SELECT count() FROM users_all u, orders_all o WHERE u.id = o.id").has(t, "Rules", "Logical plan:", "Rewritten:")
	post(t, env, "", "EXPLAIN SHARDS ANALYZE SELECT sum(id) FROM slow_all").has(t, "Shard 1 (", "Shard 2 (", "read 2000 rows", "Elapsed: ")
	post(t, env, "", "EXPLAIN SHARDS JSON "+join+" FORMAT TSVRaw").has(t, `{"route":"planned"`)
	post(t, env, "", "EXPLAIN SHARDS VERBOSE "+join).fails(t, exception.SyntaxError)
	post(t, env, "", "EXPLAIN AST SELECT 1 FROM users_all").has(t, "SelectQuery").by(t, stage.PassThrough)
	agree(t, env, "", "DESCRIBE ("+join+")")
}

// The catalog is not waited for: the very next statement must know the table.
func testNewTables(t *testing.T, env *e2e.Env) {
	const sql = "SELECT count() FROM fresh_all AS a JOIN fresh_all AS b ON a.id + 1 = b.id"
	post(t, env, "", sql).fails(t, exception.UnknownTable)
	for _, node := range env.Cluster.Members() {
		must(t, node.Exec(t.Context(), "CREATE TABLE store.fresh_all AS store.users_local ENGINE = Distributed(main, store, users_local)"))
	}
	post(t, env, "", sql).is(t, "7\n").by(t, stage.Planned)
	post(t, env, "", "CREATE VIEW pairs AS "+strings.ReplaceAll(sql, "fresh_all", "store.users_all")).is(t, "")
	post(t, env, "", "SELECT * FROM pairs").is(t, "7\n").by(t, stage.Planned)
}
