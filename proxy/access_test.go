package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/exception"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

func grants(on ...string) string {
	return "<grants><query>GRANT " + strings.Join(on, "</query><query>GRANT ") + "</query></grants>"
}

func filters(tables ...string) string {
	var xml string
	for _, table := range tables {
		xml += fmt.Sprintf("<%s><filter>id &lt; 3</filter></%[1]s>", table)
	}
	return "<databases><store>" + xml + "</store></databases>"
}

func usersXML(password string) string {
	xml := "<roles><reader>" + grants("SELECT ON store.*") + "</reader></roles>" +
		"<profiles><locked><readonly>1</readonly></locked><short><limit>2</limit></short><short_locked><limit>2</limit><readonly>1</readonly></short_locked>" +
		"<capped><max_result_rows>1</max_result_rows></capped><nulls><join_use_nulls>1</join_use_nulls></nulls>" +
		"<ends><extremes>1</extremes><max_rows_to_read>500</max_rows_to_read></ends><skips><offset>1</offset></skips><old><enable_analyzer>0</enable_analyzer></old>" +
		"<caching><use_query_cache>1</use_query_cache></caching></profiles>" +
		"<users><changing><password>" + password + "</password></changing>"
	for name, body := range map[string]string{
		"nothing":        grants("SELECT ON store.colours"),
		"all_only":       grants("SELECT ON store.users_all", "SELECT ON store.orders_all"),
		"local_only":     grants("SELECT ON store.users_local", "SELECT ON store.orders_local"),
		"all_columns":    grants("SELECT(id, name) ON store.users_all", "SELECT ON store.users_local"),
		"local_columns":  grants("SELECT ON store.users_all", "SELECT(id, name) ON store.users_local"),
		"definer_only":   grants("SELECT ON store.names"),
		"invoker_only":   grants("SELECT ON store.everything"),
		"beneath_only":   grants("SELECT ON store.users_all", "SELECT ON store.users_local"),
		"by_role":        grants("reader"),
		"filtered_local": filters("users_local"),
		"filtered_all":   filters("users_all"),
		"filtered_both":  filters("users_all", "users_local"),
		"locked":         "<profile>locked</profile>",
		"short":          "<profile>short</profile>",
		"short_locked":   "<profile>short_locked</profile>",
		"capped":         "<profile>capped</profile>",
		"ends":           "<profile>ends</profile>",
		"skips":          "<profile>skips</profile>",
		"caching":        "<profile>caching</profile>",
		"old":            "<profile>old</profile>",
		"nulls":          "<profile>nulls</profile>",
	} {
		xml += fmt.Sprintf("<%s><password/>%s</%[1]s>", name, body)
	}
	return xml + "</users>"
}

