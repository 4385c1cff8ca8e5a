package shardexec_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"shardwise/internal/answer"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/internal/stagetest"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

const users = `<users><ann><password>old</password><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></ann></users>`

// endless runs until it is cancelled.
const endless = "SELECT sum(sleepEachRow(0.01)) AS x FROM system.numbers SETTINGS max_block_size = 1"

type suite struct{ *stagetest.Rig }

func TestRun(t *testing.T) {
	s := suite{stagetest.New(t, users)}
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"exchanges", s.exchanges}, {"shared stage", s.sharedStage}, {"empty producer", s.emptyProducer},
		{"client settings", s.clientSettings}, {"kinds of setting", s.kindsOfSetting}, {"enough rows", s.enoughRows}, {"oversized", s.oversized},
		{"spill limit", s.spillLimit}, {"failing shard", s.failingShard}, {"cancel", s.cancel}, {"timeout", s.timeout},
		{"lookup", s.lookup}, {"users", s.users}, {"reset", s.reset}, {"write", s.write}, {"proofs", s.proofs},
		{"frozen replica", s.frozenReplica}, {"dead home", s.deadHome}, {"dead shard", s.deadShard},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.run(t)
			s.Quiet(t)
		})
	}
}

func collect(run *shardexec.Run) (blocks []*native.Block, err error) {
	defer run.Close()
	err = run.Finish(func(p native.Packet) error {
		if p.Kind == native.Data {
			blocks = append(blocks, p.Block)
		}
		return nil
	})
	return blocks, err
}

// expect runs a request, and compares its result with one node's answer to sql.
func (s suite) expect(t *testing.T, request *shardexec.Request, sql string) *shardexec.Run {
	t.Helper()
	run := s.Executor.Start(t.Context(), request)
	blocks, err := collect(run)
	stagetest.Must(t, err)
	stagetest.Must(t, answer.Compare(s.Text(t, blocks), s.Reference(t, sql+" FORMAT "+answer.Format), answer.Unordered))
	return run
}

func (s suite) failure(t *testing.T, request *shardexec.Request) error {
	t.Helper()
	blocks, err := collect(s.Executor.Start(t.Context(), request))
	if err == nil || len(blocks) > 0 {
		t.Fatalf("got %d blocks and error %v, want only an error", len(blocks), err)
	}
	return err
}

func wantCode(t *testing.T, err error, code exception.Code) {
	t.Helper()
	if exception.CodeOf(err) != code {
		t.Fatalf("got %v, want code %d", err, code)
	}
}

func (s suite) exchanges(t *testing.T) {
	for _, memory := range []int64{0, 1} {
		scan := stagetest.OnShards("SELECT *, toUInt16(cityHash64(k) % 2) FROM t_local")
		scan.Bucketed, scan.Settings = true, map[string]string{"max_block_size": "1000"}
		request := s.Request(
			scan,
			stagetest.OnShards("SELECT k FROM t_local WHERE id < 300"),
			stagetest.OnShards("SELECT *, count() OVER (PARTITION BY k) AS c FROM x WHERE k IN y",
				stage.Input{From: 0, Table: "x", Mode: stage.Shuffle}, stage.Input{From: 1, Table: "y", Mode: stage.Broadcast}),
			stagetest.Once("SELECT * FROM z", stagetest.Gather(2, "z")),
		)
		request.QueryMemory = memory
		run := s.expect(t, request, "SELECT *, count() OVER (PARTITION BY k) AS c FROM t_all WHERE k IN (SELECT k FROM t_all WHERE id < 300)")
		stats := run.Stats()
		if len(stats) != 4 || stats[0].Shards[0].Rows+stats[0].Shards[1].Rows != stagetest.Rows || run.Progress().ReadRows < 2*stagetest.Rows {
			t.Errorf("stats %+v, progress %+v", stats, run.Progress())
		}
	}
}

