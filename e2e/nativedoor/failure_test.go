package nativedoor

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/e2e"
	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/internal/launch"
	"shardwise/internal/native"
	"shardwise/internal/testcluster"
)

// slowQueries run for minutes. The first is passed through, and the second is planned.
var slowQueries = []string{
	"SELECT sum(sleepEachRow(0.0123)) FROM system.numbers SETTINGS max_block_size = 1",
	"SELECT count() FROM (SELECT id FROM slow_all WHERE sleepEachRow(0.0123) + id > 0) AS e JOIN orders_all AS o ON e.id = o.id SETTINGS max_block_size = 1",
}

const slowMark = "0.0123"

// exchange sends raw bytes, and returns all that comes back before the proxy hangs up.
func exchange(t *testing.T, address string, data []byte) string {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	_, err = socket.Write(data)
	reply, readErr := io.ReadAll(socket)
	if err := cmp.Or(err, readErr); err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func hello(revision int) []byte {
	var out proto.Buffer
	proto.ClientHello{Name: "test", ProtocolVersion: revision, User: "default"}.Encode(&out)
	return out.Buf
}

func testLogin(t *testing.T, env *e2e.Env) {
	strict := env.WithProxy(t, "only_listed_users: true\nusers: {bob: {password: secret, map_to: {user: ann, password: pw}}}")
	for _, c := range []struct {
		options native.Options
		want    exception.Code
	}{
		{native.Options{Address: env.NativeAddr, User: "ann", Password: "wrong"}, exception.AuthenticationFailed},
		{native.Options{Address: env.NativeAddr, Database: "nothing"}, exception.Code(proto.ErrUnknownDatabase)},
		{native.Options{Address: strict.NativeAddr, User: "ann", Password: "pw"}, exception.AuthenticationFailed},
		{native.Options{Address: strict.NativeAddr, User: "bob", Password: "pw"}, exception.AuthenticationFailed},
	} {
		_, err := native.Dial(t.Context(), c.options)
		wantCode(t, err, c.want)
	}
	if got := text(t, dial(t, strict.NativeAddr, native.Options{User: "bob", Password: "secret"}), "SELECT currentUser()"); got != "ann" {
		t.Errorf("bob runs as %s", got)
	}
	for sent, want := range map[string]string{
		string(hello(54412)):                       "oldest supported",
		"GET / HTTP/1.1\r\nHost: x\r\n\r\n":        "HTTP/1.0 400",
		"\x16\x03\x01\x02\x00":                     "TLS",
		"\x00\xff\xff\xff\x7f":                     "larger than the limit",
		string(hello(native.MinRevision)) + "\x63": "Unknown packet 99",
	} {
		if got := exchange(t, env.NativeAddr, []byte(sent)); !strings.Contains(got, want) {
			t.Errorf("%q was answered with %q, want %q", sent, got, want)
		}
	}
}

func testErrors(t *testing.T, env *e2e.Env) {
	p := open(t, env, native.Options{Compression: native.LZ4})
	p.same("SET max_block_size = 100")
	for _, sql := range []string{
		"SELEC", "SELECT * FROM nothing", "SELECT nothing" + joined, "SELECT {unset:UInt8} FROM orders_all", "",
		"SELECT throwIf(number = 200000) FROM system.numbers",
		"SELECT id, throwIf(id = 19000) FROM events_all",
		"SELECT throwIf(sum(i.qty) > 0)" + joined,
	} {
		_, want := run(t.Context(), p.reference, native.Query{SQL: sql})
		_, got := run(t.Context(), p.proxy, native.Query{SQL: sql})
		if exception.CodeOf(want) == 0 || exception.CodeOf(got) != exception.CodeOf(want) {
			t.Errorf("%s\ngot %v\nwant %v", sql, got, want)
		}
		p.same("SELECT count(), getSetting('max_block_size') FROM orders_all")
	}
}

// start runs a query in the background, until the shards are busy with it.
func start(t *testing.T, env *e2e.Env, conn *native.Conn, q native.Query) {
	t.Helper()
	if err := conn.Send(&q, native.None); err != nil {
		t.Fatal(err)
	}
	awaitRunning(t, env, slowMark, true)
}

func testCancel(t *testing.T, env *e2e.Env) {
	for _, sql := range slowQueries {
		p := open(t, env, native.Options{})
		p.same("SET max_threads = 3")
		start(t, env, p.proxy, native.Query{SQL: sql})
		if err := cmp.Or(p.proxy.Cancel(), await(p.proxy, native.EndOfStream)); err != nil {
			t.Errorf("%s\n%v", sql, err)
		}
		awaitRunning(t, env, slowMark, false)
		// This Cancel has crossed the end of its query.
		if err := p.proxy.Cancel(); err != nil {
			t.Fatal(err)
		}
		p.same("SELECT count(), getSetting('max_threads') FROM orders_all")

		start(t, env, p.proxy, native.Query{SQL: sql})
		_ = p.proxy.Close()
		awaitRunning(t, env, slowMark, false)
	}
}

// A query that anyone but its client stops must end with an error, never as if it were whole.
func testStops(t *testing.T, env *e2e.Env) {
	hasty := env.WithProxy(t, "user_defaults: {limits: {max_run_time: 300ms}}")
	for _, sql := range slowQueries {
		p := open(t, env, native.Options{})
		start(t, env, p.proxy, native.Query{ID: "victim", SQL: sql})
		if _, err := run(t.Context(), open(t, env, native.Options{}).proxy, native.Query{SQL: "KILL QUERY WHERE query_id = 'victim'"}); err != nil {
			t.Fatal(err)
		}
		wantCode(t, await(p.proxy, native.EndOfStream), exception.QueryWasCancelled)
		awaitRunning(t, env, slowMark, false)
		p.same("SELECT count() FROM orders_all")

		_, err := run(t.Context(), open(t, hasty, native.Options{}).proxy, native.Query{SQL: sql})
		wantCode(t, err, exception.TimeoutExceeded)
		awaitRunning(t, env, slowMark, false)
	}
}

func testLimits(t *testing.T, env *e2e.Env) {
	createSharded(t, env, "limited", "n UInt64")
	tight := env.WithProxy(t, "limits: {max_query_size: 64KiB, max_packet_size: 256KiB}\ntimeouts: {client_read: 300ms, client_idle: 2s}")
	connect := func() *native.Conn { return dial(t, tight.NativeAddr, native.Options{Database: env.Database}) }
	_, err := run(t.Context(), connect(), native.Query{SQL: "SELECT 1" + strings.Repeat(" ", 1<<20)})
	wantCode(t, err, exception.TooLargeStringSize)

	// The block is small until it is decompressed.
	p := open(t, env, native.Options{})
	err = insert(connect(), "INSERT INTO limited_all VALUES", p.blocksOf("SELECT toUInt64(0) AS id, id AS n FROM numbers(60000)")[1:])
	wantCode(t, err, exception.TooLargeArraySize)

	stalled := connect()
	wantCode(t, cmp.Or(beginInsert(stalled, "INSERT INTO limited_all VALUES"), await(stalled, native.EndOfStream)), exception.SocketTimeout)
	p.same("SELECT count() FROM limited_all")

	if got := exchange(t, tight.NativeAddr, append(hello(native.MinRevision), byte(native.QueryMessage))); !strings.Contains(got, "stalled") {
		t.Errorf("half a packet was answered with %q", got)
	}
	// Both are hung up on: one has not logged in, and the other is idle.
	if got := exchange(t, tight.NativeAddr, nil) + exchange(t, tight.NativeAddr, hello(native.MinRevision)); strings.Count(got, "ClickHouse") != 1 {
		t.Errorf("silence was answered with %q", got)
	}
}

func testTLS(t *testing.T, env *e2e.Env) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	key, err := x509.MarshalPKCS8PrivateKey(certified.TLS.Certificates[0].PrivateKey)
	file := filepath.Join(t.TempDir(), "proxy.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := cmp.Or(err, os.WriteFile(file, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Parse(fmt.Appendf(nil, "listen: {native_tls: '127.0.0.1:0', tls: {cert_file: %q, key_file: %[1]q}}\n%s", file, env.Cluster.ProxyConfig()))
	if err != nil {
		t.Fatal(err)
	}
	secure := *env
	if secure.Proxy, err = launch.StartSettled(t.Context(), cfg, io.Discard); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = secure.Proxy.Stop() }()
	trusting := certified.Client().Transport.(*http.Transport).TLSClientConfig
	p := open(t, env, native.Options{})
	p.env, p.proxy = &secure, dial(t, secure.Proxy.NativeTLSAddr(), native.Options{Database: env.Database, TLS: trusting})
	p.same("SELECT * FROM numbers(3)")
	p.planned("SELECT * FROM orders_all ORDER BY id")
}

