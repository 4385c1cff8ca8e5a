package summary_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

const events = 200_000

// views are made in this order. Each is filled when it is made, but for the late one.
var views = []struct{ name, storage, query string }{
	{"hourly", `(hour DateTime('UTC'), country LowCardinality(String), kind String, hits SimpleAggregateFunction(sum, UInt64),
		paid SimpleAggregateFunction(sum, Decimal(38, 2)), waited SimpleAggregateFunction(sum, Nullable(UInt64)), timed SimpleAggregateFunction(sum, UInt64),
		slowest SimpleAggregateFunction(max, Nullable(UInt32)), users AggregateFunction(uniqExact, UInt64), median AggregateFunction(quantileExact(0.5), Nullable(UInt32)))
		ENGINE = AggregatingMergeTree ORDER BY (hour, country, kind)`,
		`SELECT toStartOfHour(ts) AS hour, country, kind, count() AS hits, sum(revenue) AS paid, sum(millis) AS waited, count(millis) AS timed,
		max(millis) AS slowest, uniqExactState(user) AS users, quantileExactState(0.5)(millis) AS median FROM site.events_local GROUP BY hour, country, kind`},
	{"daily", "(day Date, band String, hits UInt64, narrow UInt8) ENGINE = SummingMergeTree ORDER BY (day, band)",
		`SELECT toDate(local) AS day, if(revenue > 100, 'high', 'low') AS band, count(1) AS hits, countIf(user = 1) AS narrow FROM site.events_local GROUP BY day, band`},
	{"by_user", "(user UInt64, hits UInt64) ENGINE = SummingMergeTree ORDER BY user", "SELECT user, count() AS hits FROM site.events_local GROUP BY user"},
	{"errors", "(ts DateTime('UTC'), id UInt32, country String) ENGINE = MergeTree ORDER BY ts", "SELECT ts, id, country FROM site.events_local WHERE kind = 'error'"},
	{"cohorts", "(month Date, hits UInt64) ENGINE = SummingMergeTree ORDER BY month",
		"SELECT toStartOfMonth(born) AS month, count() AS hits FROM site.events_local WHERE page = 1 OR page = 2 GROUP BY month"},
	{"late", "(page UInt8, hits UInt64) ENGINE = SummingMergeTree ORDER BY page", "SELECT page, count() AS hits FROM site.events_local GROUP BY page"},
}

// rows are 13 seconds apart from the middle of October 2024, so that they pass a month's end and a change of the clock.
func rows(first, count int) string {
	return fmt.Sprintf(`SELECT number AS id, toDateTime(1728950400 + number * 13, 'UTC') AS ts, ts AS local, cityHash64(number, 1) %% 500 AS user,
		['DE', 'FR'][1 + user %% 2] AS country, if(number %% 97 = 0, 'error', 'view') AS kind, toDecimal64(cityHash64(number, 2) %% 20000, 2) / 100 AS revenue,
		if(number %% 5 = 0 OR kind = 'error', NULL, number %% 3000) AS millis, number %% 7 AS page,
		toDate('2020-01-01') + number %% 900 AS born FROM numbers(%d, %d)`, first, count)
}

// filteredUser sees half of the table. The views would show the rest.
const filteredUser = `<users><half><password/><networks><ip>127.0.0.1</ip></networks><databases><site>
	<events><filter>id % 2 = 0</filter></events><events_local><filter>id % 2 = 0</filter></events_local></site></databases></half></users>`

func start(t *testing.T) *e2e.Env {
	data := testcluster.Dataset{Database: "site", Tables: []testcluster.Table{{
		Name: "events", Local: "events_local", ShardingKey: "cityHash64(user)", Engine: "MergeTree ORDER BY ts", Rows: rows(0, events),
		Columns: `id UInt32, ts DateTime('UTC'), local DateTime('Europe/Berlin'), user UInt64, country LowCardinality(String), kind String,
			revenue Decimal(12, 2), millis Nullable(UInt32), page UInt8, born Date`,
	}}}
	var names []string
	for _, v := range views {
		data.OnShards = append(data.OnShards, "CREATE TABLE "+v.name+"_rows "+v.storage+" SETTINGS index_granularity = 256")
		if v.name != "late" {
			data.OnShards = append(data.OnShards, "INSERT INTO "+v.name+"_rows "+v.query)
		}
		data.OnShards, names = append(data.OnShards, "CREATE MATERIALIZED VIEW "+v.name+" TO "+v.name+"_rows AS "+v.query), append(names, "site."+v.name)
	}
	data.Tables[0].Engine += " SETTINGS index_granularity = 256"
	data.OnShards = append(data.OnShards, `CREATE MATERIALIZED VIEW monthly ENGINE = AggregatingMergeTree ORDER BY month POPULATE
		AS SELECT toStartOfMonth(ts) AS month, countState() AS hits, avgState(id) AS middle FROM site.events_local GROUP BY month`)
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 2, Users: filteredUser}})
	if err := env.Cluster.Load(t.Context(), data); err != nil {
		t.Fatal(err)
	}
	env.Database = "site"
	return env.WithProxy(t, "    materialized_views: [site.monthly, "+strings.Join(names, ", ")+"]\n")
}

