package proxy_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/internal/launch"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

const listen = "listen: {http: '127.0.0.1:0', native: '127.0.0.1:0'}\n"

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text))
	must(t, err)
	return cfg
}

func TestConfiguration(t *testing.T) {
	t.Parallel()
	env := startStore(t, e2e.Options{Cluster: testcluster.Options{Users: "<users><ann><password>node</password></ann></users>"}},
		"CREATE TABLE store.notes (id UInt32) ENGINE = Memory")
	for name, test := range map[string]func(*testing.T, *e2e.Env){
		"rules": testRules, "declared tables": testDeclaredTables, "mapped users": testMappedUsers,
		"reload": testReload, "TLS": testTLS, "log and metrics": testLogAndMetrics, "result cache": testResultCache,
	} {
		t.Run(name, func(t *testing.T) { test(t, env) })
	}
}

func testRules(t *testing.T, env *e2e.Env) {
	other := env.Cluster.Reference
	env = env.WithProxy(t, fmt.Sprintf(`  other:
    shards: [{replicas: [{host: 127.0.0.1, http_port: %d, native_port: %d}]}]
default_cluster: main
rules:
  - {match: {networks: [192.0.2.0/24]}, refuse: Never seen}
  - {match: {tables: [store.colours], statements: [insert, ddl]}, refuse: Colours are fixed}
  - {match: {users: [ann]}, settings: {max_threads: 7}, map_tables: {store.people: store.users_all, store.memos: store.notes}}
  - {match: {databases: [default]}, cluster: other}
`, other.HTTPPort, other.NativePort))

	for _, sql := range []string{"INSERT INTO colours VALUES (2, 'blue')", "DROP TABLE IF EXISTS notes2, store.colours", "ALTER TABLE {t:Identifier} DELETE WHERE 1"} {
		post(t, env, "param_t=colours", sql).fails(t, exception.AccessDenied).has(t, "Colours are fixed")
	}
	agree(t, env, "", "SELECT count() FROM colours")

	const ann = "user=ann&password=node&max_threads=3"
	post(t, env, ann, "SELECT getSetting('max_threads')").is(t, "7\n")
	post(t, env, ann, "SELECT count(people.id), any(getSetting('max_threads')) FROM people").is(t, "8\t7\n").by(t, stage.Planned)
	post(t, env, ann, "INSERT INTO memos SELECT id FROM people").is(t, "")
	post(t, env, ann, "INSERT INTO store.memos VALUES (100)").is(t, "")
	post(t, env, "", "SELECT sum(id) FROM notes").is(t, "128\n")
	post(t, env, "", "SELECT * FROM people").fails(t, exception.UnknownTable)

	port := "SELECT tcpPort(), getSetting('max_threads')"
	post(t, env, "session_id=s&database=default", "SET max_threads = 5").is(t, "")
	post(t, env, "session_id=s&database=default", port).is(t, fmt.Sprintf("%d\t5\n", other.NativePort))
	post(t, env, "session_id=s", port).is(t, fmt.Sprintf("%d\t5\n", env.Cluster.Shards[0][0].NativePort))
}

func testDeclaredTables(t *testing.T, env *e2e.Env) {
	env = env.WithProxy(t, "    sharded_tables: [{table: store.people_all, local: store.users_local, key: id}]\n")
	post(t, env, "", strings.ReplaceAll(join, "users_all", "people_all")).is(t, agree(t, env, "", join).body).by(t, stage.Planned)
	post(t, env, "", "DESC TABLE people_all FORMAT CSV").is(t, agree(t, env, "", "DESCRIBE users_all FORMAT CSV").body)
}

func testMappedUsers(t *testing.T, env *e2e.Env) {
	env = env.WithProxy(t, `only_listed_users: true
users:
  web: {password: one, map_to: {user: ann, password: node}}
  app: {password: two, map_to: {user: ann, password: node}}
  far: {password: three, map_to: {user: ann, password: node}, networks: [192.0.2.0/24]}
`)
	post(t, env, "user=web&password=one", "SELECT currentUser()").is(t, "ann\n")
	post(t, env, "user=web&password=one", "SELECT DISTINCT currentUser() FROM users_all").is(t, "ann\n")
	for _, stranger := range []string{"user=web&password=node", "user=web", "user=ann&password=node", "", "user=far&password=three"} {
		post(t, env, stranger, "SELECT 1").fails(t, exception.AuthenticationFailed)
	}
	post(t, env, "user=web&password=one&session_id=same", "CREATE TEMPORARY TABLE mine (id UInt8)").is(t, "")
	post(t, env, "user=app&password=two&session_id=same", "SELECT * FROM mine").fails(t, exception.UnknownTable)
}

