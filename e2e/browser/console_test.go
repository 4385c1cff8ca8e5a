//go:build browser

// Package browser tests the console in Chromium. SCREENSHOTS names a folder that keeps pictures of it.
package browser

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/testcluster"
)

// The last is listed first.
var queries = []string{
	"SELECT 1 AS `<img src=x onerror=alert(1)>`, 'hunter2'",
	"SELECT missing FROM users_all",
	"WITH RECURSIVE r AS (SELECT min(id) AS n FROM users_all UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
	"SELECT name, region FROM countries ORDER BY name LIMIT 10",
	"SELECT kind, uniqExact(user_id) FROM events_all GROUP BY kind",
	"SELECT * FROM orders_all ORDER BY amount DESC, id LIMIT 20",
	"SELECT method, sum(p.amount) FROM payments_all AS p JOIN users_all AS u ON u.id = p.user_id GROUP BY method",
	`SELECT u.country AS country, count() AS lines, sum(i.price * i.qty) AS revenue
FROM users_all AS u JOIN orders_all AS o ON o.user_id = u.id JOIN items_all AS i ON i.order_id = o.id
GROUP BY country ORDER BY revenue DESC LIMIT 5`,
	`SELECT p.category AS category, uniq(e.ip) AS visitors FROM events_all AS e JOIN products_all AS p ON p.id = e.product_id
WHERE e.user_id IN (SELECT user_id FROM payments_all WHERE amount > (SELECT avg(amount) * 1.9 FROM orders_all)) GROUP BY category`,
}

func TestConsole(t *testing.T) {
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatal(err)
	}
	work := t.TempDir()
	if err := os.CopyFS(work, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	run := func(program string, arguments ...string) {
		command := exec.CommandContext(t.Context(), program, arguments...)
		command.Dir = work
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	run("npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")

	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 3, Replicas: 2}, Shop: true, Config: "admin: {operators: {ann: secret}}\n"})
	env.Cluster.Shards[2][1].Kill()
	for _, sql := range queries {
		for range 2 { // the second run has a cached plan, as most do
			if _, err := env.Query(t.Context(), sql, nil); (err != nil) != (sql == queries[1]) {
				t.Fatalf("%s: %v", sql, err)
			}
		}
	}
	slow, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		_, _ = env.Query(slow, "SELECT max(sleepEachRow(0.02)) FROM events_all", url.Values{"function_sleep_max_microseconds_per_block": {"0"}})
	}()
	run("node", "console.mjs", chromium, env.AdminURL, cmp.Or(os.Getenv("SCREENSHOTS"), work))
}