// query is SQL, and a part of a note that EXPLAIN must have.
type query struct{ sql, note string }

func from(view string) string { return "the view site." + view + " answers for site.events" }

const (
	withEnds = ", but for the two ends"
	// whole marks a note that must end here.
	whole = "\n"
)

var queries = []query{
	{"SELECT country, count(), sum(revenue), avg(revenue), avg(millis), max(millis) FROM events GROUP BY country", from("hourly")},
	{"SELECT kind, avg(millis), sum(millis), max(millis), count(millis) FROM events GROUP BY kind WITH TOTALS HAVING count() > 10", from("hourly")},
	{"SELECT country, kind, grouping(kind), count(1) FROM events GROUP BY ROLLUP(country, kind)", from("hourly")},
	{"SELECT count(), sum(revenue), avg(revenue), avg(millis), max(millis), min(country), uniqExact(user) FROM events WHERE country = 'XX'", from("hourly")},
	{"SELECT sum(revenue), avg(revenue) FROM events WHERE country = 'XX' SETTINGS aggregate_functions_null_for_empty = 1", from("hourly")},
	{"SELECT toStartOfWeek(ts, 1) AS w, toHour(ts) AS h, count(DISTINCT user), quantileExact(0.5)(millis) FROM events GROUP BY w, h", from("hourly")},
	{"SELECT toStartOfInterval(ts, INTERVAL 6 HOUR) AS t, dateTrunc('month', ts) AS m, count() FROM events GROUP BY t, m", from("hourly")},
	{"SELECT lower(country) AS c, countIf(kind = 'error'), sumIf(revenue, kind != 'error'), avgIf(millis, toDayOfWeek(ts) > 5), uniq(kind) FROM events GROUP BY c", from("hourly")},
	{"SELECT DISTINCT kind FROM events", from("hourly")},
	{"SELECT (SELECT uniqExact(user) FROM events WHERE kind = 'error') AS a, (SELECT uniqExact(user) FROM events WHERE kind = 'view') AS b", from("hourly")},
	{"SELECT (SELECT count() FROM events WHERE country = 'DE') AS a, (SELECT count() FROM events WHERE user < 9) AS b", from("by_user")},
	{"WITH c AS (SELECT country, count() AS n FROM events GROUP BY country) SELECT country FROM c WHERE n > (SELECT avg(n) FROM c)", from("hourly")},
	{"SELECT e.id, u.n FROM events AS e JOIN (SELECT user, count() AS n FROM events GROUP BY user) AS u ON u.user = e.user WHERE e.ts = '2024-10-15 00:00:13'", from("by_user")},
	{"SELECT toYear(ts) AS y, count(), avg(id) FROM events GROUP BY y", from("monthly")},
	{"SELECT if(revenue > 100, 'high', 'low') AS b, toMonday(local) AS w, count() FROM events GROUP BY b, w", from("daily")},
	{"SELECT user, count() AS n FROM events GROUP BY user ORDER BY n DESC, user LIMIT 3", from("by_user")},
	{"SELECT count() FROM events WHERE user = 7 SETTINGS optimize_skip_unused_shards = 1", from("by_user")},

	{"SELECT country, min(millis) FROM events GROUP BY country", "site.hourly is not used: its columns do not give min(millis)"},
	{"SELECT country, uniq(user) FROM events GROUP BY country", "site.hourly is not used: its columns do not give uniq(user)"},
	{"SELECT toStartOfMinute(ts) AS m, count() FROM events GROUP BY m ORDER BY m LIMIT 3", "site.hourly is not used: its keys do not decide toStartOfMinute(ts)"},
	{"SELECT toDate(ts, 'Asia/Kolkata') AS d, count() FROM events GROUP BY d", "site.hourly is not used: its keys do not decide"},
	{"SELECT toStartOfDay(local) AS d, count() FROM events GROUP BY d", "site.daily is not used: its keys do not decide"},
	{"SELECT toDate(local) AS d, countIf(user = 1) FROM events GROUP BY d", "site.daily is not used: its columns do not give"},
	{"SELECT count() FROM events", "site.hourly is not used: the table knows"},
	{"SELECT page, count() FROM events GROUP BY page", "site.late is not used: it disagrees"},
	{"SELECT country, count() FROM events GROUP BY country SETTINGS session_timezone = 'Asia/Tokyo'", "site.hourly is not used: the setting session_timezone"},

	// Queries of one shape follow each other, so that each meets the cached plans of those before.
	{"SELECT id, ts FROM events WHERE kind = 'view' AND country = 'DE' ORDER BY id LIMIT 5", "site.errors is not used: it has only the rows where"},
	{"SELECT id, ts FROM events WHERE kind = 'error' AND country = 'DE' ORDER BY id LIMIT 5", from("errors")},
	{"SELECT id, ts FROM events WHERE kind = 'error' AND country = 'FR' ORDER BY id LIMIT 5", from("errors")},
	{"SELECT id, ts FROM events WHERE kind = 'other' AND country = 'FR' ORDER BY id LIMIT 5", "site.errors is not used"},
	{"SELECT id, page FROM events WHERE kind = 'error' ORDER BY id LIMIT 5", "site.errors is not used: it lacks the column page"},

	{between("ts >= '2024-10-16 05:00:00' AND ts < '2024-11-10 07:00:00'"), from("hourly") + whole},
	{between("ts >= '2024-10-17' AND ts < '2024-11-11 09:00:00'"), from("hourly") + whole},
	{between("ts >= '2024-10-16 05:10:00' AND ts < '2024-11-10 07:00:01'"), from("hourly") + withEnds},
	{between("ts >= '2024-10-16 05:00:00' AND ts < '2024-11-10 07:30:00'"), from("hourly") + withEnds},
	{between("ts >= '2024-10-16 05:10:00' AND ts < '2024-10-16 05:20:00'"), from("hourly") + withEnds},
	{between("ts >= '2024-11-16 05:10:00' AND ts < '2024-10-16 05:20:00'"), from("hourly") + withEnds},
	{between("ts >= '1960-01-01 00:00:00' AND ts < '2024-11-10 07:00:00'"), "site.hourly is not used"},
	{between("ts BETWEEN '2024-10-16 05:00:00' AND '2024-11-10 06:59:59'"), from("hourly") + whole},
	{between("ts BETWEEN '2024-10-16 05:00:00' AND '2024-11-10 07:00:00'"), from("hourly") + withEnds},
	{between("ts > toDateTime(1729000799) AND ts < toDateTime(1731200400)"), from("hourly") + whole},
	{between("ts > toDateTime(1729000800) AND ts < toDateTime(1731200401)"), from("hourly") + withEnds},
	{between("ts >= toDate('2024-10-17') AND ts < toStartOfDay(now()) - INTERVAL 2 HOUR"), from("hourly") + whole},
	{between("ts < now() - INTERVAL 90 MINUTE"), from("hourly") + withEnds},
	{between("ts >= {since:DateTime}"), from("hourly") + withEnds},
	{"SELECT kind, uniqExact(user) FROM events WHERE ts >= '2024-10-16 05:10:00' GROUP BY kind", "site.hourly is not used: the range of time does not start and end"},
	{"SELECT kind, uniqExact(user) FROM events WHERE ts >= '2024-10-16 05:00:00' GROUP BY kind", from("hourly") + whole},
	{"SELECT kind, uniqExact(user) FROM events WHERE ts >= '2024-10-16 06:10:00' GROUP BY kind", "site.hourly is not used"},
	{"SELECT toYear(born) AS y, count() FROM events WHERE page IN (1, 2) AND born BETWEEN '2020-03-01' AND '2021-02-28' GROUP BY y", from("cohorts")},
	{"SELECT toYear(born) AS y, count() FROM events WHERE page IN (1, 2) AND born BETWEEN '2020-01-01' AND '2020-02-28' GROUP BY y", "site.cohorts is not used: its keys"},
	{"SELECT toYear(born) AS y, count() FROM events WHERE page IN (1, 3) AND born BETWEEN '2020-03-01' AND '2021-02-28' GROUP BY y", "site.cohorts is not used: it has only"},
	{"SELECT count() FROM events WHERE local >= '2024-10-27' AND local < '2024-10-28'", from("daily") + whole},
	{"SELECT count() FROM events WHERE local >= '2024-10-27 01:00:00' AND local < '2024-10-28'", "site.daily is not used"},
	{"SELECT count() FROM events WHERE local >= toDateTime('2024-10-27 00:00:00', 'UTC')", "site.daily is not used"},
}