func (s suite) sharedStage(t *testing.T) {
	request := s.Request(
		stagetest.OnShards("SELECT id FROM t_local WHERE id < {top:UInt64}"),
		stagetest.Once("SELECT sum(id) AS total FROM a", stagetest.Gather(0, "a")),
		stagetest.Once("SELECT id, total FROM a, b", stagetest.Gather(0, "a"), stagetest.Gather(1, "b")),
	)
	request.Parameters = map[string]string{"top": "10"}
	s.expect(t, request, "SELECT id, sum(id) OVER () AS total FROM t_all WHERE id < 10")
}

func (s suite) emptyProducer(t *testing.T) {
	scan := stagetest.OnShards("SELECT *, toUInt16(0) FROM t_local WHERE k = 9999")
	scan.Bucketed = true
	s.expect(t, s.Request(scan, stagetest.OnShards("SELECT * FROM x", stage.Input{Table: "x", Mode: stage.Shuffle}), stagetest.Once("SELECT * FROM y", stagetest.Gather(1, "y"))),
		"SELECT * FROM t_all WHERE 0")
}

func (s suite) clientSettings(t *testing.T) {
	for _, top := range []string{"5", "9"} {
		request := s.Request(stagetest.OnShards("SELECT lc, ts, j FROM t_local WHERE id < "+top),
			stagetest.Once("SELECT toTypeName(lc) AS a, toTypeName(ts) AS b, toString(j) AS c FROM x", stagetest.Gather(0, "x")))
		request.Settings = map[string]string{
			"low_cardinality_allow_in_native_format": "0", "output_format_native_use_flattened_dynamic_and_json_serialization": "1",
			"output_format_native_write_json_as_string": "true", "use_query_cache": "1",
		}
		s.expect(t, request, "SELECT toTypeName(lc) AS a, toTypeName(ts) AS b, toString(j) AS c FROM t_all WHERE id < "+top)
	}
}

func (s suite) kindsOfSetting(t *testing.T) {
	const read = "SELECT count() AS c, getSetting('log_comment') AS a, getSetting('max_block_size') AS b, getSetting('totals_mode') AS m FROM "
	request := s.Request(&stage.Stage{Shards: []int{0}, SQL: read + "t_local"}, stagetest.Once("SELECT * FROM x", stagetest.Gather(0, "x")))
	request.Settings = map[string]string{
		"log_comment": "it's \\ \n", "max_block_size": "UInt64_7", "totals_mode": "before_having", "max_threads": "auto(2)",
		"additional_table_filters": "{'t_local': 'id < 2'}", "max_execution_time": "9.5",
	}
	request.Literals = map[string]bool{"max_block_size": true}
	s.expect(t, request, `SELECT toUInt64(1) AS c, 'it\'s \\ \n' AS a, 7 AS b, 'before_having' AS m`)
	request.Settings = map[string]string{"no_such_setting": "1"}
	wantCode(t, s.failure(t, request), exception.UnknownSetting)
}

func (s suite) enoughRows(t *testing.T) {
	scan := stagetest.OnShards("SELECT toUInt64(id) AS x FROM t_local")
	scan.ShardSQL, scan.EnoughRows = map[int]string{1: endless}, 10
	s.expect(t, s.Request(scan, stagetest.Once("SELECT count() AS c FROM (SELECT * FROM x LIMIT 10)", stagetest.Gather(0, "x"))), "SELECT toUInt64(10) AS c")
}

func (s suite) oversized(t *testing.T) {
	scan := stagetest.OnShards("SELECT number FROM system.numbers")
	scan.MaxBytes = 1 << 20
	err := s.failure(t, s.Request(scan, stagetest.Once("SELECT count() FROM x", stagetest.Gather(0, "x"))))
	if _, ok := errors.AsType[*shardexec.OversizedError](err); !ok {
		t.Fatal(err)
	}
}

func (s suite) spillLimit(t *testing.T) {
	dir := t.TempDir()
	small := shardexec.New(shardexec.Options{SpillDir: dir, ProcessMemory: 1 << 20, SpillLimit: 4 << 20})
	defer small.Close()
	_, err := collect(small.Start(t.Context(), s.Request(stagetest.OnShards("SELECT number FROM system.numbers"), stagetest.Once("SELECT count() FROM x", stagetest.Gather(0, "x")))))
	wantCode(t, err, exception.NotEnoughSpace)
	left, err := os.ReadDir(dir)
	if usage := small.Usage(); err != nil || len(left) > 0 || usage.MemoryBytes+usage.SpillBytes+usage.SpillFiles != 0 {
		t.Fatalf("left %v and %+v: %v", left, usage, err)
	}
}