func testReload(t *testing.T, env *e2e.Env) {
	env = env.WithProxy(t, "")
	base := listen + env.Cluster.ProxyConfig()
	running := call{params: "query_id=during", body: "SELECT count() FROM slow_all WHERE id < 30 AND NOT sleepEachRow(0.05) SETTINGS max_block_size = 1"}.start(t.Context(), env.URL)
	awaitOnNodes(t, env, "during", 2)
	must(t, env.Proxy.Reload(t.Context(), parse(t, base+"    health: {interval: 1s}\nrules: [{match: {statements: [ddl]}, refuse: Frozen}]\n")))
	(<-running).is(t, "30\n")

	closed, err := testcluster.ReservePort()
	must(t, err)
	defer func() { must(t, closed.Close()) }()
	for _, bad := range []string{
		strings.Replace(base, ", native: '127.0.0.1:0'", "", 1),
		listen + fmt.Sprintf("clusters: {main: {seeds: [{host: 127.0.0.1, native_port: %d}]}}\n", closed.Number),
	} {
		if env.Proxy.Reload(t.Context(), parse(t, bad)) == nil {
			t.Errorf("this was put in force:\n%s", bad)
		}
	}
	post(t, env, "", "DROP TABLE notes").has(t, "Frozen")
	agree(t, env, "", join)
}

// writeCertificate replaces the key pair in a folder, and returns a client that trusts the new one alone.
func writeCertificate(t *testing.T, dir string) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(testcluster.Host)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), public, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(public)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
}

