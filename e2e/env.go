// Package e2e tests the whole product on real nodes, and judges it by one node that holds all the rows.
package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/config"
	"shardwise/internal/launch"
	"shardwise/internal/native"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// RouteHeader says how the proxy answered a statement.
const RouteHeader = "X-Shardwise-Route"

// Options describe an Env.
type Options struct {
	// Cluster always gets a reference node.
	Cluster testcluster.Options
	// Shop loads the shop, and makes it the default database of Query and Compare.
	Shop bool
	// Config follows the `clusters:` section. Indented by four spaces it adds keys to the cluster.
	Config string
}

// Env is a cluster, its reference node, and a proxy in this process. All end with the test.
type Env struct {
	Cluster *testcluster.Cluster
	// Clusters is the `clusters:` section that WithProxy uses.
	Clusters string
	Proxy    *launch.Proxy
	// URL and NativeAddr are the proxy's front doors.
	URL, NativeAddr string
	AdminURL        string
	// Database is used where a query's parameters name none.
	Database string
}

// Start returns when the proxy knows all about the tables. After loading more, call Proxy.Settle.
func Start(t testing.TB, options Options) *Env {
	t.Helper()
	options.Cluster.Reference = true
	env := Env{Cluster: testcluster.New(t, options.Cluster), Database: "default"}
	env.Clusters = env.Cluster.ProxyConfig()
	if options.Shop {
		env.Database = shop.Database
		if err := shop.Load(t.Context(), env.Cluster); err != nil {
			t.Fatal(err)
		}
	}
	return env.WithProxy(t, options.Config)
}

// WithProxy starts another proxy on the same cluster. The text is as in Options.Config.
func (e Env) WithProxy(t testing.TB, text string) *Env {
	t.Helper()
	cfg, err := config.Parse([]byte("listen: {http: '127.0.0.1:0', native: '127.0.0.1:0'}\n" + e.Clusters + text))
	if err != nil {
		t.Fatal(err)
	}
	cfg.Log = config.Log{Level: "error", Format: "text"}
	if e.Proxy, err = launch.StartSettled(t.Context(), cfg, t.Output()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Proxy.Stop(); err != nil {
			t.Error(err)
		}
	})
	e.URL, e.NativeAddr, e.AdminURL = e.Proxy.URL(), e.Proxy.NativeAddr(), "http://"+e.Proxy.AdminAddr()
	return &e
}

// Query asks the proxy over HTTP. The format defaults to answer.Format. Params may be nil.
func (e *Env) Query(ctx context.Context, sql string, params url.Values) (testcluster.Response, error) {
	return testcluster.Post(ctx, e.URL, sql, e.withDefaults(params))
}

// Expected is the reference node's answer to what Query sends, without the proxy's own settings.
func (e *Env) Expected(ctx context.Context, sql string, params url.Values) (string, error) {
	params = e.withDefaults(params)
	maps.DeleteFunc(params, func(name string, _ []string) bool { return strings.HasPrefix(name, syntax.OwnSettingPrefix) })
	return e.Cluster.Reference.Query(ctx, sql, params)
}

// Compare fails unless both the proxy and the reference answer, and alike.
func (e *Env) Compare(ctx context.Context, sql string, params url.Values, order answer.Order) (stage.Route, error) {
	want, err := e.Expected(ctx, sql, params)
	if err != nil {
		return "", fmt.Errorf("the reference: %w", err)
	}
	got, err := e.Query(ctx, sql, params)
	if err == nil {
		err = answer.Compare(got.Body, want, order)
	}
	return stage.Route(got.Header.Get(RouteHeader)), err
}

func (e *Env) withDefaults(params url.Values) url.Values {
	all := url.Values{"database": {e.Database}, "default_format": {answer.Format}}
	maps.Copy(all, params)
	return all
}

// CompareNative is Compare over the native protocol.
func (e *Env) CompareNative(ctx context.Context, sql string, params url.Values, order answer.Order) error {
	settings := map[string]string{}
	for name := range params {
		settings[name] = params.Get(name)
	}
	got, err := e.askNative(ctx, e.NativeAddr, sql, settings)
	if err != nil {
		return err
	}
	maps.DeleteFunc(settings, func(name, _ string) bool { return strings.HasPrefix(name, syntax.OwnSettingPrefix) })
	want, err := e.askNative(ctx, e.Cluster.Reference.NativeAddr(), sql, settings)
	if err != nil {
		return fmt.Errorf("the reference: %w", err)
	}
	return answer.CompareTables(got, want, order)
}

func (e *Env) askNative(ctx context.Context, address, sql string, settings map[string]string) (table answer.Table, err error) {
	use := func(address string, do func(*native.Conn) error) error {
		conn, err := native.Dial(ctx, native.Options{Address: address, Database: e.Database})
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		return do(conn)
	}
	blocks := answer.Blocks{}
	err = use(address, func(conn *native.Conn) error {
		return conn.Do(ctx, &native.Query{SQL: sql, Settings: native.SettingsOf(settings)}, blocks.Add)
	})
	if err == nil {
		err = use(e.Cluster.Reference.NativeAddr(), func(printer *native.Conn) error {
			table, err = blocks.Print(ctx, printer)
			return err
		})
	}
	return table, err
}