func TestAccess(t *testing.T) {
	t.Parallel()
	env := startStore(t, e2e.Options{Cluster: testcluster.Options{Users: usersXML("old")}, Config: "user_defaults: {cache: true}\ncache: {access: 300ms}\n"},
		"CREATE VIEW store.names DEFINER = default SQL SECURITY DEFINER AS SELECT id, name FROM store.users_all",
		"CREATE FUNCTION headcount AS () -> (SELECT count() FROM store.users_all)",
		"CREATE VIEW store.everything SQL SECURITY INVOKER AS SELECT * FROM store.users_all")
	const (
		ids     = "SELECT id FROM users_all ORDER BY id"
		secrets = "SELECT secret FROM users_all ORDER BY id"
	)
	// Each statement is first run by a user who may, so that its plan, its result and its connections are there to be leaked.
	denied := func(t *testing.T, user, sql string) {
		t.Helper()
		agree(t, env, "", sql)
		post(t, env, "user="+user, sql).fails(t, exception.AccessDenied).lacks(t, "secret1", "_local")
		post(t, env, "user="+user, "EXPLAIN SHARDS ANALYZE "+sql).fails(t, exception.AccessDenied)
	}

	t.Run("no grant", func(t *testing.T) {
		denied(t, "nothing", join)
		denied(t, "nothing", "SELECT count() FROM users_all")
		denied(t, "nothing", "SELECT count() FROM colours WHERE id IN (SELECT id FROM users_all)")
		post(t, env, "user=nothing", "SELECT secrat FROM users_all").fails(t, exception.AccessDenied).lacks(t, "secret")
		post(t, env, "user=nothing", "DESCRIBE (SELECT * FROM users_all)").fails(t, exception.AccessDenied)
	})
	t.Run("the local tables alone", func(t *testing.T) {
		denied(t, "local_only", join)
		denied(t, "local_only", "SELECT count() FROM users_all")
	})
	t.Run("the Distributed tables alone", func(t *testing.T) {
		// The engine reads its own shard as the user, unless it is told to treat that like the others.
		call{params: "user=all_only", body: ids}.to(t, env.Cluster.Shards[0][0].URL()).fails(t, exception.AccessDenied)
		post(t, env, "user=all_only", join).fails(t, exception.AccessDenied)
		agree(t, env, "user=all_only&prefer_localhost_replica=0", join).by(t, stage.Fenced)
	})
	t.Run("columns", func(t *testing.T) {
		agree(t, env, "user=all_columns", ids).by(t, stage.Planned)
		agree(t, env, "user=all_columns", "SELECT count() FROM users_all")
		denied(t, "all_columns", secrets)
		denied(t, "all_columns", "SELECT * FROM users_all ORDER BY id")
		denied(t, "all_columns", "SELECT id FROM users_all WHERE secret = 'x'")
		post(t, env, "user=all_columns", "EXPLAIN SHARDS PLAN SYNTAX "+ids).fails(t, 0).lacks(t, "secret", "estimated")

		agree(t, env, "user=local_columns", ids).by(t, stage.Planned)
		post(t, env, "user=local_columns", secrets).fails(t, exception.AccessDenied)
		agree(t, env, "user=local_columns&prefer_localhost_replica=0", secrets).by(t, stage.Fenced)
	})
	t.Run("row filters", func(t *testing.T) {
		agree(t, env, "", ids)
		for _, user := range []string{"user=filtered_local", "user=filtered_both"} {
			post(t, env, user, ids).is(t, "0\n1\n2\n")
			post(t, env, user, "SELECT count() FROM users_all").is(t, "3\n")
			post(t, env, user, "SELECT uniqExact(u.id) FROM orders_all AS o JOIN users_all AS u ON o.user_id = u.id").is(t, "3\n")
			post(t, env, user, "SELECT count() FROM everything").is(t, "3\n")
			post(t, env, user, "EXPLAIN SHARDS PLAN "+ids).fails(t, 0).lacks(t, "estimated")
		}
		// The Distributed engine ignores this filter, and shows every row.
		post(t, env, "user=filtered_all", ids).fails(t, exception.AccessDenied).has(t, "row policy")
		post(t, env, "user=filtered_all", "SELECT headcount()").fails(t, exception.AccessDenied)
		post(t, env, "user=filtered_all&session_id=s", "CREATE TEMPORARY TABLE users_all (id UInt8)").is(t, "")
		post(t, env, "user=filtered_all&session_id=s", "SELECT id FROM store.users_all").fails(t, exception.AccessDenied)
	})
	t.Run("views", func(t *testing.T) {
		agree(t, env, "user=definer_only", "SELECT count() FROM names AS a JOIN names AS b ON a.id + 1 = b.id")
		post(t, env, "user=definer_only", "EXPLAIN SHARDS PLAN SYNTAX SELECT * FROM names").fails(t, 0).lacks(t, "users_", "estimated")
		denied(t, "definer_only", ids)
		denied(t, "invoker_only", "SELECT count() FROM everything")
		denied(t, "beneath_only", "SELECT count() FROM everything")
	})
	t.Run("profiles", func(t *testing.T) {
		for _, user := range []string{"user=locked", "user=short", "user=short_locked", "user=ends", "user=skips", "user=old", "user=caching&session_id=c", "compatibility=23.8", "readonly=1", "readonly=2", "readonly=1&limit=2"} {
			agree(t, env, user, join)
			agree(t, env, user, ids)
		}
		for _, sql := range []string{join, "SELECT count(u.id) FROM orders_all AS o LEFT JOIN users_all AS u ON o.user_id = u.id"} {
			for _, profile := range []string{"short", "nulls"} {
				agree(t, env, "", sql+" SETTINGS profile = '"+profile+"'")
				agree(t, env, "profile="+profile, sql)
				agree(t, env, "session_id="+profile+fmt.Sprint(len(sql)), "SET profile = '"+profile+"'")
				agree(t, env, "session_id="+profile+fmt.Sprint(len(sql)), sql)
			}
		}
		agree(t, env, "user=locked", join).by(t, stage.Planned)
		post(t, env, "user=locked", "INSERT INTO colours SELECT id, name FROM users_all").fails(t, 164)
		post(t, env, "user=locked&session_id=locked", "SET shardwise_cache = 0").is(t, "")
		agree(t, env, "user=capped", "SELECT count(), 1, 2 FROM ("+join+")")
		agree(t, env, "user=nulls", "SELECT count(u.id) FROM orders_all AS o LEFT JOIN users_all AS u ON o.user_id = u.id").is(t, "80\n")
	})
	t.Run("roles", func(t *testing.T) {
		const session = "user=by_role&session_id=roles"
		agree(t, env, session, join)
		post(t, env, session, "SET ROLE NONE").is(t, "")
		post(t, env, session, join).fails(t, exception.AccessDenied)
		agree(t, env, "user=by_role", join)
		agree(t, env, session+"&role=reader", join)
		post(t, env, session, "SET ROLE reader").is(t, "")
		agree(t, env, session, join)
	})
	t.Run("a changed password", func(t *testing.T) {
		agree(t, env, "user=changing&password=old", join)
		post(t, env, "user=changing&password=wrong", join).fails(t, exception.AuthenticationFailed)
		must(t, env.Cluster.Each(func(node *testcluster.Node) error {
			if err := node.SetUsers(usersXML("new")); err != nil {
				return err
			}
			return node.Restart(t.Context())
		}))
		eventually(t, "the old password is refused", func() bool {
			return post(t, env, "user=changing&password=old", join).code() == exception.AuthenticationFailed
		})
		agree(t, env, "user=changing&password=new", join)
	})
}
