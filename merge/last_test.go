package merge_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/chhttp"
	"shardwise/internal/native"
	"shardwise/internal/stagetest"
	"shardwise/merge"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

func summaryOf(t *testing.T, header chhttp.Header) (summary map[string]string) {
	t.Helper()
	stagetest.Must(t, json.Unmarshal([]byte(header.Get(chhttp.HeaderSummary)), &summary))
	return summary
}

func (s suite) lastStage(t *testing.T) {
	s.expect(t, s.gathered("SELECT * FROM t_local WHERE id % 11 = 0", "SELECT * FROM x ORDER BY id"), "SELECT * FROM t_all WHERE id % 11 = 0 ORDER BY id", answer.Ordered)
	s.expect(t, s.gathered("SELECT * FROM t_local WHERE k = 9999", "SELECT * FROM x"), "SELECT * FROM t_all WHERE 0", answer.Ordered)

	const totals = "SELECT e, count() AS c FROM %s GROUP BY e WITH TOTALS ORDER BY e"
	request := s.gathered("SELECT e FROM t_local", strings.Replace(totals, "%s", "x", 1))
	r := s.http(t.Context(), request, merge.HTTPClient{Params: params("default_format=PrettyCompact")})
	stagetest.Must(t, r.err)
	same(t, "the body", r.body, s.Reference(t, strings.Replace(totals, "%s", "t_all", 1)+" FORMAT PrettyCompact"))
	if id, read := r.header.Get(chhttp.HeaderQueryID), summaryOf(t, r.header)["read_rows"]; id != request.QueryID || read != "60000" {
		t.Errorf("the headers speak for one stage: %s", r.header)
	}
}

// oddTypes hands over what no table on disk would hold.
func (s suite) oddTypes(t *testing.T) {
	for _, value := range []string{
		"NULL", "[]", "[NULL]", "tuple()", "map()", "toLowCardinality(id)", "toIntervalDay(id)", "toFixedString('a', 300)", "id = 1 OR false",
		"(1., 2.)::Point", "toDateTime64(id, 3, 'America/Lima')", "CAST('a' AS Enum('a' = 1, 'b\\'`,' = 2))", "CAST((1, 'x') AS Tuple(`a b` UInt8, `c.d` String))",
		"CAST(id AS SimpleAggregateFunction(sum, UInt64))", "CAST(id AS Variant(UInt64, UInt32))", "toBFloat16(id)", "toDateTime(id)", "-0.", "nan",
	} {
		t.Run(value, func(t *testing.T) {
			sql := "SELECT " + value + " AS `a.b`, range(id) AS `a.c`, [1] AS `a.d` FROM t_local WHERE id < 3"
			request := s.gathered(sql+" SETTINGS allow_suspicious_variant_types = 1", "SELECT * FROM x")
			s.expect(t, request, whole(sql)+" SETTINGS allow_suspicious_variant_types = 1", answer.Unordered)
		})
	}
}

func (s suite) partLimit(t *testing.T) {
	request := s.gathered("SELECT id, s FROM t_local", "SELECT count() AS c, sum(cityHash64(id, s)) AS h FROM x")
	request.Identity.User, request.Effective = "narrow", map[string]string{"http_max_multipart_form_data_size": "100000"}
	s.expect(t, request, "SELECT count() AS c, sum(cityHash64(id, s)) AS h FROM t_all", answer.Ordered)
}

func (s suite) longQuery(t *testing.T) {
	sql := "SELECT count() + length('" + strings.Repeat("é\r\n", 100_000) + "') AS c FROM x"
	s.expect(t, s.gathered("SELECT id FROM t_local", sql), "SELECT count() + toUInt64(400000) AS c FROM t_all", answer.Ordered)
}

