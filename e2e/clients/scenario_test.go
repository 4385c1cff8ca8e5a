// Package clients puts real client libraries through one scenario.
package clients

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/testcluster"
)

// client is a library, reduced to what the scenario needs.
type client interface {
	// query returns each cell as text. If text is not empty, it is bound to {text:String}.
	query(ctx context.Context, sql, text string) ([][]string, error)
	insert(ctx context.Context, table string, id uint64, text string) error
	// start returns without waiting for the answer. Cancel stops the query in the library's own way.
	start(ctx context.Context, sql, id string) (cancel func() error, err error)
}

const (
	awkwardText = `o'clock \ 山茶 ; -- "x"`
	// The tables are sharded by different keys, so the Distributed engine refuses this join.
	joinSQL = `SELECT u.country AS country, count() AS n, sum(i.qty) AS units
		FROM items_all AS i JOIN orders_all AS o ON i.order_id = o.id JOIN users_all AS u ON o.user_id = u.id
		%s GROUP BY country ORDER BY country`
	slowSQL = `SELECT count() FROM (SELECT id FROM slow_all WHERE sleepEachRow(0.5) + id > 0) AS o
		JOIN users_all AS u ON o.id = u.id SETTINGS max_block_size = 1`
)

func startShop(t *testing.T) *e2e.Env {
	// Without this a Distributed table delivers rows some time after their INSERT.
	const foreground = "<profiles><default><distributed_foreground_insert>1</distributed_foreground_insert></default></profiles>"
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 2, Users: foreground}, Shop: true})
	err := env.Cluster.Exec(t.Context(),
		"CREATE TABLE shop.notes_local (id UInt64, text String) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE shop.notes_all AS shop.notes_local ENGINE = Distributed("+testcluster.Name+", shop, notes_local, id)",
		// No block is smaller than a granule.
		"CREATE TABLE shop.slow_local ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1 AS SELECT number AS id FROM numbers(1000)",
		"CREATE TABLE shop.slow_all AS shop.slow_local ENGINE = Distributed("+testcluster.Name+", shop, slow_local)")
	if err == nil {
		err = env.Proxy.Settle(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func httpAddress(env *e2e.Env) string { return strings.TrimPrefix(env.URL, "http://") }

// rawRows splits a result in the TSVRaw format.
func rawRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}

func runScenario(t *testing.T, env *e2e.Env, c client) {
	expect := func(sql, text string, want [][]string) {
		t.Helper()
		if got, err := c.query(t.Context(), sql, text); err != nil || len(want) == 0 || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s\ngot %q, %v\nwant %q", sql, got, err, want)
		}
	}
	expectAsOneNode := func(sql, text string) {
		t.Helper()
		want, err := env.Expected(t.Context(), sql, url.Values{"default_format": {"TSVRaw"}, "param_text": {text}})
		if err != nil {
			t.Fatal(err)
		}
		expect(sql, text, rawRows(want))
	}

	expectAsOneNode("SELECT version(), timezone()", "")
	expectAsOneNode("SELECT name FROM system.tables WHERE database = 'shop' AND endsWith(name, '_all') ORDER BY name", "")
	expectAsOneNode("SELECT name, type FROM system.columns WHERE database = 'shop' AND table = 'users_all' ORDER BY position", "")
	expectAsOneNode(fmt.Sprintf(joinSQL, ""), "")
	expectAsOneNode(fmt.Sprintf(joinSQL, "WHERE startsWith(u.name, {text:String})"), "o'clock")

	note := t.Name() + awkwardText
	for _, id := range []uint64{2, 3} {
		if err := c.insert(t.Context(), "notes_all", id, note); err != nil {
			t.Fatal(err)
		}
	}
	expect("SELECT n.id AS id, n.text AS text FROM notes_all AS n JOIN orders_all AS o ON n.id = o.id WHERE n.text = {text:String} ORDER BY id",
		note, [][]string{{"2", note}, {"3", note}})

	if _, err := c.query(t.Context(), "SELECT * FROM orders_all AS o JOIN nothing AS n ON o.id = n.id", ""); err == nil || !strings.Contains(err.Error(), "60") {
		t.Errorf("an unknown table gave %v, want code 60", err)
	}

	cancel, err := c.start(t.Context(), slowSQL, strings.ReplaceAll(t.Name(), "/", "."))
	if err != nil {
		t.Fatal(err)
	}
	awaitSlowQueries(t, env, true)
	if err := cancel(); err != nil {
		t.Error(err)
	}
	awaitSlowQueries(t, env, false)
	expectAsOneNode("SELECT count() FROM orders_all", "")
}

// awaitSlowQueries waits until the shards run some part of slowSQL, or none.
func awaitSlowQueries(t *testing.T, env *e2e.Env, running bool) {
	t.Helper()
	const count = "SELECT count() FROM clusterAllReplicas(" + testcluster.Name + ", system.processes) WHERE match(query, 'sleepEachRow[(]0[.]5[)]') AND query_kind = 'Select'"
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		got, err := env.Cluster.Members()[0].Query(t.Context(), count, nil)
		if err != nil {
			t.Fatal(err)
		}
		if (got != "0\n") == running {
			return
		}
	}
	t.Fatalf("the shards never came to running = %t", running)
}
