package proxy_test

import (
	"context"
	"testing"
	"time"

	"shardwise/e2e"
	"shardwise/internal/exception"
	"shardwise/rewrite/stage"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	env := startStore(t, e2e.Options{})
	const padded = "SELECT count(u.id) FROM orders_all AS o LEFT JOIN users_all AS u ON o.user_id = u.id"
	for name, script := range map[string][]string{
		"settings":   {padded, "SET join_use_nulls = 1", padded, "SET join_use_nulls = DEFAULT", padded},
		"limit":      {"SET limit = 3, offset = 1", join, "SET offset = 0", join, "SET limit = 0", join},
		"extremes":   {"SET extremes = 1", join, "SELECT id FROM users_all ORDER BY id"},
		"readonly":   {"CREATE TEMPORARY TABLE picked AS SELECT 3 AS id", "SET readonly = 1", join, "SELECT count() FROM orders_all AS o JOIN picked AS p ON o.user_id = p.id"},
		"parameters": {"SET param_id = 3", "SELECT name FROM users_all WHERE id = {id:UInt8}"},
		"temporary": {
			"CREATE TEMPORARY TABLE picked AS SELECT id FROM users_all WHERE id IN (SELECT user_id FROM orders_all WHERE id < 3)",
			"SELECT count(), sum(o.amount) FROM orders_all AS o JOIN picked AS p ON o.user_id = p.id",
			"TRUNCATE TABLE picked", "SELECT count() FROM orders_all WHERE user_id IN picked",
		},
		"shadowing": {"CREATE TEMPORARY TABLE users_all AS SELECT 7 AS id, 'only' AS name", join, "DROP TEMPORARY TABLE users_all", join},
	} {
		t.Run(name, func(t *testing.T) {
			for _, sql := range script {
				agree(t, env, "session_id="+name, sql)
			}
		})
	}
	t.Run("database", func(t *testing.T) {
		const session = "session_id=use&database="
		post(t, env, session, join).fails(t, exception.UnknownTable)
		agree(t, env, session, "USE store")
		agree(t, env, session, join).by(t, stage.Planned)
	})
	t.Run("dialect", func(t *testing.T) {
		post(t, env, "session_id=ansi", "SET shardwise_dialect = 'ansi'").is(t, "")
		post(t, env, "session_id=ansi", "SET shardwise_dialect = 'other'").fails(t, exception.BadArguments)
		post(t, env, "session_id=ansi", padded).is(t, "80\n")
		post(t, env, "session_id=other", padded).is(t, "100\n")
	})
	t.Run("another proxy", func(t *testing.T) {
		post(t, env, "session_id=moved", "SET join_use_nulls = 1").is(t, "")
		post(t, env.WithProxy(t, ""), "session_id=moved", padded).is(t, "80\n")
	})
	t.Run("closing", func(t *testing.T) {
		post(t, env, "session_id=closed", "SET join_use_nulls = 1").is(t, "")
		post(t, env, "session_id=closed&close_session=1", padded).is(t, "80\n")
		post(t, env, "session_id=closed", padded).is(t, "100\n")
	})
	t.Run("kept alive by planned queries", func(t *testing.T) {
		const session = "session_id=alive&session_timeout=2"
		post(t, env, session, "SET join_use_nulls = 1").is(t, "")
		for start := time.Now(); time.Since(start) < 4*time.Second; time.Sleep(200 * time.Millisecond) {
			post(t, env, session, padded).is(t, "80\n")
		}
		post(t, env, session, "SELECT getSetting('join_use_nulls')").is(t, "true\n")
	})
	t.Run("locking", func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		call{params: "session_id=locked&query_id=locker", body: endless}.start(ctx, env.URL)
		awaitOnNodes(t, env, "locker", 2)
		post(t, env, "session_id=locked", "SELECT 1").fails(t, exception.SessionIsLocked)
	})
	t.Run("limit on sessions", func(t *testing.T) {
		small := env.WithProxy(t, "limits: {max_sessions: 1}\n")
		post(t, small, "session_id=stranger&user=stranger", "SELECT 1").fails(t, exception.AuthenticationFailed)
		post(t, small, "session_id=first", "SET max_threads = 1").is(t, "")
		post(t, small, "session_id=second", "SELECT 1").fails(t, exception.LimitExceeded)
	})
}
