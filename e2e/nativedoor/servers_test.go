package nativedoor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/native"
	"shardwise/rewrite/syntax"
)

// through has the reference read the remote table %s, once from itself and once from the proxy.
func through(t *testing.T, env *e2e.Env, sql, table string) {
	t.Helper()
	var answers [2]string
	for i, address := range []string{env.NativeAddr, env.Cluster.Reference.NativeAddr()} {
		var err error
		text := strings.ReplaceAll(sql, "%s", fmt.Sprintf("remote('%s', %s)", address, table))
		if answers[i], err = env.Expected(t.Context(), text, nil); err != nil {
			t.Errorf("%s\n%v", text, err)
			return
		}
	}
	if err := answer.Compare(answers[0], answers[1], answer.Ordered); err != nil {
		t.Errorf("%s of %s\n%v", sql, table, err)
	}
}

var qualified = strings.NewReplacer("FROM ", "FROM shop.", "JOIN ", "JOIN shop.").Replace(joined)

// Only a node can read and write raw aggregate states, so one is the client here.
func testStates(t *testing.T, env *e2e.Env) {
	createSharded(t, env, "states", "s AggregateFunction(uniqExact, UInt64)")
	const write = "INSERT INTO FUNCTION remote('%s', shop.states_all) SELECT number %% 50, uniqExactState(number) FROM numbers(300000) GROUP BY 1"
	for _, address := range []string{env.NativeAddr, env.Cluster.Reference.NativeAddr()} {
		if _, err := env.Expected(t.Context(), fmt.Sprintf(write, address), nil); err != nil {
			t.Fatal(err)
		}
	}
	through(t, env, "SELECT id, finalizeAggregation(s) FROM (SELECT * FROM %s LIMIT 1000) ORDER BY id", "shop.states_all")
	const merged = "SELECT k, uniqExactMerge(s) FROM (SELECT * FROM %s LIMIT 1000) GROUP BY k ORDER BY k"
	through(t, env, merged, "view(SELECT number % 3 AS k, uniqExactState(number) AS s FROM numbers(500000) GROUP BY k)")
	through(t, env, merged, "view(SELECT u.country AS k, uniqExactState(i.product_id) AS s"+qualified+"GROUP BY k)")

	p := open(t, env, native.Options{})
	p.same("SET max_threads = 3")
	for _, sql := range []string{"SELECT uniqExactState(number) FROM numbers(100000)", "SELECT uniqExactState(i.qty)" + joined} {
		beginStates(t, p.proxy, sql)
		if err := skipStates(t, p.proxy, lastBlock); err != nil {
			t.Fatal(err)
		}
		p.same("SELECT count(), getSetting('max_threads') FROM orders_all")
	}

	hasty := env.WithProxy(t, "user_defaults: {limits: {max_run_time: 1s}}")
	const endless = "SELECT initializeAggregation('sumState', number + sleepEachRow(" + slowMark + ")) FROM system.numbers SETTINGS max_block_size = 1"
	beginStates(t, p.proxy, endless)
	if err := p.proxy.Cancel(); err != nil {
		t.Fatal(err)
	}
	awaitRunning(t, env, slowMark, false)
	if err := skipStates(t, p.proxy, ""); err != nil {
		t.Error(err)
	}
	p.same("SELECT getSetting('max_threads')")
	limited := open(t, hasty, native.Options{}).proxy
	if beginStates(t, limited, endless); skipStates(t, limited, lastBlock) == nil {
		t.Error("states that were cut short ended like a whole answer")
	}
	awaitRunning(t, env, slowMark, false)

	guarded := env.WithProxy(t, "rules: [{match: {statements: [ddl]}, refuse: no}]")
	if _, err := env.Expected(t.Context(), fmt.Sprintf(write, guarded.NativeAddr), nil); err == nil || !strings.Contains(err.Error(), "HTTP only") {
		t.Errorf("bytes that the rules cannot read gave %v", err)
	}
}

// lastBlock, which has no columns, comes shortly before the end of an answer that was not cancelled.
const lastBlock = "\x01\x00\x01\x00\x02\xff\xff\xff\xff\x00\x00\x00"

func beginStates(t *testing.T, conn *native.Conn, sql string) {
	t.Helper()
	if _, err := run(t.Context(), conn, native.Query{SQL: sql}); !errors.Is(err, native.ErrOpaque) {
		t.Fatalf("%s gave no states: %v", sql, err)
	}
}

// skipStates reads raw states up to the end of the answer, which comes after the mark.
func skipStates(t *testing.T, conn *native.Conn, mark string) error {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var all []byte
	// A progress packet may end in the same byte as the answer, so silence must follow.
	silence := time.AfterFunc(time.Hour, stop)
	defer silence.Stop()
	err := conn.Splice(ctx, func(data []byte) error {
		silence.Stop()
		if all = append(all, data...); bytes.Contains(all, []byte(mark)) && all[len(all)-1] == byte(native.EndOfStream) {
			silence.Reset(500 * time.Millisecond)
		}
		return nil
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("the answer has not ended: %q", all[max(len(all)-99, 0):])
	}
	return err
}

func testOtherServers(t *testing.T, env *e2e.Env) {
	through(t, env, "SELECT status, count(), avg(amount) FROM %s GROUP BY status ORDER BY status", "shop.orders_all")
	through(t, env, "SELECT count() FROM %s WHERE id > (SELECT max(number) FROM numbers(99)) AND has((SELECT groupArray(number) FROM numbers(9)), user_id)", "shop.orders_all")
	through(t, env, "SELECT count() FROM %s WHERE user_id GLOBAL IN (SELECT id FROM shop.users_all WHERE tier = 'gold')", "shop.orders_all")
	through(t, env, "SELECT * FROM %s ORDER BY k", "view(SELECT u.country AS k, sum(i.qty) AS units"+qualified+"GROUP BY k)")

	// With two addresses, each is asked for an unfinished result.
	twice := syntax.QuoteString(env.NativeAddr + "," + env.NativeAddr)
	got, err := env.Expected(t.Context(), "SELECT count() AS n, uniqExact(user_id) AS u FROM remote("+twice+", shop.orders_all)", nil)
	want, _ := env.Expected(t.Context(), "SELECT toUInt64(2 * count()) AS n, uniqExact(user_id) AS u FROM orders_all", nil)
	if err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	_, err = env.Expected(t.Context(), "SELECT count() FROM remote("+twice+", view(SELECT u.id"+qualified+"))", nil)
	if err == nil || !strings.Contains(err.Error(), "unfinished") {
		t.Errorf("an unfinished join gave %v", err)
	}
}
