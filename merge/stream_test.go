package merge_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/chhttp"
	"shardwise/internal/stagetest"
	"shardwise/merge"
	"shardwise/rewrite/stage"
)

var rowFormats = []string{
	"TSV", "TabSeparatedWithNames", "TSVWithNamesAndTypes", "TSKV", "CSV", "CSVWithNamesAndTypes", "TSVRaw", "TSVRawWithNames",
	"JSONEachRow", "JSONStringsEachRow", "JSONCompactEachRowWithNamesAndTypes", "JSONCompactStringsEachRow", "RowBinary", "RowBinaryWithNamesAndTypes",
}

// bag forgets the order of a text's lines.
func bag(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func (s suite) formats(t *testing.T) {
	const sql = "SELECT id, s, n, a, tu, ts, 'c' AS `x\n\"y` FROM t_local"
	request, empty := s.streamed(t, sql, 0), s.streamed(t, sql+" WHERE k = 9999", 0)
	for _, format := range rowFormats {
		// Formats whose rows have hidden ends give one shard after the other.
		got, want := s.text(t, request, format), s.Reference(t, whole(sql)+" ORDER BY id % 2, id FORMAT "+format)
		header := s.Reference(t, whole(sql)+" WHERE k = 9999 FORMAT "+format)
		same(t, format+" with no rows", s.text(t, empty, format), header)
		same(t, format+"'s header", got[:len(header)], header)
		same(t, format, bag(got), bag(want))
	}
	s.expect(t, s.streamed(t, "SELECT * FROM t_local WHERE k > 300", 0), "SELECT * FROM t_all WHERE k > 300", answer.Unordered)
}

func (s suite) limits(t *testing.T) {
	const row = "'a\n\"b\",' AS s"
	for _, w := range []struct{ offset, limit uint64 }{{0, 0}, {0, 1}, {7, 10}, {70_000, 250_000}} {
		request := s.streamed(t, "SELECT "+row+" FROM system.numbers", 0)
		stream := request.Plan.Stream
		stream.Offset, stream.Limit, stream.HasLimit = w.offset, w.limit, true
		want := fmt.Sprintf("SELECT %s FROM numbers(%d)", row, w.limit)
		s.expect(t, request, want, answer.Ordered)
		same(t, want, s.text(t, request, "CSVWithNames"), s.Reference(t, want+" FORMAT CSVWithNames"))
		if w.limit > 10 {
			same(t, want, s.text(t, request, "RowBinaryWithNames"), s.Reference(t, want+" FORMAT RowBinaryWithNames"))
		}
	}
}

func (s suite) sortedFormats(t *testing.T) {
	const columns = "SELECT *, 'c' AS `x\n\"y`, NULL, 1 + 1, id > 5 OR false AS b"
	const rest = " FROM t_local WHERE k > 400 ORDER BY ts DESC, -id"
	request := s.streamed(t, columns+", -id"+rest, 20, stage.SortKey{Column: 9, Descending: true}, stage.SortKey{Column: 20})
	request.Settings = map[string]string{"date_time_output_format": "iso", "format_csv_delimiter": ";", "max_block_size": "500"}
	const settings = " SETTINGS date_time_output_format = 'iso', format_csv_delimiter = ';' FORMAT "
	for _, format := range rowFormats {
		same(t, format, s.text(t, request, format), s.Reference(t, whole(columns+rest)+settings+format))
	}
}

func (s suite) sortKeys(t *testing.T) {
	for i, key := range []string{
		"k", "s", "n", "lc", "lcn", "ts", "dec", "e", "fs", "toInt256(k)", "toDate32('1960-01-01') + k * 30",
		"toDateTime64(k, 3)", "toIPv4(toUInt32(k))", "k > 0 OR false", "toUInt128(k)", "if(k > 0, '\\xFF', '')",
	} {
		sortKey := stage.SortKey{Column: 3, Descending: i%2 == 1, NullsFirst: i%4 == 0}
		order := key + map[bool]string{true: " DESC"}[sortKey.Descending] + map[bool]string{true: " NULLS FIRST"}[sortKey.NullsFirst]
		const columns, from = "SELECT id, dy, j", " FROM t_local WHERE id % 7 < 2 ORDER BY "
		request := s.streamed(t, columns+", "+key+from+order+", id", 3, sortKey, stage.SortKey{Column: 0})
		request.Settings["max_block_size"] = "700"
		request.Plan.Stream.Offset = uint64(i * 100)
		s.expect(t, request, fmt.Sprintf("%s%s%s, id OFFSET %d", columns, whole(from), order, i*100), answer.Ordered)
	}
}

func (s suite) encodings(t *testing.T) {
	want := bag(s.Reference(t, "SELECT id, s FROM t_all"))
	for _, encoding := range []string{"", "gzip", "deflate", "zstd", "br", "lz4"} {
		for _, framed := range []bool{false, true} {
			client := merge.HTTPClient{Params: params("wait_end_of_query=1" + map[bool]string{true: "&compress=1"}[framed])}
			client.Header.Add("Accept-Encoding", encoding)
			r := s.http(t.Context(), s.streamed(t, "SELECT id, s FROM t_local", 0), client)
			stagetest.Must(t, r.err)
			same(t, "the encoding", r.header.Get("Content-Encoding"), encoding)
			same(t, "the summary", summaryOf(t, r.header)["result_rows"], "30000")
			plain, err := chhttp.Decode(strings.NewReader(r.body), encoding, framed)
			stagetest.Must(t, err)
			got, err := io.ReadAll(plain)
			stagetest.Must(t, err)
			same(t, encoding, bag(string(got)), want)
		}
	}
}

func (s suite) streamWithInputs(t *testing.T) {
	for _, order := range [][]stage.SortKey{nil, {{}}} {
		described := s.streamed(t, "SELECT k, count() AS c FROM t_local GROUP BY k", 0).Plan
		scan := stagetest.OnShards("SELECT k, toUInt16(cityHash64(k) % 2) FROM t_local")
		scan.Bucketed = true
		group := stagetest.OnShards("SELECT k, count() AS c FROM x GROUP BY k ORDER BY k", stage.Input{Table: "x", Mode: stage.Shuffle})
		request := s.Request(scan, group, described.Stages[1])
		request.Plan.Header, request.Plan.Stream = described.Header, &stage.Stream{Stage: group, Order: order}
		s.expect(t, request, "SELECT k, count() AS c FROM t_all GROUP BY k ORDER BY k", answer.OrderedIf(order != nil))
	}
}