func between(bounds string) string {
	return "SELECT toDate(ts) AS d, country, count(), avg(revenue), avg(millis), max(millis) FROM events WHERE " + bounds + " GROUP BY d, country"
}

var parameters = url.Values{"param_since": {"2024-10-16 05:10:00"}}

// ask compares a query's answer with one node's, and returns the number of rows that it read.
func ask(t *testing.T, env *e2e.Env, sql string) int {
	t.Helper()
	want, err := env.Expected(t.Context(), sql, parameters)
	if err != nil {
		t.Fatal(err)
	}
	got, err := env.Query(t.Context(), sql, url.Values{"wait_end_of_query": {"1"}, "param_since": parameters["param_since"]})
	if err == nil {
		err = answer.Compare(got.Body, want, answer.OrderedBy(sql))
	}
	var read struct {
		Rows int `json:"read_rows,string"`
	}
	if err == nil {
		err = json.Unmarshal([]byte(got.Header.Get("X-ClickHouse-Summary")), &read)
	}
	if route := stage.Route(got.Header.Get(e2e.RouteHeader)); err != nil || route != stage.Planned {
		t.Errorf("%s\nwas %s: %v", sql, route, err)
	}
	return read.Rows
}

func notes(t *testing.T, env *e2e.Env, sql string) string {
	t.Helper()
	var report struct{ Notes []string }
	response, err := env.Query(t.Context(), "EXPLAIN SHARDS json "+sql+" FORMAT TSVRaw", parameters)
	if err == nil {
		err = json.Unmarshal([]byte(response.Body), &report)
	}
	if err != nil {
		t.Errorf("explaining %s: %v", sql, err)
	}
	return strings.Join(append(report.Notes, ""), "\n")
}

