// Package faults_test runs a mixed load through the proxy while its nodes and connections fail.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shardwise/internal/config"
	"shardwise/internal/launch"
	"shardwise/internal/stagetest"
	"shardwise/internal/testcluster"
)

var (
	queries = flag.Int("queries", 400, "the least number of statements to send")
	seed    = flag.Uint64("seed", 1, "the seed of the statements and the faults")
)

const (
	clients  = 6
	database = "faults"
	// The exchange memory is small enough to make the larger shuffles spill.
	settings = `    health: {interval: 100ms, timeout: 1s}
listen: {http: '127.0.0.1:0', native: '127.0.0.1:0'}
limits: {exchange_memory: 2MiB}
log: {level: error, format: text}
`
)

var dataset = testcluster.Dataset{Database: database, Tables: []testcluster.Table{
	{
		Name: "events", Local: "events_local", Engine: "MergeTree ORDER BY id", ShardingKey: "id",
		Columns: "id UInt64, person UInt64, kind LowCardinality(String), amount Int64, note String",
		Rows:    "SELECT number AS id, cityHash64(number) % 5000, toString(number % 7), number % 101, hex(SHA256(toString(number))) FROM numbers(40000)",
	},
	{
		Name: "people", Local: "people_local", Engine: "MergeTree ORDER BY id", ShardingKey: "id",
		Columns: "id UInt64, city UInt8", Rows: "SELECT number AS id, number % 13 FROM numbers(5000)",
	},
	{Name: "cities", Engine: "MergeTree ORDER BY id", Columns: "id UInt8, name String", Rows: "SELECT number, concat('city ', toString(number)) FROM numbers(13)"},
	{Name: "journal", Engine: "MergeTree ORDER BY entry", Columns: "entry UInt64, events UInt64", Rows: "SELECT 0, 0 WHERE 0"},
}}

func TestFaults(t *testing.T) {
	nodes := testcluster.New(t, testcluster.Options{Shards: 2, Replicas: 2, Reference: true})
	stagetest.Must(t, nodes.Load(t.Context(), dataset))
	relays, clusters := stagetest.Interpose(t, nodes)
	load := newLoad(t, nodes.Reference)
	goroutines := runtime.NumGoroutine()

	cfg, err := config.Parse([]byte(clusters + settings))
	stagetest.Must(t, err)
	proxy, err := launch.StartSettled(t.Context(), cfg, t.Output())
	stagetest.Must(t, err)
	stop := sync.OnceValue(proxy.Stop)
	t.Cleanup(func() { _ = stop() })

	faults := &faults{t: t, nodes: nodes.Members(), relays: relays}
	calm, endFaults := context.WithCancel(t.Context())
	var breaking, sending sync.WaitGroup
	for shard, replicas := range nodes.Shards {
		breaking.Go(func() { faults.breakNodes(calm, shard, replicas) })
	}
	breaking.Go(func() { faults.resetConnections(calm) })
	var sent atomic.Int64
	for i := range uint64(clients) {
		sending.Go(func() {
			random := rand.New(rand.NewPCG(*seed, i))
			doors := []door{newHTTPDoor(proxy.URL()), newNativeDoor(proxy.NativeAddr())}
			for sent.Load() < int64(*queries) || !faults.allSeen() {
				load.send(random, doors, sent.Add(1))
			}
			for _, d := range doors {
				d.close()
			}
		})
	}
	sending.Wait()
	endFaults()
	breaking.Wait()
	t.Logf("%d statements: %v; %v", sent.Load(), load, faults)

	load.checkJournal(nodes.Members())
	stagetest.Eventually(t, func() error { return stagetest.NoStages(t.Context(), nodes) })
	stagetest.Eventually(t, func() error { return holdsNothing(t.Context(), proxy) })
	stagetest.Must(t, stop())
	stagetest.Eventually(t, func() error {
		for node, r := range relays {
			if open := r.HTTP.Open() + r.Native.Open(); open > 0 {
				return fmt.Errorf("%d connections to %s are left", open, node.Name())
			}
		}
		if left := runtime.NumGoroutine() - goroutines; left > 0 {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
			return fmt.Errorf("%d goroutines are left:\n%s", left, &stacks)
		}
		return nil
	})
}

func holdsNothing(ctx context.Context, proxy *launch.Proxy) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+proxy.AdminAddr()+"/metrics", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	for _, gauge := range []string{"queries_running", "connections", "exchange_memory_bytes", "spill_bytes"} {
		if !strings.Contains(string(metrics), "\nshardwise_"+gauge+" 0\n") {
			return fmt.Errorf("the metric %s is not 0", gauge)
		}
	}
	return err
}

// faults breaks one replica of each shard at a time, and resets connections to all.
type faults struct {
	t              *testing.T
	nodes          []*testcluster.Node
	relays         map[*testcluster.Node]stagetest.Relays
	kills, freezes atomic.Int64
}

func pause(ctx context.Context, random *rand.Rand, longest time.Duration) {
	select {
	case <-time.After(time.Duration(random.Int64N(int64(longest)))):
	case <-ctx.Done():
	}
}

func (f *faults) breakNodes(ctx context.Context, shard int, replicas []*testcluster.Node) {
	random := rand.New(rand.NewPCG(*seed, clients+1+uint64(shard)))
	for turn := 0; ctx.Err() == nil; turn++ {
		// Each replica is killed and then frozen, starting with the clients' home.
		node := replicas[turn/2%len(replicas)]
		if pause(ctx, random, 4*time.Second); turn%2 == 0 {
			node.Kill()
			pause(ctx, random, time.Second)
			if err := node.Restart(f.t.Context()); err != nil {
				f.t.Error(err)
			}
			f.kills.Add(1)
		} else {
			node.Freeze()
			pause(ctx, random, 4*time.Second)
			node.Thaw()
			f.freezes.Add(1)
		}
	}
}

func (f *faults) resetConnections(ctx context.Context) {
	random := rand.New(rand.NewPCG(*seed, clients))
	for ctx.Err() == nil {
		r := f.relays[f.nodes[random.IntN(len(f.nodes))]]
		[]*stagetest.Relay{r.HTTP, r.Native}[random.IntN(2)].Cut(1 + random.IntN(1<<(6+random.IntN(16))))
		pause(ctx, random, 400*time.Millisecond)
	}
	for _, r := range f.relays {
		r.HTTP.Cut(0)
		r.Native.Cut(0)
	}
}

func (f *faults) resets() (count int) {
	for _, r := range f.relays {
		count += r.HTTP.Cuts() + r.Native.Cuts()
	}
	return count
}

func (f *faults) allSeen() bool {
	return f.kills.Load() >= 2 && f.freezes.Load() >= 2 && f.resets() >= 10
}

func (f *faults) String() string {
	return fmt.Sprintf("%d kills, %d freezes, %d resets", f.kills.Load(), f.freezes.Load(), f.resets())
}
