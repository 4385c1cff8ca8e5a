// Package nativedoor tests the native protocol's front door, and judges it by one node.
package nativedoor

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/internal/testcluster"
	"shardwise/proxy/access"
	"shardwise/rewrite/stage"
)

// joined is a FROM clause that the Distributed engine refuses.
const joined = " FROM items_all AS i JOIN orders_all AS o ON i.order_id = o.id JOIN users_all AS u ON o.user_id = u.id "

// pair is two sessions that are sent the same statements: one on the proxy, and one on the reference.
type pair struct {
	*testing.T
	env              *e2e.Env
	proxy, reference *native.Conn
	// printer turns blocks into text, whatever the sessions' settings.
	printer *native.Conn
}

func dial(t *testing.T, address string, options native.Options) *native.Conn {
	t.Helper()
	options.Address = address
	conn, err := native.Dial(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func open(t *testing.T, env *e2e.Env, options native.Options) pair {
	t.Helper()
	options.Database = cmp.Or(options.Database, env.Database)
	reference := env.Cluster.Reference.NativeAddr()
	return pair{t, env, dial(t, env.NativeAddr, options), dial(t, reference, options), dial(t, reference, native.Options{})}
}

// result is a whole answer.
type result struct {
	blocks   answer.Blocks
	progress native.Progress
	profile  native.Profile
}

func run(ctx context.Context, conn *native.Conn, q native.Query) (result, error) {
	r := result{blocks: answer.Blocks{}}
	err := conn.Do(ctx, &q, func(p native.Packet) error {
		if p.Kind == native.ProfilePacket {
			r.profile = p.Profile
		}
		r.progress.Rows += p.Progress.Rows
		r.progress.WroteRows += p.Progress.WroteRows
		return r.blocks.Add(p)
	})
	return r, err
}

// text returns the first cell of an answer, which must be a String.
func text(t *testing.T, conn *native.Conn, sql string) string {
	t.Helper()
	r, err := run(t.Context(), conn, native.Query{SQL: sql})
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return access.AppendRows(nil, r.blocks[native.Data][1])[0][0]
}

func (p pair) table(r result) answer.Table {
	p.Helper()
	table, err := r.blocks.Print(p.Context(), p.printer)
	if err != nil {
		p.Fatal(err)
	}
	return table
}

// compare fails unless both sessions answer, and alike.
func (p pair) compare(q native.Query, order answer.Order) (got, want result) {
	p.Helper()
	want, err := run(p.Context(), p.reference, q)
	if err != nil {
		p.Fatalf("the reference: %s\n%v", q.SQL, err)
	}
	if got, err = run(p.Context(), p.proxy, q); err == nil {
		err = answer.CompareTables(p.table(got), p.table(want), order)
	}
	if err != nil {
		p.Errorf("%s\n%v", q.SQL, err)
	}
	return got, want
}

// same compares statements whose rows come in a fixed order.
func (p pair) same(statements ...string) {
	p.Helper()
	for _, sql := range statements {
		p.compare(native.Query{SQL: sql}, answer.OrderedIf(true))
	}
}

// route says how the proxy answered the latest query.
func (p pair) route() stage.Route { return p.env.Proxy.Queries().Recent()[0].Route }

func wantCode(t *testing.T, err error, want exception.Code) {
	t.Helper()
	if exception.CodeOf(err) != want {
		t.Errorf("got %v, want code %d", err, want)
	}
}

// awaitRunning waits until the shards run some query that has the mark in its text, or none.
func awaitRunning(t *testing.T, env *e2e.Env, mark string, running bool) {
	t.Helper()
	count := fmt.Sprintf("SELECT count() FROM clusterAllReplicas(%s, system.processes) WHERE position(query, unhex('%x')) > 0 AND query NOT LIKE '%%processes%%'", testcluster.Name, mark)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		got, err := env.Cluster.Members()[0].Query(t.Context(), count, nil)
		if err != nil {
			t.Fatal(err)
		}
		if (got != "0\n") == running {
			return
		}
	}
	t.Fatalf("the shards never came to running = %t for %q", running, mark)
}
