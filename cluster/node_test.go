package cluster

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
)

func newServers(t *testing.T, shards, replicas int) *testcluster.Cluster {
	return testcluster.New(t, testcluster.Options{Shards: shards, Replicas: replicas})
}

func (f *fixture) picks(shard int, want *Node, avoid ...*Node) {
	f.Helper()
	for range 20 {
		if got, err := f.Pick(shard, avoid...); got != want {
			f.Fatalf("the choice is %+v (%v), not %s", got, err, want.Name)
		}
	}
}

func TestLeastLoadedCurrentReplicaIsPicked(t *testing.T) {
	f := newFixture(t)
	f.open(idle, "health: {interval: 1h, max_lag: 10s}")
	first, second := f.Nodes()[2], f.Nodes()[3]
	first.Begin()
	f.picks(1, second)
	f.picks(1, first, second)
	second.changeHealth(func(h *health) { h.lag = time.Minute })
	f.picks(1, first)
	first.End()
	_, err := f.Pick(1, first)
	f.expect(exception.CodeOf(err) == exception.AllConnectionTriesFail && strings.Contains(err.Error(), "Shard 2 ") &&
		strings.Contains(err.Error(), second.Name+" lags by 1m"), "the error is %v", err)
}

func TestNodeThatCaughtUpIsReadAgain(t *testing.T) {
	f := newFixture(t)
	f.open(idle, "health: {interval: 1h}", signIn("documented"))
	// These servers have no Keeper, so none of their tables can lag.
	n := f.Nodes()[0]
	pretended := *n.schema.Load()
	pretended.replicated = true
	n.schema.Store(&pretended)
	n.changeHealth(func(h *health) { h.lag = time.Hour })
	n.measureLag(t.Context())
	f.expect(n.Status().Healthy && n.Status().Lag == 0, "the node's state is %+v", n.Status())
}

func TestNodesFailAndComeBack(t *testing.T) {
	f := newFixtureOn(t, newServers(t, 1, 2))
	f.shard("t", "k UInt32", "k", "VALUES (1)")
	f.open(eager, "health: {interval: 20ms, timeout: 1s}")
	first, second, servers := f.Nodes()[0], f.Nodes()[1], f.servers.Members()

	servers[0].Kill()
	f.eventually("the dead node is noticed", func() bool { return !first.Status().Healthy })
	f.picks(0, second)
	home, _ := f.Home()
	f.expect(home == second && f.Ready() == nil, "the other replica does not take over")
	f.expect(f.confirms(f.Catalog(), "t", second) && !f.confirms(f.Catalog(), "t", first), "confirmation does not follow the replica")
	f.on(f.server(1), "CREATE VIEW meanwhile AS SELECT 1")
	f.eventually("DDL is still noticed", func() bool { return f.table("meanwhile") != nil })

	alive := second.Alive()
	servers[1].Freeze()
	f.expect(!f.confirms(f.Catalog(), "t", second), "a frozen node confirms")
	f.expect(alive.Err() != nil && f.Ready() != nil, "the frozen node is not given up")
	f.expect(f.table("t") != nil, "the catalog is lost with the nodes")

	servers[1].Thaw()
	f.must(servers[0].Restart(t.Context()))
	f.eventually("both come back", func() bool {
		return first.Status().Healthy && second.Status().Healthy && second.Alive().Err() == nil && f.confirms(f.Catalog(), "t")
	})
}

func TestStartWithEveryNodeDown(t *testing.T) {
	f := newFixtureOn(t, newServers(t, 1, 1))
	f.servers.Members()[0].Kill()
	c, err := Open(t.Context(), f.parse(f.servers.ProxyConfig()), slog.New(slog.DiscardHandler))
	f.must(err)
	defer c.Close()
	f.expect(c.Ready() != nil, "it is ready")
	f.must(f.servers.Members()[0].Restart(t.Context()))
	f.eventually("it gets ready", func() bool { return c.Ready() == nil })
}

func TestSeedsGiveTheShape(t *testing.T) {
	f := newFixture(t)
	closed, err := testcluster.ReservePort()
	f.must(err)
	defer func() { _ = closed.Close() }()
	seed := shared.Members()[3]
	text := fmt.Sprintf("clusters:\n  main:\n    seeds: [{host: %s, native_port: %d}, {host: %[1]s, http_port: %[3]d, native_port: %[4]d}]\n",
		testcluster.Host, closed.Number, seed.HTTPPort, seed.NativePort)
	f.openWith(f.parse(text, idle))
	for i, server := range shared.Members() {
		n := f.Nodes()[i]
		f.expect(n.HTTPAddr == server.HTTPAddr() && n.NativeAddr == server.NativeAddr() && n.Shard == server.Shard-1, "%s is at %s and %s", server.Name(), n.HTTPAddr, n.NativeAddr)
	}
	f.expect(fmt.Sprint(f.Catalog().Weights) == "[1 2]", "the weights are %v", f.Catalog().Weights)
	_, err = Open(t.Context(), f.parse(text, "remote_name: typo"), slog.New(slog.DiscardHandler))
	f.expect(err != nil && strings.Contains(err.Error(), "no cluster named typo"), "the error is %v", err)
}