// secureFront stands before a node's port, since the test engine has no TLS of its own.
func secureFront(t *testing.T, dir, node string) int {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	must(t, err)
	listener, err := tls.Listen("tcp", testcluster.Host+":0", &tls.Config{Certificates: []tls.Certificate{pair}})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := new(net.Dialer).DialContext(t.Context(), "tcp", node); err == nil {
				go pipe(inner, outer)
				go pipe(outer, inner)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func testTLS(t *testing.T, env *e2e.Env) {
	dir, nodeDir := t.TempDir(), t.TempDir()
	writeCertificate(t, nodeDir)
	pair := fmt.Sprintf("tls: {cert_file: %s/cert.pem, key_file: %[1]s/key.pem}", dir)
	text := fmt.Sprintf("listen: {https: '127.0.0.1:0', %s}\nadmin: {%[1]s}\nclusters:\n  main:\n    tls: {ca_file: %s/cert.pem}\n    shards:\n", pair, nodeDir)
	for _, node := range env.Cluster.Members() {
		text += fmt.Sprintf("      - replicas: [{host: 127.0.0.1, http_port: %d, native_port: %d}]\n",
			secureFront(t, nodeDir, node.HTTPAddr()), secureFront(t, nodeDir, node.NativeAddr()))
	}
	first := writeCertificate(t, dir)
	proxy, err := launch.StartSettled(t.Context(), parse(t, text), t.Output())
	must(t, err)
	defer func() { must(t, proxy.Stop()) }()
	count := "https://" + proxy.HTTPSAddr() + "/?query=SELECT+count()+FROM+store.users_all"
	getWith(t, first, count).is(t, "8\n").by(t, stage.Planned)

	second := writeCertificate(t, dir)
	must(t, proxy.Reload(t.Context(), parse(t, text)))
	getWith(t, second, count).is(t, "8\n")
	getWith(t, second, "https://"+proxy.AdminAddr()+"/readyz").is(t, "Ok.\n")
}

func testLogAndMetrics(t *testing.T, env *e2e.Env) {
	var log bytes.Buffer
	proxy, err := launch.StartSettled(t.Context(), parse(t, listen+env.Cluster.ProxyConfig()), &log)
	must(t, err)
	statements := []string{
		"SELECT count() FROM users_all WHERE secret = 'hunter2' -- hunter2",
		"SELECT 'hunter2' + 1", "CREATE USER u IDENTIFIED BY 'hunter2", "INSERT INTO notes FORMAT TSV\nhunter2",
		"SELECT missing, 'hunter2' FROM users_all", "SELECT '" + strings.Repeat("hunter2 ", 1000) + "'",
	}
	for _, sql := range statements {
		call{params: "query_id=logged", body: sql}.to(t, proxy.URL())
	}
	call{params: "user=ann&password=hunter2", body: "SELECT 1"}.to(t, proxy.URL()).fails(t, exception.AuthenticationFailed)
	get(t, "http://"+proxy.AdminAddr()+"/metrics").has(t,
		`shardwise_queries_total{class="select",cluster="main",outcome="ok",protocol="http",route="planned"} 1`,
		`shardwise_queries_total{class="select",cluster="main",outcome="error",protocol="http",route="pass-through"} 2`,
		`shardwise_node_healthy{cluster="main",node="`+env.Cluster.Shards[1][0].NativeAddr()+`",shard="2"} 1`)
	for _, record := range proxy.Queries().Recent() {
		shown := record.SQL + record.Error
		if record.Plan != nil {
			shown += record.Plan.Stages[0].SQL
		}
		outcome{body: shown}.lacks(t, "hunter2")
	}
	must(t, proxy.Stop())
	outcome{body: log.String()}.lacks(t, "hunter2").has(t, `"sql":"SELECT count() FROM users_all WHERE secret = '?'"`, `"error":"Code: 47`)
	if lines := strings.Count(log.String(), `"msg":"query","id":"logged"`); lines != len(statements) {
		t.Errorf("%d lines for %d statements:\n%s", lines, len(statements), &log)
	}
}

func testResultCache(t *testing.T, env *e2e.Env) {
	expect := func(got outcome, use string) {
		t.Helper()
		if was := got.fails(t, 0).header.Get("X-Shardwise-Cache"); was != use {
			t.Errorf("the cache's part was %q, not %q", was, use)
		}
	}
	const sql = "SELECT count(), sum(id) FROM slow_all"
	expect(post(t, env, "", sql), "")
	env = env.WithProxy(t, "user_defaults: {cache: true}\ncache: {max_result: 4KiB}\n")
	expect(agree(t, env, "", sql), "miss")
	expect(agree(t, env, "", sql), "hit")
	expect(post(t, env, "shardwise_cache=0", sql), "")
	for _, params := range []string{"user=ann&password=node", "default_format=CSV", "offset=1", "compress=1"} {
		expect(sameAsNode(t, env, call{params: params, body: sql}), "miss")
		expect(sameAsNode(t, env, call{params: params, body: sql}), "hit")
	}
	if id := post(t, env, "query_id=again", sql).header.Get("X-ClickHouse-Query-Id"); id != "again" {
		t.Errorf("the id is %q", id)
	}
	expect(post(t, env, "", "SELECT count(), now() FROM slow_all"), "")
	expect(post(t, env, "", "SELECT count(), filesystemCapacity() FROM slow_all"), "")
	for range 2 {
		expect(agree(t, env, "", "SELECT id FROM slow_all ORDER BY id"), "miss")
	}

	// None of these has a version, or shows in the text which table it reads.
	must(t, env.Cluster.Exec(t.Context(), "CREATE TABLE store.tags (id UInt32, tag UInt32) ENGINE = Join(ANY, LEFT, id)",
		"CREATE FUNCTION noted AS () -> (SELECT count() FROM store.notes)"))
	must(t, env.Proxy.Settle(t.Context()))
	for i, value := range []string{"(SELECT count() FROM notes)", "(SELECT count() FROM merge('store', '^notes$'))", "noted()", "sum(joinGet('store.tags', 'tag', id))"} {
		sql := "SELECT count(), " + value + " FROM users_all"
		before := post(t, env, "", sql).fails(t, 0).body
		must(t, env.Cluster.Exec(t.Context(), "INSERT INTO store.notes VALUES (0)", fmt.Sprintf("INSERT INTO store.tags VALUES (%d, 1)", i)))
		if post(t, env, "", sql).fails(t, 0).body == before {
			t.Errorf("%s is stale", sql)
		}
	}

	// These bypass the proxy.
	for _, change := range []string{"INSERT INTO store.%s VALUES (5001)", "ALTER TABLE store.%s DELETE WHERE id = 5001 SETTINGS mutations_sync = 1"} {
		must(t, env.Cluster.Shards[1][0].Exec(t.Context(), fmt.Sprintf(change, "slow_local")))
		must(t, env.Cluster.Reference.Exec(t.Context(), fmt.Sprintf(change, "slow_all")))
		expect(agree(t, env, "", sql), "miss")
	}
}