func (s suite) condensed(t *testing.T) {
	const scan = "SELECT id * 20 + arrayJoin(range(20)) AS i FROM t_local"
	for _, test := range []struct {
		sql, format, offset string
		// natively says that a node ran the last stage over the native protocol, and again that it then ran it over HTTP.
		natively, again bool
	}{
		{sql: "SELECT i % 200000 AS g, count() AS c FROM x GROUP BY g ORDER BY g DESC", format: "CSVWithNames", natively: true},
		{sql: "SELECT i AS g, 1 AS c FROM x ORDER BY g LIMIT 9", format: "TSV", offset: "4", natively: true},
		{sql: "SELECT i AS g, 1 AS c FROM x WHERE i = 1e9", format: "JSON", natively: true},
		{sql: "SELECT i AS g, 1 AS c FROM x ORDER BY g LIMIT 9", format: "JSON"},
		{sql: "SELECT i % 2 AS g, count() AS c FROM x GROUP BY g WITH TOTALS ORDER BY g", format: "TSV", natively: true, again: true},
		{sql: "SELECT i AS g, i AS c FROM x ORDER BY g", format: "RowBinary", natively: true, again: true},
	} {
		request := s.gathered(scan, test.sql)
		request.Plan.Header = []catalog.Column{{Name: "g", Type: "UInt64"}, {Name: "c", Type: "UInt64"}}
		request.Settings = map[string]string{"output_format_write_statistics": "0", "offset": cmp.Or(test.offset, "0"), "max_block_size": "9000"}
		request.Plan.Stages[0].Settings = map[string]string{"offset": "0"}
		want, err := s.Nodes.Reference.Query(t.Context(), strings.Replace(test.sql, "FROM x", "FROM ("+whole(scan)+")", 1)+" FORMAT "+test.format,
			params("database=rig&output_format_write_statistics=0&offset="+request.Settings["offset"]))
		stagetest.Must(t, err)
		same(t, test.sql, s.text(t, request, test.format), want)

		interfaces := ""
		for _, node := range s.Nodes.Members() {
			stagetest.Must(t, node.Exec(t.Context(), "SYSTEM FLUSH LOGS query_log"))
			found, err := node.Query(t.Context(), "SELECT toUInt8(interface) FROM system.query_log WHERE type = 'QueryStart' AND startsWith(query_id, {id:String})",
				url.Values{"param_id": {shardexec.StagePrefix(request.QueryID) + "1:"}})
			stagetest.Must(t, err)
			interfaces += found
		}
		if strings.Contains(interfaces, "1") != test.natively || strings.Contains(interfaces, "2") != (test.again || !test.natively) {
			t.Errorf("%s ran over the interfaces %q", test.sql, interfaces)
		}
	}
}

func (s suite) session(t *testing.T) {
	home := s.Nodes.Shards[0][0]
	inSession := func(sql string) string {
		text, err := home.Query(t.Context(), sql, params("session_id=mine"))
		stagetest.Must(t, err)
		return text
	}
	inSession("CREATE TEMPORARY TABLE kept (id UInt64, ts DateTime('Asia/Tokyo'))")
	inSession("INSERT INTO kept VALUES (3, 0), (4, 0), (5, 0)")
	client := merge.HTTPClient{
		Params:   params("session_id=mine&sent_structure=id+UInt64"),
		External: []merge.ExternalPart{{Name: "sent", Open: func() io.Reader { return strings.NewReader("4\n5\n6\n") }}},
	}
	for filter, want := range map[string]string{"id IN sent": "4\n5\n", "id > 9": ""} {
		request := s.Request(
			&stage.Stage{Site: stage.InSession, SQL: "SELECT * FROM kept WHERE " + filter},
			stagetest.OnShards("SELECT id FROM t_local WHERE id IN (SELECT id FROM y WHERE toHour(ts) = 9)", stage.Input{Table: "y", Mode: stage.Broadcast}),
			stagetest.Once("SELECT id FROM x ORDER BY id", stagetest.Gather(1, "x")),
		)
		r := s.http(t.Context(), request, client)
		stagetest.Must(t, r.err)
		same(t, filter, r.body, want)
	}

	request := s.gathered("SELECT id, ts FROM t_local", "INSERT INTO kept SELECT * FROM x")
	request.Plan.Writes = true
	r := s.http(t.Context(), request, client)
	stagetest.Must(t, r.err)
	same(t, "the rows written", summaryOf(t, r.header)["written_rows"], "30000")
	same(t, "the table", inSession("SELECT count() FROM kept"), "30003\n")
}

func (s suite) nativeTotals(t *testing.T) {
	request := s.gathered("SELECT e FROM t_local", "SELECT e, count() FROM x GROUP BY e WITH TOTALS")
	request.Plan.Stages[1].Settings = map[string]string{"extremes": "1"}
	run := s.Executor.Start(t.Context(), request)
	defer run.Close()
	rows := map[native.PacketKind]int{}
	stagetest.Must(t, merge.Native(run, func(p native.Packet) error {
		if rows[p.Kind] += int(p.Progress.Rows); p.Block != nil {
			rows[p.Kind] += p.Block.Rows
		}
		return nil
	}))
	if rows[native.Data] != 2 || rows[native.Totals] != 1 || rows[native.Extremes] != 2 || rows[native.ProgressPacket] != 2*stagetest.Rows {
		t.Fatalf("rows by kind of packet: %v", rows)
	}
}
