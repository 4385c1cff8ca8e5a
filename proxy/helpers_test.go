package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

const (
	// join moves rows between shards, which the Distributed engine refuses.
	join = "SELECT u.name AS name, count() AS n, sum(o.amount) AS total FROM orders_all AS o JOIN users_all AS u ON o.user_id = u.id GROUP BY name ORDER BY name"
	// endless runs on every shard until it is stopped.
	endless = "SELECT sum(sleepEachRow(0.05)), max(id) FROM slow_all SETTINGS max_block_size = 1, preferred_block_size_bytes = 1"

	patience = 10 * time.Second
)

var store = testcluster.Dataset{Database: "store", Tables: []testcluster.Table{
	{
		Name: "users_all", Local: "users_local", Columns: "id UInt32, name String, secret String", Engine: "MergeTree ORDER BY id", ShardingKey: "id",
		Rows: "SELECT number AS id, concat('user \"', toString(number), '\"\\t') AS name, concat('secret', toString(number)) AS secret FROM numbers(8)",
	},
	{
		Name: "orders_all", Local: "orders_local", Columns: "id UInt32, user_id UInt32, amount Decimal(9, 2)", Engine: "MergeTree ORDER BY id", ShardingKey: "id",
		Rows: "SELECT number AS id, number * 7 % 10 AS user_id, number / 4 AS amount FROM numbers(100)",
	},
	{
		Name: "slow_all", Local: "slow_local", Columns: "id UInt32", Engine: "MergeTree ORDER BY id SETTINGS index_granularity = 1", ShardingKey: "id",
		Rows: "SELECT number AS id FROM numbers(4000)",
	},
	{Name: "colours", Columns: "id UInt32, colour String", Engine: "MergeTree ORDER BY id", Rows: "SELECT number AS id, ['red', 'green'][number + 1] AS colour FROM numbers(2)"},
}}

// startStore starts two shards, unless the options say otherwise, with the store on them.
func startStore(t *testing.T, options e2e.Options, after ...string) *e2e.Env {
	t.Helper()
	if options.Cluster.Shards == 0 {
		options.Cluster.Shards = 2
	}
	env, data := e2e.Start(t, options), store
	env.Database, data.After = store.Database, after
	must(t, env.Cluster.Load(t.Context(), data))
	must(t, env.Proxy.Settle(t.Context()))
	return env
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call is a request, spelled out. The database defaults to the store.
type call struct {
	method, params, body string
	header               map[string]string
}

// outcome is a response as it was on the wire.
type outcome struct {
	status int
	header http.Header
	body   string
	// broken is true if the body had no proper end.
	broken bool
}

var rawClient = &http.Client{Transport: &http.Transport{DisableCompression: true}}

func (c call) try(ctx context.Context, endpoint string) (outcome, error) {
	if c.method == "" {
		c.method = http.MethodPost
	}
	if !strings.Contains(c.params, "database=") {
		c.params += "&database=" + store.Database
	}
	request, err := http.NewRequestWithContext(ctx, c.method, endpoint+"/?"+strings.TrimPrefix(c.params, "&"), strings.NewReader(c.body))
	if err != nil {
		return outcome{}, err
	}
	for name, value := range c.header {
		request.Header.Set(name, value)
	}
	response, err := rawClient.Do(request)
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return outcome{response.StatusCode, response.Header, string(body), err != nil}, nil
}

func (c call) to(t *testing.T, endpoint string) outcome {
	t.Helper()
	got, err := c.try(t.Context(), endpoint)
	must(t, err)
	return got
}

// start sends a request in the background.
func (c call) start(ctx context.Context, endpoint string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		got, err := c.try(ctx, endpoint)
		if err != nil {
			got.body = err.Error()
		}
		done <- got
	}()
	return done
}

func post(t *testing.T, env *e2e.Env, params, sql string) outcome {
	t.Helper()
	return call{params: params, body: sql}.to(t, env.URL)
}

func (o outcome) code() exception.Code {
	code, _ := strconv.ParseInt(o.header.Get(chhttp.HeaderExceptionCode), 10, 32)
	return exception.Code(code)
}

func (o outcome) decoded(t *testing.T, framed bool) string {
	t.Helper()
	plain, err := chhttp.Decode(strings.NewReader(o.body), o.header.Get("Content-Encoding"), framed)
	must(t, err)
	var text bytes.Buffer
	if _, err = text.ReadFrom(plain); !o.broken {
		must(t, err)
	}
	return text.String()
}

func (o outcome) is(t *testing.T, body string) outcome {
	t.Helper()
	if o.status != http.StatusOK || o.broken || o.body != body {
		t.Fatalf("status %d, broken %t, body %q; want %q", o.status, o.broken, o.body, body)
	}
	return o
}

func (o outcome) has(t *testing.T, parts ...string) outcome {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(o.body, part) {
			t.Fatalf("no %q in %s", part, o.body)
		}
	}
	return o
}

func (o outcome) lacks(t *testing.T, parts ...string) outcome {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(o.body, part) {
			t.Fatalf("%q is in %s", part, o.body)
		}
	}
	return o
}

func (o outcome) fails(t *testing.T, code exception.Code) outcome {
	t.Helper()
	if o.code() != code {
		t.Fatalf("status %d, code %d, body %q; want code %d", o.status, o.code(), o.body, code)
	}
	return o
}

func (o outcome) by(t *testing.T, route stage.Route) outcome {
	t.Helper()
	if got := o.header.Get(e2e.RouteHeader); got != string(route) {
		t.Fatalf("the route was %q, not %q", got, route)
	}
	return o
}

// agree sends a statement to the proxy and to the reference, which must both answer, and alike.
func agree(t *testing.T, env *e2e.Env, params, sql string) outcome {
	t.Helper()
	want := call{params: params, body: sql}.to(t, env.Cluster.Reference.URL()).fails(t, 0)
	got := post(t, env, params, sql)
	if got.status != http.StatusOK || got.broken || got.body != want.body {
		t.Fatalf("%s with %q: status %d, broken %t, body %q; one node gives %q", sql, params, got.status, got.broken, got.body, want.body)
	}
	return got
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that " + what)
		}
	}
}

// awaitOnNodes waits until the nodes run so many queries for a client's id.
func awaitOnNodes(t *testing.T, env *e2e.Env, id string, want int) {
	t.Helper()
	eventually(t, fmt.Sprintf("the nodes run %d queries for %s", want, id), func() bool {
		running := 0
		for _, node := range env.Cluster.Members() {
			ids, err := node.Query(t.Context(), "SELECT query_id FROM system.processes WHERE startsWith(query_id, {id:String})", url.Values{"param_id": {id}})
			must(t, err)
			running += strings.Count(ids, "\n")
		}
		return running == want
	})
}

func get(t *testing.T, address string) outcome {
	t.Helper()
	return getWith(t, rawClient, address)
}

func getWith(t *testing.T, client *http.Client, address string) outcome {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	response, err := client.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return outcome{status: response.StatusCode, header: response.Header, body: string(body)}
}
