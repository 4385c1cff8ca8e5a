package merge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/chhttp"
	"shardwise/internal/stagetest"
	"shardwise/merge"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// way is one of the ways in which a result is put together.
type way struct {
	format string
	order  []stage.SortKey
	// gathered is true for the way that runs the last stage.
	gathered bool
}

var ways = map[string]way{
	"mixed": {format: "TSV"}, "in turn": {format: "RowBinary"},
	"merged": {format: "TSV", order: []stage.SortKey{{}}}, "last stage": {format: "TSV", gathered: true},
}

// by asks for the column id, in order, of one query on each shard.
func (s suite) by(t *testing.T, w way, first, second string) *shardexec.Request {
	request := s.streamed(t, "SELECT id FROM t_local", 0, w.order...)
	if w.gathered {
		request = s.gathered("", "SELECT id FROM x")
	}
	request.Plan.Format, request.Plan.Stages[0].ShardSQL = w.format, map[int]string{0: first, 1: second}
	return request
}

func failsAt(row int) string {
	return fmt.Sprintf("SELECT number + throwIf(number = %d, 'on purpose') AS id FROM system.numbers", row)
}

func wantNamed(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "Received from 127.0.0.1") || !strings.Contains(err.Error(), "on purpose") {
		t.Errorf("%s: got %v, want the node's name and its error", what, err)
	}
}

func (s suite) earlyFailure(t *testing.T) {
	for name, w := range ways {
		request := s.by(t, w, silent, failsAt(0))
		r := s.http(t.Context(), request, merge.HTTPClient{})
		wantNamed(t, name, r.err)
		blocks, err := s.blocks(t.Context(), request)
		wantNamed(t, name, err)
		if r.header != nil || len(blocks) > 0 {
			t.Errorf("%s: the answer began", name)
		}
	}
}

func (s suite) lateFailure(t *testing.T) {
	for name, w := range ways {
		request := s.by(t, w, failsAt(900_000), "SELECT id FROM t_local ORDER BY id")
		if w.gathered {
			request.Plan.Stages[1] = &stage.Stage{ID: 1, Site: stage.OnAnyNode, SQL: failsAt(900_000)}
		}
		r := s.http(t.Context(), request, merge.HTTPClient{})
		tail := []byte(r.body[max(0, len(r.body)-chhttp.MaxTrailerSize):])
		raised := chhttp.ParseTrailer(tail, r.header.Get(chhttp.HeaderExceptionTag))
		if r.err == nil || raised == nil || strings.Count(r.body, "__exception__") != 2 || !strings.Contains(raised.Message, "on purpose") {
			t.Errorf("%s: error %v and trailer %v", name, r.err, raised)
		}
		_, err := s.blocks(t.Context(), request)
		wantNamed(t, name, err)

		r = s.http(t.Context(), request, merge.HTTPClient{Params: params("wait_end_of_query=1")})
		if wantNamed(t, name, r.err); r.header != nil {
			t.Errorf("%s: the answer began before the end", name)
		}
	}
}

// failureInStart has a node fail after its status, but before the proxy has sent anything.
func (s suite) failureInStart(t *testing.T) {
	for _, encoding := range []string{"", "gzip", "zstd"} {
		request := s.Request(stagetest.Once("SELECT '' FROM (" + failsAt(600_000) + ") WHERE NOT ignore(id)"))
		var client merge.HTTPClient
		client.Header.Add("Accept-Encoding", encoding)
		run := s.Executor.Start(t.Context(), request)
		client.Client = s.client
		response, err := merge.HTTP(run, client)
		if err == nil {
			// A slow machine may outlast the hold, and the body must then break.
			_, err = io.ReadAll(response.Body)
			stagetest.Must(t, response.Body.Close())
		} else {
			wantNamed(t, encoding, err)
		}
		run.Close()
		if tries := run.Stats()[0].Shards[0].Attempts; err == nil || tries != 1 {
			t.Errorf("%q: error %v after %d tries", encoding, err, tries)
		}
	}
}

