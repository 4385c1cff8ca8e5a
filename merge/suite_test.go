package merge_test

import (
	"context"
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

const users = `<profiles><narrow><http_max_multipart_form_data_size>100000</http_max_multipart_form_data_size></narrow></profiles>
<users><narrow><password></password><profile>narrow</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></narrow></users>`

// endless gives rows until it is cancelled, and silent gives none.
const (
	endless = "SELECT number AS id FROM system.numbers"
	silent  = "SELECT toUInt64(sum(sleepEachRow(0.01))) AS id FROM system.numbers SETTINGS max_block_size = 1"
)

type suite struct {
	*stagetest.Rig
	client *chhttp.Client
}

func TestMerge(t *testing.T) {
	s := suite{stagetest.New(t, users), &chhttp.Client{}}
	defer s.client.Close()
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"last stage", s.lastStage}, {"odd types", s.oddTypes}, {"part limit", s.partLimit}, {"long query", s.longQuery}, {"session", s.session}, {"condensed", s.condensed},
		{"formats", s.formats}, {"limits", s.limits}, {"sorted formats", s.sortedFormats}, {"sort keys", s.sortKeys},
		{"encodings", s.encodings}, {"native totals", s.nativeTotals},
		{"stream with inputs", s.streamWithInputs}, {"early failure", s.earlyFailure}, {"late failure", s.lateFailure},
		{"failure in the start", s.failureInStart},
		{"leaving", s.leaving}, {"bounded export", s.boundedExport}, {"resets", s.resets}, {"unproved", s.unproved},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(t)
			s.Quiet(t)
		})
	}
}

// streamed asks for a stream of sql, whose first so many columns are the result, or all if that is 0.
// Its last stage fails, so that a test cannot pass by another way than it means to.
func (s suite) streamed(t *testing.T, sql string, columns int, order ...stage.SortKey) *shardexec.Request {
	t.Helper()
	request := s.Request(stagetest.OnShards(sql), stagetest.Once("SELECT throwIf(1, 'not streamed')"))
	request.Plan.Stream = &stage.Stream{Stage: request.Plan.Stages[0], Order: order}
	rows, err := s.client.Rows(t.Context(), &chhttp.Request{
		Endpoint: chhttp.Endpoint{Address: s.Nodes.Shards[0][0].HTTPAddr()},
		Params:   []byte("print_pretty_type_names=0&database=" + stagetest.Database), Body: []byte("DESCRIBE (" + sql + ")"),
	})
	stagetest.Must(t, err)
	if columns > 0 {
		rows = rows[:columns]
	}
	for _, row := range rows {
		request.Plan.Header = append(request.Plan.Header, catalog.Column{Name: row[0], Type: row[1]})
	}
	return request
}

// gathered asks for last over the table x, which holds the rows of scan.
func (s suite) gathered(scan, last string) *shardexec.Request {
	return s.Request(stagetest.OnShards(scan), stagetest.Once(last, stagetest.Gather(0, "x")))
}

// reply is a whole answer, or as much as came before err.
type reply struct {
	header chhttp.Header
	body   string
	err    error
}

func (s suite) http(ctx context.Context, request *shardexec.Request, client merge.HTTPClient) reply {
	client.Client = s.client
	run := s.Executor.Start(ctx, request)
	defer run.Close()
	response, err := merge.HTTP(run, client)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return reply{response.Header, string(body), err}
}

// text returns the body of an answer that must succeed.
func (s suite) text(t *testing.T, request *shardexec.Request, format string) string {
	t.Helper()
	request.Plan.Format = format
	r := s.http(t.Context(), request, merge.HTTPClient{})
	stagetest.Must(t, r.err)
	return r.body
}

func (s suite) blocks(ctx context.Context, request *shardexec.Request) (blocks []*native.Block, err error) {
	run := s.Executor.Start(ctx, request)
	defer run.Close()
	err = merge.Native(run, func(p native.Packet) error {
		if p.Kind == native.Data {
			blocks = append(blocks, p.Block)
		}
		return nil
	})
	return blocks, err
}

// expect compares the result, over both protocols, with one node's answer to sql.
func (s suite) expect(t *testing.T, request *shardexec.Request, sql string, order answer.Order) {
	t.Helper()
	want := s.Reference(t, sql+" FORMAT "+answer.Format)
	if err := answer.Compare(s.text(t, request, answer.Format), want, order); err != nil {
		t.Fatalf("%s over HTTP: %v", sql, err)
	}
	blocks, err := s.blocks(t.Context(), request)
	stagetest.Must(t, err)
	if err := answer.Compare(s.Text(t, blocks), want, order); err != nil {
		t.Fatalf("%s over the native protocol: %v", sql, err)
	}
}

func whole(sql string) string { return strings.ReplaceAll(sql, "t_local", "t_all") }

func params(text string) url.Values {
	values, _ := url.ParseQuery(text)
	return values
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	from := max(0, at-40)
	t.Errorf("%s differs at byte %d of %d and %d:\n got %.160q\nwant %.160q", what, at, len(got), len(want), got[from:], want[from:])
}