func (s suite) failingShard(t *testing.T) {
	scan := stagetest.OnShards(endless)
	scan.ShardSQL = map[int]string{1: "SELECT throwIf(sleep(0.05) = 0, 'on purpose') AS x"}
	err := s.failure(t, s.Request(scan, stagetest.Once("SELECT * FROM x", stagetest.Gather(0, "x"))))
	raised, _ := errors.AsType[*exception.Error](err)
	replicas := s.Cluster.Shards()[1].Replicas
	if raised == nil || !strings.Contains(raised.Message, "on purpose") || raised.Node != replicas[0].Name && raised.Node != replicas[1].Name {
		t.Fatal(err)
	}
}

func (s suite) cancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := collect(s.Executor.Start(ctx, s.Request(stagetest.OnShards(endless), stagetest.Once("SELECT * FROM x", stagetest.Gather(0, "x")))))
		ended <- err
	}()
	stagetest.Eventually(t, func() error {
		if stagetest.NoStages(ctx, s.Nodes) == nil {
			return errors.New("no stage has started")
		}
		return nil
	})
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func (s suite) timeout(t *testing.T) {
	// No stage alone takes as long as the limit.
	request := s.Request(stagetest.Once("SELECT sleep(0.2) AS x"), stagetest.Once("SELECT sleep(0.2) AS y FROM x", stagetest.Gather(0, "x")))
	request.Timeout = 300 * time.Millisecond
	wantCode(t, s.failure(t, request), exception.TimeoutExceeded)
}

func (s suite) lookup(t *testing.T) {
	request := s.Request(&stage.Stage{Shards: []int{1}, SQL: "SELECT s FROM t_local WHERE id = 7"})
	s.expect(t, request, "SELECT s FROM t_all WHERE id = 7")
	queries := ""
	for _, node := range s.Nodes.Members() {
		stagetest.Must(t, node.Exec(t.Context(), "SYSTEM FLUSH LOGS query_log"))
		found, err := node.Query(t.Context(), "SELECT 'q' FROM system.query_log WHERE type = 'QueryStart' AND startsWith(query_id, '"+shardexec.StagePrefix(request.QueryID)+"')", nil)
		stagetest.Must(t, err)
		queries += found
	}
	if queries != "q\n" {
		t.Fatalf("a lookup cost %q", queries)
	}
}

func (s suite) users(t *testing.T) {
	as := func(user, password string) *shardexec.Request {
		request := s.Request(&stage.Stage{Site: stage.OnHome, SQL: "SELECT currentUser() AS u"})
		request.Identity.User, request.Identity.Password = user, password
		return request
	}
	s.expect(t, as("ann", "old"), "SELECT 'ann' AS u")
	s.expect(t, as("default", ""), "SELECT 'default' AS u")
	wantCode(t, s.failure(t, as("ann", "wrong")), exception.AuthenticationFailed)

	brief := shardexec.New(shardexec.Options{LoginAge: 200 * time.Millisecond})
	defer brief.Close()
	_, err := collect(brief.Start(t.Context(), as("ann", "old")))
	stagetest.Must(t, err)
	stagetest.Eventually(t, func() error {
		if brief.Usage().IdleConnections > 0 {
			return errors.New("a login has outlived its age")
		}
		return nil
	})
}

func (s suite) reset(t *testing.T) {
	for _, node := range s.Nodes.Shards[0] {
		s.Relays[node].Native.Cut(300_001)
	}
	scan := stagetest.OnShards("SELECT * FROM t_local")
	scan.Settings = map[string]string{"max_block_size": "1000"}
	run := s.expect(t, s.Request(scan, stagetest.Once("SELECT count() AS c, sum(id) AS i FROM x", stagetest.Gather(0, "x"))), "SELECT count() AS c, sum(id) AS i FROM t_all")
	if tries := run.Stats()[0].Shards[0].Attempts; tries != 3 {
		t.Fatalf("%d tries, want one after each reset", tries)
	}
}

