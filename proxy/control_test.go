package proxy_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
)

// endlessOn maps a statement that never ends to the number of queries that it runs on the nodes.
var endlessOn = map[string]int{endless: 2, strings.Replace(endless, "slow_all", "slow_local", 1): 1}

func TestStoppingAndLimits(t *testing.T) {
	t.Parallel()
	users := "<users><ann><password/>" + grants("SELECT ON *.*") + "</ann><bob><password/>" + grants("SELECT ON *.*") + "</bob></users>"
	env := startStore(t, e2e.Options{Cluster: testcluster.Options{Users: users}})
	for sql, queries := range endlessOn {
		t.Run("a client leaves", func(t *testing.T) {
			ctx, leave := context.WithCancel(t.Context())
			call{params: "query_id=left", body: sql}.start(ctx, env.URL)
			awaitOnNodes(t, env, "left", queries)
			leave()
			awaitOnNodes(t, env, "left", 0)
		})
		for _, killer := range []string{"ann", "default"} {
			t.Run("killed by "+killer, func(t *testing.T) {
				const kill = "KILL QUERY WHERE query_id = 'doomed' "
				done := call{params: "user=ann&query_id=doomed", body: sql}.start(t.Context(), env.URL)
				awaitOnNodes(t, env, "doomed", queries)
				post(t, env, "user=bob", kill+"SYNC").lacks(t, "finished")
				post(t, env, "user=ann&password=wrong", kill).fails(t, exception.AuthenticationFailed)
				post(t, env, "user="+killer, "KILL QUERY WHERE query_id = 'other'").is(t, "")
				post(t, env, "user="+killer, kill+"TEST").has(t, "unknown_status\tdoomed\tann\t")
				post(t, env, "user=ann&query_id=doomed", join).fails(t, exception.QueryIDInUse)
				awaitOnNodes(t, env, "doomed", queries)

				post(t, env, "user="+killer, kill+"SYNC FORMAT CSVWithNames").has(t, `"kill_status","query_id","user","query"`, `"finished","doomed","ann"`)
				(<-done).fails(t, exception.QueryWasCancelled)
				awaitOnNodes(t, env, "doomed", 0)
			})
		}
		t.Run("run time", func(t *testing.T) {
			post(t, env, "query_id=late&max_execution_time=0.2", sql).fails(t, exception.TimeoutExceeded)
			post(t, env.WithProxy(t, "user_defaults: {limits: {max_run_time: 200ms}}\n"), "query_id=later", sql).fails(t, exception.TimeoutExceeded).has(t, "max_run_time")
			awaitOnNodes(t, env, "late", 0)
		})
	}
	t.Run("turns", func(t *testing.T) {
		env := env.WithProxy(t, "users: {ann: {limits: {max_concurrent: 1, max_queued: 1}}}\n")
		first := call{params: "user=ann&query_id=first", body: endless}.start(t.Context(), env.URL)
		awaitOnNodes(t, env, "first", 2)
		second := call{params: "user=ann", body: "SELECT 2"}.start(t.Context(), env.URL)
		eventually(t, "a query waits", func() bool {
			return strings.Contains(get(t, env.AdminURL+"/metrics").body, "shardwise_queries_queued 1")
		})
		post(t, env, "user=ann", "SELECT 3").fails(t, exception.TooManyQueries)
		post(t, env, "user=bob", "SELECT 4").is(t, "4\n")
		post(t, env, "user=ann", "KILL QUERY WHERE query LIKE '%sleepEachRow%'").has(t, "waiting\tfirst")
		(<-first).fails(t, exception.QueryWasCancelled)
		(<-second).is(t, "2\n")
	})
	t.Run("rate", func(t *testing.T) {
		env := env.WithProxy(t, "users: {ann: {limits: {max_per_minute: 1}}}\n")
		post(t, env, "user=ann&password=wrong", "SELECT 1").fails(t, exception.AuthenticationFailed)
		post(t, env, "user=ann", "SELECT 1").is(t, "1\n")
		post(t, env, "user=ann", "SELECT 1").fails(t, exception.QuotaExceeded)
	})
	t.Run("connections", func(t *testing.T) {
		env := env.WithProxy(t, "limits: {max_connections: 1}\n")
		held := dial(t, env, "")
		if _, err := (call{body: "SELECT 1"}).try(t.Context(), env.URL); err == nil {
			t.Error("a second connection was served")
		}
		must(t, held.Close())
		eventually(t, "there is room again", func() bool {
			got, _ := call{body: "SELECT 1"}.try(t.Context(), env.URL)
			return got.body == "1\n"
		})
	})
	t.Run("a reader that stalls", func(t *testing.T) {
		env := env.WithProxy(t, "timeouts: {client_write: 1s}\n")
		dial(t, env, "GET /?query_id=stalled&query=SELECT+*+FROM+system.numbers HTTP/1.1\r\nHost: proxy\r\n\r\n")
		awaitOnNodes(t, env, "stalled", 1)
		agree(t, env, "", join)
		awaitOnNodes(t, env, "stalled", 0)
	})
	t.Run("a stalled client's query is killed", func(t *testing.T) {
		for _, request := range []string{
			"GET /?query_id=stuck&query=SELECT+*+FROM+system.numbers HTTP/1.1\r\nHost: proxy\r\n\r\n",
			"POST /?query_id=stuck&query=INSERT+INTO+store.colours+FORMAT+CSV HTTP/1.1\r\nHost: proxy\r\nContent-Length: 9999999\r\n\r\n" + strings.Repeat("9,blue\n", 300_000),
		} {
			dial(t, env, request)
			awaitOnNodes(t, env, "stuck", 1)
			post(t, env, "", "KILL QUERY WHERE query_id = 'stuck'").has(t, "stuck")
			eventually(t, "the query ends", func() bool { return len(env.Proxy.Queries().Running()) == 0 })
			awaitOnNodes(t, env, "stuck", 0)
		}
		agree(t, env, "", "SELECT count() FROM colours")
	})
	t.Run("drain", func(t *testing.T) {
		env := env.WithProxy(t, "timeouts: {drain: 3s}\n")
		dial(t, env, "")
		long := call{params: "query_id=long", body: endless}.start(t.Context(), env.URL)
		short := call{params: "query_id=short", body: "SELECT sleep(1)"}.start(t.Context(), env.URL)
		awaitOnNodes(t, env, "short", 1)
		awaitOnNodes(t, env, "long", 2)
		stopped := make(chan error)
		go func() { stopped <- env.Proxy.Stop() }()
		eventually(t, "the proxy is not ready", func() bool { return get(t, env.AdminURL+"/readyz").status == http.StatusServiceUnavailable })
		(<-short).is(t, "0\n")
		(<-long).fails(t, exception.Aborted)
		must(t, <-stopped)
		awaitOnNodes(t, env, "long", 0)
	})
}

