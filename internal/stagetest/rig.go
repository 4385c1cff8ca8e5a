// Package stagetest runs hand-written plans on real nodes, and breaks the connections to them.
package stagetest

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"shardwise/cluster"
	"shardwise/internal/config"
	"shardwise/internal/native"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// Database holds the rig's tables.
const Database = "rig"

// Rows is the size of the table t_all, whose rows are in t_local on each shard, by id.
const Rows = 30_000

// The table has a column for each way in which a type is laid out.
const (
	columns = `id UInt64, k Int32, s String, n Nullable(Int64), lc LowCardinality(String), lcn LowCardinality(Nullable(String)),
		a Array(Array(LowCardinality(String))), m Map(String, Nullable(UInt8)), tu Tuple(x Int8, y String), ts DateTime('Asia/Tokyo'),
		dec Decimal(38, 4), e Enum8('b' = -1, 'a' = 1), fs FixedString(3), v Variant(String, UInt64), dy Dynamic, j JSON`
	rows = `SELECT number AS id, toInt32(cityHash64(number) %% 1000) - 500, concat('s "', toString(number %% 977), '",\n\t'), if(number %% 7 = 0, NULL, 50 - toInt64(number %% 101)),
		toString(number %% 400), if(number %% 5 = 0, NULL, repeat('x', number %% 3)), arrayMap(i -> arrayMap(z -> toString(z), range(i)), range(number %% 4)),
		map('k', if(number %% 2 = 0, NULL, number %% 9)), (number %% 100, toString(number)), toDateTime(1700000000 + number * 37 %% 5000), toDecimal128(toInt64(number %% 333) - 100, 4) / 7,
		if(number %% 3 = 0, 'a', 'b'), toString(number %% 1000), multiIf(number %% 3 = 0, CAST(number AS Variant(String, UInt64)), number %% 3 = 1, CAST('v' AS Variant(String, UInt64)), NULL),
		if(number < 20000, CAST(number AS Dynamic), CAST([toString(number)] AS Dynamic)), concat('{"p', toString(intDiv(number, 12000)), '":', toString(number), '}') FROM numbers(%d)`
)

// Rig is two shards of two replicas behind relays, a node that holds all rows, and an executor.
type Rig struct {
	Nodes    *testcluster.Cluster
	Relays   map[*testcluster.Node]Relays
	Cluster  *cluster.Cluster
	Executor *shardexec.Executor
}

// New starts a rig that ends with the test. Users is merged into the nodes' users.xml.
func New(t *testing.T, users string) *Rig {
	r := &Rig{Nodes: testcluster.New(t, testcluster.Options{Shards: 2, Replicas: 2, Reference: true, Users: users})}
	err := r.Nodes.Load(t.Context(), testcluster.Dataset{Database: Database, Tables: []testcluster.Table{
		{Name: "t_all", Local: "t_local", Columns: columns, Engine: "MergeTree ORDER BY id", Rows: fmt.Sprintf(rows, Rows), ShardingKey: "id"},
	}})
	Must(t, err)
	var text string
	r.Relays, text = Interpose(t, r.Nodes)
	cfg, err := config.Parse([]byte("listen: {http: '127.0.0.1:0'}\n" + text + "    health: {interval: 100ms, timeout: 2s}\n"))
	Must(t, err)
	r.Cluster, err = cluster.Open(t.Context(), cfg.Clusters[testcluster.Name], slog.New(slog.DiscardHandler))
	Must(t, err)
	r.Executor = shardexec.New(shardexec.Options{SpillDir: t.TempDir()})
	t.Cleanup(func() {
		r.Executor.Close()
		r.Cluster.Close()
	})
	return r
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// OnShards is a stage for both shards.
func OnShards(sql string, inputs ...stage.Input) *stage.Stage {
	return &stage.Stage{Site: stage.OnShards, Shards: []int{0, 1}, SQL: sql, Inputs: inputs}
}

// Once is a stage for any one node.
func Once(sql string, inputs ...stage.Input) *stage.Stage {
	return &stage.Stage{Site: stage.OnAnyNode, SQL: sql, Inputs: inputs}
}

// Gather hands over all rows of an earlier stage.
func Gather(from int, table string) stage.Input {
	return stage.Input{From: from, Table: table, Mode: stage.Gather}
}

// Request asks for the stages, numbered in their order, as the default user.
func (r *Rig) Request(stages ...*stage.Stage) *shardexec.Request {
	for id, s := range stages {
		s.ID = id
	}
	return &shardexec.Request{
		Plan: &stage.Plan{Route: stage.Planned, Stages: stages}, Cluster: r.Cluster, Catalog: r.Cluster.Catalog(),
		Home: r.Cluster.Nodes()[0], QueryID: rand.Text(), Identity: shardexec.Identity{User: "default", Database: Database},
		Settings: map[string]string{},
	}
}

// Reference returns one node's answer.
func (r *Rig) Reference(t *testing.T, sql string) string {
	t.Helper()
	text, err := r.Nodes.Reference.Query(t.Context(), sql, url.Values{"database": {Database}})
	Must(t, err)
	return text
}

// Text has a node print blocks, in their order, as TSVWithNamesAndTypes.
func (r *Rig) Text(t *testing.T, blocks []*native.Block) string {
	t.Helper()
	names, types := "", ""
	for _, column := range blocks[0].Columns {
		names, types = names+"\t"+column.Name, types+"\t"+strings.NewReplacer("'", `\'`, `\`, `\\`).Replace(column.Type)
	}
	text := names[1:] + "\n" + types[1:] + "\n"
	conn, err := native.Dial(t.Context(), native.Options{Address: r.Nodes.Reference.NativeAddr()})
	Must(t, err)
	defer func() { _ = conn.Close() }()
	query := &native.Query{
		SQL:    "SELECT arrayStringConcat(groupArray(formatRow('TSV', *))) FROM shown SETTINGS max_threads = 1",
		Tables: []native.Table{{Name: "shown", Blocks: blocks}},
	}
	Must(t, conn.Do(t.Context(), query, func(p native.Packet) error {
		if p.Kind == native.Data && p.Block.Rows > 0 {
			field := p.Block.Columns[0].Data
			_, width := binary.Uvarint(field)
			text += string(field[width:])
		}
		return nil
	}))
	return text
}

// Eventually fails the test unless check soon finds nothing wrong.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	err := check()
	for deadline := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(20 * time.Millisecond)
	}
	Must(t, err)
}

// NoStages returns an error if any member still runs a stage.
func NoStages(ctx context.Context, nodes *testcluster.Cluster) error {
	return nodes.Each(func(node *testcluster.Node) error {
		running, err := node.Query(ctx, "SELECT query_id, query FROM system.processes WHERE position(query_id, {mark:String})",
			url.Values{"param_mark": {shardexec.StagePrefix("")}})
		if err == nil && running != "" {
			return errors.New("still running: " + running)
		}
		return err
	})
}

// Quiet waits until all nodes are healthy, and no query, memory, file or busy connection is left.
func (r *Rig) Quiet(t *testing.T) {
	t.Helper()
	Eventually(t, func() error {
		usage := r.Executor.Usage()
		if usage.IdleConnections = 0; usage != (shardexec.Usage{}) {
			return fmt.Errorf("still held: %+v", usage)
		}
		for _, node := range r.Cluster.Nodes() {
			if status := node.Status(); !status.Healthy || status.Running > 0 {
				return fmt.Errorf("%s: %+v", node.Name, status)
			}
		}
		return NoStages(t.Context(), r.Nodes)
	})
}