func (s suite) write(t *testing.T) {
	request := s.Request(stagetest.OnShards("SELECT id FROM t_local"), stagetest.Once("INSERT INTO w SELECT * FROM x", stagetest.Gather(0, "x")))
	sent := 0
	request.Plan.Writes = true
	request.Session = func(context.Context, *native.Query, func(native.Packet) error) error {
		sent++
		return os.ErrDeadlineExceeded
	}
	wantCode(t, s.failure(t, request), exception.NetworkError)
	if sent != 1 {
		t.Fatalf("a write was sent %d times", sent)
	}
}

func (s suite) proofs(t *testing.T) {
	name := catalog.Name{Database: stagetest.Database, Table: "p_all"}
	stagetest.Must(t, s.Nodes.Exec(t.Context(), "CREATE TABLE rig.p_local (id UInt64) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE rig.p_all AS rig.p_local ENGINE = Distributed(main, rig, p_local, id)"))
	for _, node := range s.Nodes.Members() {
		stagetest.Must(t, node.Exec(t.Context(), fmt.Sprintf("INSERT INTO rig.p_local VALUES (%d)", node.Shard-1)))
	}
	proved, err := s.Cluster.Settle(t.Context())
	stagetest.Must(t, err)
	request := func() *shardexec.Request {
		r := s.Request(stagetest.OnShards("SELECT uniqExact(id) AS c FROM p_local"), stagetest.Once("SELECT sum(c) AS c FROM x", stagetest.Gather(0, "x")))
		r.Catalog, r.Plan.Assumes = proved, []catalog.Name{name}
		return r
	}
	s.expect(t, request(), "SELECT toUInt64(2) AS c")
	for _, node := range s.Nodes.Shards[1] {
		stagetest.Must(t, node.Exec(t.Context(), "INSERT INTO rig.p_local VALUES (0)"))
	}
	err = s.failure(t, request())
	if unproved, ok := errors.AsType[*shardexec.UnprovedError](err); !ok || len(unproved.Tables) != 1 || unproved.Tables[0] != name {
		t.Fatal(err)
	}
}

func (s suite) count() *shardexec.Request {
	return s.Request(stagetest.OnShards("SELECT count() AS c FROM t_local"), stagetest.Once("SELECT sum(c) AS c FROM x", stagetest.Gather(0, "x")))
}

func (s suite) frozenReplica(t *testing.T) {
	node := s.Nodes.Shards[1][0]
	node.Freeze()
	defer node.Thaw()
	for range 4 {
		s.expect(t, s.count(), "SELECT count() AS c FROM t_all")
	}
}

func (s suite) deadHome(t *testing.T) {
	home := s.Nodes.Shards[0][0]
	replica := func() *stage.Stage { return &stage.Stage{Site: stage.OnHome, SQL: "SELECT getMacro('replica') AS r"} }
	home.Kill()
	s.expect(t, s.Request(replica()), "SELECT '2' AS r")
	pinned := s.Request(replica())
	pinned.Pinned = true
	wantCode(t, s.failure(t, pinned), exception.NetworkError)
	twice := s.Request(replica(), replica(), stagetest.Once("SELECT * FROM x, y", stagetest.Gather(0, "x"), stagetest.Gather(1, "y")))
	wantCode(t, s.failure(t, twice), exception.NetworkError)
	stagetest.Must(t, home.Restart(t.Context()))
}

func (s suite) deadShard(t *testing.T) {
	replicas := s.Nodes.Shards[1]
	replicas[0].Kill()
	for range 4 {
		s.expect(t, s.count(), "SELECT count() AS c FROM t_all")
	}
	replicas[1].Kill()
	if err := s.failure(t, s.count()); !strings.Contains(strings.ToLower(err.Error()), "shard 2") {
		t.Errorf("the shard is not named: %v", err)
	}
	for _, node := range replicas {
		stagetest.Must(t, node.Restart(t.Context()))
	}
	s.expect(t, s.count(), "SELECT count() AS c FROM t_all")
}