// leaving relies on the check, after each test, that no stage still runs.
func (s suite) leaving(t *testing.T) {
	for name, w := range ways {
		request := s.by(t, w, silent, silent)
		if w.gathered {
			request = s.Request(stagetest.Once(silent))
		}
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- s.http(ctx, request, merge.HTTPClient{}).err }()
		stagetest.Eventually(t, func() error {
			if stagetest.NoStages(t.Context(), s.Nodes) == nil {
				return errors.New("no stage has started")
			}
			return nil
		})
		leave()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", name, err)
		}
		s.Quiet(t)
	}
}

func (s suite) boundedExport(t *testing.T) {
	for name, w := range ways {
		request := s.by(t, w, endless, endless)
		if w.gathered {
			request = s.Request(stagetest.Once(endless))
		}
		run := s.Executor.Start(t.Context(), request)
		response, err := merge.HTTP(run, merge.HTTPClient{Client: s.client})
		stagetest.Must(t, err)
		_, err = io.CopyN(io.Discard, response.Body, 24<<20)
		stagetest.Must(t, err)
		if usage := s.Executor.Usage(); usage.MemoryBytes > 8<<20 || usage.SpillBytes > 0 {
			t.Errorf("%s holds %+v", name, usage)
		}
		stagetest.Must(t, response.Body.Close())
		run.Close()
	}
}

func (s suite) cut(after int) {
	for _, node := range s.Nodes.Shards[0] {
		s.Relays[node].HTTP.Cut(after)
		s.Relays[node].Native.Cut(after)
	}
}

func (s suite) resets(t *testing.T) {
	defer s.cut(0)
	const sql = "SELECT id FROM t_local ORDER BY id"
	for name, w := range ways {
		request := s.by(t, w, sql, sql)
		want := s.text(t, request, w.format)
		for _, after := range []int{1, 700, 70_001} {
			s.cut(after)
			same(t, name, bag(s.text(t, request, w.format)), bag(want))
			s.cut(0)
		}
		s.cut(700)
		s.expect(t, request, whole(sql), answer.OrderedIf(w.order != nil))
		s.cut(0)
		if w.gathered {
			continue
		}

		// Once rows have gone out, the only honest end is an error.
		request = s.by(t, w, endless, sql)
		s.cut(8 << 20)
		if r := s.http(t.Context(), request, merge.HTTPClient{}); r.err == nil || !strings.Contains(r.body, "__exception__") {
			t.Errorf("%s: %d bytes and error %v", name, len(r.body), r.err)
		}
		s.cut(0)
	}
}

func (s suite) unproved(t *testing.T) {
	stagetest.Must(t, s.Nodes.Exec(t.Context(), "CREATE TABLE rig.p_local (id UInt64) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE rig.p_all AS rig.p_local ENGINE = Distributed(main, rig, p_local, id)"))
	insert := func(id func(shard int) int) {
		for _, node := range s.Nodes.Members() {
			stagetest.Must(t, node.Exec(t.Context(), fmt.Sprintf("INSERT INTO rig.p_local VALUES (%d)", id(node.Shard-1))))
		}
	}
	insert(func(shard int) int { return shard })
	proved, err := s.Cluster.Settle(t.Context())
	stagetest.Must(t, err)
	for _, misplaced := range []bool{false, true} {
		if misplaced {
			insert(func(int) int { return 2 })
		}
		for name, w := range ways {
			const sql = "SELECT DISTINCT id FROM p_local ORDER BY id"
			request := s.by(t, w, sql, sql)
			request.Catalog, request.Plan.Assumes = proved, []catalog.Name{{Database: stagetest.Database, Table: "p_all"}}
			r := s.http(t.Context(), request, merge.HTTPClient{})
			blocks, nativeErr := s.blocks(t.Context(), request)
			for _, err := range []error{r.err, nativeErr} {
				_, unproved := errors.AsType[*shardexec.UnprovedError](err)
				if unproved != misplaced || (err != nil) != misplaced || (r.header == nil && blocks == nil) != misplaced {
					t.Errorf("%s, misplaced %v: error %v, body %q, %d blocks", name, misplaced, err, r.body, len(blocks))
				}
			}
		}
	}
}
