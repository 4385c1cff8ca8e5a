package rules_test

import (
	"encoding/json"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/rules"
	"shardwise/rewrite/stage"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// golden is one case of testdata/RULE.txt: a heading, a query, a line of dashes and the plan after the rules.
type golden struct {
	heading, sql, plan string
	fires              bool
}

const dashes = "\n----\n"

var heading = regexp.MustCompile(`(?m)^-- (fires|must not fire): .*\n`)

func goldenPath(rule string) string { return filepath.Join("testdata", rule+".txt") }

func readGoldens(t *testing.T, rule string) []golden {
	t.Helper()
	text, err := os.ReadFile(goldenPath(rule))
	if err != nil {
		t.Fatal(err)
	}
	bodies := heading.Split(string(text), -1)[1:]
	var cases []golden
	for i, match := range heading.FindAllStringSubmatch(string(text), -1) {
		sql, plan, _ := strings.Cut(bodies[i], dashes)
		cases = append(cases, golden{match[0], strings.TrimSpace(sql), strings.TrimSpace(plan), match[1] == "fires"})
	}
	return cases
}

func TestEachRuleHasCasesAndARow(t *testing.T) {
	manual, err := os.ReadFile("../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(string(manual), -1) {
		rows = append(rows, row[1])
	}
	if names := slices.Sorted(slices.Values(rules.Names())); !slices.Equal(slices.Sorted(slices.Values(rows)), names) {
		t.Errorf("docs/rules.md has rows for\n%v, and the rules are\n%v", slices.Sorted(slices.Values(rows)), names)
	}
	for _, rule := range rules.Names() {
		cases := readGoldens(t, rule)
		for _, fires := range []bool{true, false} {
			if !slices.ContainsFunc(cases, func(c golden) bool { return c.fires == fires }) {
				t.Errorf("%s lacks a case with fires = %t", goldenPath(rule), fires)
			}
		}
	}
}

// TestOnNodes shares one cluster among the tests that need one.
func TestOnNodes(t *testing.T) {
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 3}, Shop: true})
	loadBig(t, env)
	for _, rule := range rules.Names() {
		t.Run(rule, func(t *testing.T) { testRule(t, env, rule) })
	}
	t.Run("Storage", func(t *testing.T) { testStorage(t, env) })
}

// testRule runs the cases in order, so that one can meet the cached plan of another with the same shape.
func testRule(t *testing.T, env *e2e.Env, rule string) {
	var updated []string
	for _, c := range readGoldens(t, rule) {
		compare(t, env, c.sql, nil)
		report := explain(t, env, c.sql, nil)
		if report.fired(rule) != c.fires {
			t.Errorf("%s%s\nfired: %v", c.heading, c.sql, report.Rules)
		}
		plan := strings.TrimSpace(report.Logical)
		if plan != c.plan && !*update {
			t.Errorf("%s%s\nhas the plan\n%s\nwant\n%s", c.heading, c.sql, plan, c.plan)
		}
		updated = append(updated, c.heading+c.sql+dashes+plan+"\n")
		if c.fires {
			compare(t, env, c.sql, without(rule))
			if explain(t, env, c.sql, without(rule)).fired(rule) {
				t.Errorf("%s%s\nthe rule fired although it was switched off", c.heading, c.sql)
			}
		}
	}
	if *update {
		if err := os.WriteFile(goldenPath(rule), []byte(strings.Join(updated, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func without(rule string) url.Values { return url.Values{"shardwise_disabled_rules": {rule}} }

func compare(t *testing.T, env *e2e.Env, sql string, params url.Values) {
	t.Helper()
	if route, err := env.Compare(t.Context(), sql, params, answer.OrderedBy(sql)); err != nil || route != stage.Planned {
		t.Errorf("%s %v\nwas %s: %v", sql, params, route, err)
	}
}

// report is what the tests read of EXPLAIN SHARDS.
type report struct {
	Rules   []stage.Firing
	Logical string
	Stages  []struct {
		SQL  string
		Runs []struct {
			ReadRows  int `json:"read_rows"`
			ReadBytes int `json:"read_bytes"`
		}
		Inputs []struct{ From int }
	}
}

func (r report) fired(rule string) bool {
	return slices.ContainsFunc(r.Rules, func(f stage.Firing) bool { return f.Rule == rule })
}

func explain(t *testing.T, env *e2e.Env, sql string, params url.Values) report {
	t.Helper()
	return explainWith(t, env, "RULES, PLAN, JSON", sql, params)
}

func explainWith(t *testing.T, env *e2e.Env, options, sql string, params url.Values) (r report) {
	t.Helper()
	response, err := env.Query(t.Context(), "EXPLAIN SHARDS "+options+" "+sql+" FORMAT TSVRaw", params)
	if err == nil {
		err = json.Unmarshal([]byte(response.Body), &r)
	}
	if err != nil {
		t.Errorf("explaining %s: %v", sql, err)
	}
	return r
}
