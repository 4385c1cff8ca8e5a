package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"shardwise/rewrite/catalog"
)

func account(name, profile string, grants []string, more string) string {
	return fmt.Sprintf("<%[1]s><password>secret-word</password><networks><ip>127.0.0.1</ip></networks><profile>%s</profile>"+
		"<grants><query>%s</query></grants>%s</%[1]s>", name, profile, strings.Join(grants, "</query><query>"), more)
}

// accounts defines users that have the grants in the manual and no others, and an ordinary one.
func accounts() string {
	manual, _ := os.ReadFile("../docs/service-account.md")
	var grants []string
	for _, grant := range regexp.MustCompile(`(?m)^(GRANT .*) TO shardwise;`).FindAllStringSubmatch(string(manual), -1) {
		grants = append(grants, strings.ReplaceAll(grant[1], "shop.", "db."))
	}
	return "<profiles><reading><readonly>1</readonly></reading><limited><limit>1</limit><final>1</final></limited></profiles><users>" +
		account("documented", "default", grants, "") + account("reading", "reading", grants, "") + account("limited", "limited", grants, "") +
		account("filtered", "default", grants, "<databases><db><t_local><filter>k % 3 = 0</filter></t_local></db></databases>") +
		account("ordinary", "default", []string{"GRANT SELECT ON db.*"}, "") + "</users>"
}

func signIn(user string) string {
	return "service_account: {user: " + user + ", password: secret-word}"
}

func TestDocumentedGrantsAreEnough(t *testing.T) {
	f := newFixture(t)
	f.shard("events", eventColumns, "k", someEvents)
	f.everywhere("CREATE MATERIALIZED VIEW v ENGINE = SummingMergeTree ORDER BY kind POPULATE AS SELECT kind, count() AS n FROM events_local GROUP BY kind",
		"CREATE TABLE copied ENGINE = MergeTree ORDER BY k AS SELECT 1 AS k")
	for _, user := range []string{"documented", "reading", "limited"} {
		keys := []string{"catalog: {interval: 1h, sample_rows: 100}", signIn(user), "materialized_views: [db.v]"}
		f.open(keys...)
		version, err := f.DataVersion(t.Context(), []catalog.Name{f.name("events")})
		f.must(err)
		f.expect(f.table("events").Sharding.Proved && f.table("copied").Kind == catalog.Copied && f.confirms(f.Catalog(), "events"), "%s proves nothing: %v", user, f.Advice())
		f.expect(version != "" && f.unusable("v") == "" && len(f.table("events").Stats.Columns) == 5, "%s lacks a version, the view or statistics: %v", user, f.Advice())
		report, err := Check(t.Context(), f.parse(shared.ProxyConfig(), keys...))
		f.expect(err == nil && len(report.Warnings) == 0 && report.Nodes[3].Version != "", "the check of %s gives %+v, %v", user, report, err)
	}
}

func TestRowFilterCannotFakeAProof(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32", "k", "VALUES (0)")
	f.on(f.server(0), "INSERT INTO t_local VALUES (1)")
	f.open(idle, signIn("filtered"))
	f.expect(!f.table("t").Sharding.Proved, "a hidden row is missed")
	f.advised("t", "row policy")
}

func TestOrdinaryAccountProvesNothing(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt32", "k", "VALUES (0)")
	f.open(idle, signIn("ordinary"))
	version, err := f.DataVersion(t.Context(), []catalog.Name{f.name("t")})
	f.expect(!f.table("t").Sharding.Proved && version == "" && err == nil, "it has %+v, the version %q and %v", f.table("t").Sharding, version, err)
	report, err := Check(t.Context(), f.parse(shared.ProxyConfig(), signIn("ordinary")))
	f.expect(err == nil && strings.Contains(strings.Join(report.Warnings, "\n"), "may not read system.parts"), "the check gives %v, %v", report.Warnings, err)
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	f := newFixture(t)
	_, err := Check(t.Context(), f.parse(shared.ProxyConfig(), "service_account: {user: documented, password: mistyped}"))
	f.expect(err != nil && strings.Contains(err.Error(), "Authentication failed") && !strings.Contains(err.Error(), "mistyped"), "a wrong password gives %v", err)

	cfg := f.parse(shared.ProxyConfig())
	replica := &cfg.Shards[1].Replicas[0]
	replica.HTTPPort = replica.NativePort
	report, err := Check(t.Context(), cfg)
	f.expect(err != nil && report.Nodes[0].Err == nil && report.Nodes[2].Err != nil, "a wrong port gives %+v", report)
}