func testDrain(t *testing.T, env *e2e.Env) {
	env = env.WithProxy(t, "")
	idle, busy := open(t, env, native.Options{}).proxy, open(t, env, native.Options{}).proxy
	if err := beginInsert(busy, "INSERT INTO FUNCTION null('x UInt8') VALUES"); err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- env.Proxy.Shutdown(context.Background()) }()
	if _, err := idle.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("an idle connection got %v", err)
	}
	if err := cmp.Or(busy.SendRows(&native.Block{}), await(busy, native.EndOfStream), <-stopped); err != nil {
		t.Error(err)
	}
}

func TestHomeNodeIsLost(t *testing.T) {
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Replicas: 2}})
	connect := func() *native.Conn { return dial(t, env.NativeAddr, native.Options{}) }
	blank, stateful, waiting, reading := connect(), connect(), connect(), connect()
	if _, err := run(t.Context(), stateful, native.Query{SQL: "SET max_threads = 3"}); err != nil {
		t.Fatal(err)
	}
	// One has had its header, and the other some rows too.
	const (
		slowOnFirst = "SELECT max(sleepEachRow(0.01)) FROM numbers(if(getMacro('replica') = '1', 100000, 1)) SETTINGS max_block_size = 1"
		endless     = "SELECT sleepEachRow(0.01) FROM system.numbers SETTINGS max_block_size = 1"
	)
	if err := cmp.Or(waiting.Send(&native.Query{SQL: slowOnFirst}, native.None), await(waiting, native.Data)); err != nil {
		t.Fatal(err)
	}
	if err := cmp.Or(reading.Send(&native.Query{SQL: endless}, native.None), await(reading, native.Data), await(reading, native.Data)); err != nil {
		t.Fatal(err)
	}
	env.Cluster.Members()[0].Kill()

	wantCode(t, await(reading, native.EndOfStream), exception.NetworkError)
	var rows []int
	for p, err := waiting.Next(); p.Kind != native.EndOfStream; p, err = waiting.Next() {
		if err != nil || p.Exception != nil {
			t.Fatal(err, p.Exception)
		}
		if p.Kind == native.Data && len(p.Block.Columns) > 0 {
			rows = append(rows, p.Block.Rows)
		}
	}
	if !slices.Equal(rows, []int{1}) {
		t.Errorf("after the header came blocks of %v rows", rows)
	}
	for _, conn := range []*native.Conn{blank, waiting, reading, connect()} {
		if got := text(t, conn, "SELECT getMacro('replica')"); got != "2" {
			t.Errorf("replica %s answered", got)
		}
	}
	_, err := run(t.Context(), stateful, native.Query{SQL: "SELECT 1"})
	wantCode(t, err, exception.NetworkError)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if stateful.Ping(ctx) == nil {
		t.Error("a connection outlived its session")
	}
}
