package cluster

import (
	"strings"
	"testing"
)

const (
	eventColumns = "k UInt32, at DateTime, kind LowCardinality(String), amount Float64, note Nullable(String)"
	someEvents   = "SELECT number, 1700000000 + number * 600, toString(number % 3), number / 7, nullIf(toString(number % 2), '0') FROM numbers(900)"
)

func (f *fixture) unusable(view string) string {
	f.Helper()
	for _, summary := range f.table("events").Summaries {
		if summary.View == f.name(view) {
			return summary.Unusable
		}
	}
	f.Fatalf("%s is not among the summaries: %v", view, f.Advice())
	return ""
}

// views count their rows, all but the last, so that they can be followed through inserts.
var views = []struct{ name, definition string }{
	{"states", `ENGINE = AggregatingMergeTree ORDER BY (day, kind) AS SELECT toDate(at) AS day, kind, countState() AS n, avgState(amount) AS mean,
		uniqExactState(k) AS users, quantilesExactState(0.5, 0.9)(amount) AS q, maxSimpleState(k) AS top FROM events_local WHERE k % 5 != 0 GROUP BY day, kind`},
	{"sums", "TO sums_target AS SELECT lower(kind) AS kind, note, count() AS n, sum(amount) AS amount FROM events_local GROUP BY kind, note"},
	{"total", "ENGINE = MergeTree ORDER BY tuple() AS SELECT count(), min(at) AS first, sum(amount) AS total FROM events_local"},
	{"filtered", "ENGINE = MergeTree ORDER BY k AS SELECT * FROM events_local WHERE note = '1'"},
	{"uncounted", "ENGINE = SummingMergeTree ORDER BY kind AS SELECT kind, sum(amount) AS total FROM events_local GROUP BY kind"},
}

func openViews(t *testing.T) *fixture {
	f := newFixtureOn(t, shared)
	f.shard("events", eventColumns, "k", "SELECT 0, 0, '', 0, NULL WHERE 0")
	f.everywhere("CREATE TABLE sums_target (kind String, note Nullable(String), n UInt64, amount Float64) ENGINE = SummingMergeTree ORDER BY (kind, note) SETTINGS allow_nullable_key = 1")
	var names []string
	for _, view := range views {
		f.everywhere("CREATE MATERIALIZED VIEW " + view.name + " " + view.definition)
		names = append(names, "db."+view.name)
	}
	f.on(f.server(0), "INSERT INTO events "+someEvents, "INSERT INTO events "+someEvents)
	f.open(idle, "materialized_views: ["+strings.Join(names, ", ")+"]")
	for _, view := range views {
		f.expect(f.unusable(view.name) == "" && f.confirms(f.Catalog(), view.name), "%s is not used: %s", view.name, f.unusable(view.name))
	}
	return f
}

func TestViewsAreFollowedThroughInserts(t *testing.T) {
	f := openViews(t)
	planned := f.Catalog()
	f.on(f.server(0), "INSERT INTO events "+someEvents, "OPTIMIZE TABLE events_local FINAL", "OPTIMIZE TABLE sums_target FINAL", "OPTIMIZE TABLE states FINAL")
	for _, view := range views {
		f.expect(f.confirms(planned, view.name) == (view.name != "uncounted"), "%s is judged wrongly after an insert", view.name)
	}
	f.settle()
	f.expect(f.unusable("uncounted") == "", "it does not come back: %s", f.unusable("uncounted"))
}

func TestViewThatFallsBehindIsDropped(t *testing.T) {
	for name, changes := range map[string]string{
		"mutation":           "ALTER TABLE events_local UPDATE amount = amount + 1 WHERE k = 1",
		"lightweight update": "UPDATE events_local SET amount = amount + 1 WHERE k = 1",
		"delete":             "DELETE FROM events_local WHERE k = 1",
		"attached part":      "CREATE TABLE more AS events_local; INSERT INTO more VALUES (1, 0, 'a', 1, '1'); ALTER TABLE events_local ATTACH PARTITION tuple() FROM more",
		"corrected partition": "CREATE TABLE more AS events_local; INSERT INTO more SELECT * REPLACE amount * 2 AS amount FROM events_local; " +
			"ALTER TABLE events_local REPLACE PARTITION tuple() FROM more",
	} {
		t.Run(name, func(t *testing.T) {
			f := openViews(t)
			planned := f.Catalog()
			f.on(f.server(2), strings.Split(changes, "; ")...)
			for _, view := range views {
				f.expect(!f.confirms(planned, view.name) && f.unusable(view.name) != "", "%s is still used", view.name)
			}
			f.settle()
			for _, view := range views {
				f.advised(view.name, "disagrees with db.events_local on shard 2")
			}
		})
	}
}

func TestViewsThatCannotBeUsed(t *testing.T) {
	f := newFixture(t)
	f.shard("events", eventColumns, "k", someEvents)
	const create = "CREATE MATERIALIZED VIEW %s ENGINE = MergeTree ORDER BY tuple() AS SELECT kind, count() AS n FROM events_local "
	for name, rest := range map[string]string{
		"late": "GROUP BY kind", "recent": "WHERE at > now() GROUP BY kind", "having": "GROUP BY kind HAVING n > 1", "unlisted": "GROUP BY kind",
	} {
		f.everywhere(strings.Replace(create, "%s", name, 1) + rest)
	}
	f.on(f.server(0), strings.Replace(create, "%s", "partial", 1)+"GROUP BY kind")
	f.open(idle, "materialized_views: [db.late, db.recent, db.having, db.partial, db.missing]")
	for name, phrase := range map[string]string{"late": "disagrees", "recent": "through now", "having": "more than SELECT", "partial": "does not have it"} {
		f.expect(strings.Contains(f.unusable(name), phrase), "%s: %q", name, f.unusable(name))
	}
	f.advised("missing", "no such materialized view")
	f.expect(len(f.table("events").Summaries) == 4, "a view that is not listed is offered")
}