func TestHomeNodeFailsOver(t *testing.T) {
	t.Parallel()
	env := startStore(t, e2e.Options{
		Cluster: testcluster.Options{Shards: 1, Replicas: 2},
		Config:  "    health: {interval: 100ms, timeout: 500ms}\ntimeouts: {connect: 1s}\n",
	})
	post(t, env, "session_id=blank", "SELECT 1").is(t, "1\n")
	post(t, env, "session_id=set", "SET max_threads = 1").is(t, "")
	home := env.Cluster.Shards[0][0]
	home.Freeze()
	post(t, env, "", "SELECT getMacro('replica')").is(t, "2\n")
	home.Kill()
	agree(t, env, "", join)
	post(t, env, "session_id=blank", "SELECT getMacro('replica')").is(t, "2\n")
	post(t, env, "session_id=set", "SELECT 1").fails(t, exception.NetworkError).has(t, home.NativeAddr())
	get(t, env.AdminURL+"/readyz").is(t, "Ok.\n")

	env.Cluster.Shards[0][1].Kill()
	post(t, env, "", "SELECT 1").fails(t, exception.AllConnectionTriesFail)
	if got := get(t, env.AdminURL+"/readyz").has(t, "Shard 1"); got.status != http.StatusServiceUnavailable {
		t.Errorf("status %d", got.status)
	}
	get(t, env.AdminURL+"/healthz").is(t, "Ok.\n")
}
