package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"shardwise/internal/config"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/catalog"
)

// shared has two shards, weighing 1 and 2, of two replicas. Each test makes a database of its own there.
var shared *testcluster.Cluster

func TestMain(m *testing.M) {
	var err error
	shared, err = testcluster.Start(context.Background(), testcluster.Options{
		Weights: []int{1, 2}, Replicas: 2, Users: accounts(),
		Config: `<remote_servers><other><shard><replica><host>127.0.0.1</host><port>1</port></replica></shard></other></remote_servers>` +
			`<macros><cluster>main</cluster></macros>`,
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = shared.Close()
	os.Exit(status)
}

// fixture is a database on some nodes.
type fixture struct {
	*testing.T
	*Cluster
	servers  *testcluster.Cluster
	database string
}

func newFixture(t *testing.T) *fixture { return newFixtureOn(t, shared) }

func newFixtureOn(t *testing.T, servers *testcluster.Cluster) *fixture {
	f := &fixture{T: t, servers: servers, database: "db"}
	f.must(servers.Exec(t.Context(), "CREATE DATABASE db ENGINE = Atomic"))
	if servers == shared {
		t.Cleanup(func() { f.must(servers.Exec(context.Background(), "DROP DATABASE db")) })
	}
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Keys of the configuration that make the background work fast, or keep it out of a test's way.
const (
	eager = "catalog: {interval: 20ms}"
	idle  = "catalog: {interval: 1h}"
)

func (f *fixture) parse(text string, keys ...string) *config.Cluster {
	f.Helper()
	for _, key := range keys {
		text += "    " + key + "\n"
	}
	cfg, err := config.Parse([]byte("listen: {http: '127.0.0.1:0'}\n" + text))
	f.must(err)
	return cfg.Clusters[testcluster.Name]
}

func (f *fixture) open(keys ...string) { f.openWith(f.parse(f.servers.ProxyConfig(), keys...)) }

func (f *fixture) openWith(cfg *config.Cluster) {
	f.Helper()
	var err error
	f.Cluster, err = Open(f.Context(), cfg, slog.New(slog.NewTextHandler(f.Output(), nil)))
	f.must(err)
	f.Cleanup(f.Close)
	f.settle()
}

func (f *fixture) settle() {
	f.Helper()
	_, err := f.Settle(f.Context())
	f.must(err)
}

// on runs statements straight on some servers, and returns the last answer.
func (f *fixture) on(servers []*testcluster.Node, statements ...string) (answer string) {
	f.Helper()
	for _, server := range servers {
		for _, sql := range statements {
			var err error
			settings := url.Values{"database": {f.database}, "mutations_sync": {"1"}, "distributed_foreground_insert": {"1"}, "async_insert": {"0"}}
			if answer, err = server.Query(f.Context(), sql, settings); err != nil {
				f.Fatalf("%s: %v", sql, err)
			}
		}
	}
	return strings.TrimSpace(answer)
}

func (f *fixture) everywhere(statements ...string) {
	f.Helper()
	f.on(f.servers.Members(), statements...)
}

func (f *fixture) server(index int) []*testcluster.Node { return f.servers.Members()[index : index+1] }

// shard makes NAME over NAME_local, and fills it through the Distributed engine.
func (f *fixture) shard(name, columns, key, rows string) {
	f.Helper()
	f.everywhere(
		fmt.Sprintf("CREATE TABLE %s_local (%s) ENGINE = MergeTree ORDER BY tuple() SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1", name, columns),
		fmt.Sprintf("CREATE TABLE %s AS %[1]s_local ENGINE = Distributed(main, db, %[1]s_local, %s)", name, key))
	f.on(f.server(0), "INSERT INTO "+name+" "+rows)
}

func (f *fixture) name(table string) catalog.Name {
	return catalog.Name{Database: f.database, Table: table}
}

func (f *fixture) table(name string) *catalog.Table { return f.Catalog().Tables[f.name(name)] }

// confirms asks some nodes, or all, about what the present catalog says of a table.
func (f *fixture) confirms(cat *catalog.Catalog, table string, nodes ...*Node) bool {
	f.Helper()
	if nodes == nil {
		nodes = f.Nodes()
	}
	failed, err := f.Confirm(f.Context(), cat, []catalog.Name{f.name(table)}, nodes)
	f.must(err)
	return len(failed) == 0
}

func (f *fixture) expect(holds bool, format string, args ...any) {
	f.Helper()
	if !holds {
		f.Errorf(format, args...)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("it never happened that ", what)
		}
	}
}

func (f *fixture) advised(table, phrase string) {
	f.Helper()
	for _, advice := range f.Advice() {
		if advice.Table == f.name(table) && strings.Contains(advice.Problem, phrase) {
			return
		}
	}
	f.Errorf("no advice on %s says %q: %v", table, phrase, f.Advice())
}