func TestViews(t *testing.T) {
	env := start(t)
	for _, q := range queries {
		read, explained := ask(t, env, q.sql), notes(t, env, q.sql)
		uses := strings.Contains(q.note, " answers ")
		if !strings.Contains(explained, q.note) || strings.Contains(explained, " answers ") != uses {
			t.Errorf("%s\nhas the notes\n%swant %q", q.sql, explained, q.note)
		}
		if uses && read > events/8 {
			t.Errorf("%s\nread %d rows", q.sql, read)
		}
	}

	const total = "SELECT country, count(), sum(revenue), uniqExact(user) FROM events GROUP BY country"
	change := func(onShards, onReference string) {
		t.Helper()
		if err := env.Cluster.Shards[0][0].Exec(t.Context(), onShards); err != nil {
			t.Fatal(err)
		}
		if err := env.Cluster.Reference.Exec(t.Context(), onReference); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := env.Compare(t.Context(), total, url.Values{"user": {"half"}}, answer.Unordered); err != nil {
		t.Errorf("under a row policy: %v", err)
	}
	ask(t, env, total)
	added := " SELECT * FROM (" + rows(events, 1000) + ") WHERE cityHash64(user) % 2 = 0"
	change("INSERT INTO site.events_local"+added, "INSERT INTO site.events"+added)
	if read := ask(t, env, total); read > events/8 {
		t.Errorf("after an insert the query read %d rows", read)
	}
	deleted := " DELETE WHERE id % 2 = 0 AND cityHash64(user) % 2 = 0 SETTINGS mutations_sync = 1"
	change("ALTER TABLE site.events_local"+deleted, "ALTER TABLE site.events"+deleted)
	if read := ask(t, env, total); read < events/2 {
		t.Errorf("after a mutation the query read only %d rows", read)
	}
}
