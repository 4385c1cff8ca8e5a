package syntax_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/shop"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

func scan(t *testing.T, sql string) *syntax.Statement {
	t.Helper()
	statement, err := syntax.Scan(sql)
	if err != nil {
		t.Fatal(err)
	}
	return statement
}

func TestScanParts(t *testing.T) {
	for _, c := range []struct {
		sql                     string
		kind                    syntax.Kind
		query, format, settings string
	}{
		{"\ufeffselect format FROM t\r\nFORMAT JSON;\r\n", syntax.KindSelect, "\ufeffselect format FROM t", "JSON", ""},
		{"(SELECT 1 SETTINGS a = 1) SETTINGS b = 'x' FORMAT CSV SETTINGS c", syntax.KindSelect, "(SELECT 1 SETTINGS a = 1)", "CSV", " SETTINGS `b` = 'x', `c` = true"},
		{"SELECT settings, format FROM t ORDER BY format DESC", syntax.KindSelect, "SELECT settings, format FROM t ORDER BY format DESC", "", ""},
		{"INSERT INTO t FORMAT CSV SELECT,'", syntax.KindInsert, "", "CSV", ""},
		{"INSERT INTO db.t (a) VALUES ((SELECT 1))", syntax.KindInsert, "", "Values", ""},
		{"INSERT INTO t SETTINGS a = 1 WITH 1 AS x SELECT x", syntax.KindInsertSelect, "WITH 1 AS x SELECT x", "", " SETTINGS `a` = 1"},
		{"WITH 1 AS x INSERT INTO t (a) SELECT x", syntax.KindInsertSelect, "WITH 1 AS x SELECT x", "", ""},
		{"WITH 1 AS x INSERT INTO t (SELECT x)", syntax.KindInsert, "", "", ""},
		{"CREATE TABLE t ENGINE = Log AS SELECT 1 COMMENT 'c'", syntax.KindCreateAsSelect, "SELECT 1", "", ""},
		{"CREATE TABLE t ENGINE = Log EMPTY AS SELECT 1", syntax.KindDDL, "", "", ""},
		{"CREATE VIEW v AS SELECT 1", syntax.KindDDL, "", "", ""},
		{"DESC (SELECT 1) FORMAT TSV", syntax.KindDescribeQuery, "(SELECT 1)", "TSV", ""},
		{"DESCRIBE TABLE t", syntax.KindOther, "", "", ""},
		{"EXPLAIN SHARDS rules = 1, json SELECT 1", syntax.KindExplainShards, "SELECT 1", "", ""},
		{"KILL QUERY WHERE query_id = 'a' SYNC", syntax.KindKill, "query_id = 'a'", "", ""},
		{"SET a = -1, b = 'x'", syntax.KindSet, "", "", " SETTINGS `a` = -1, `b` = 'x'"},
		{"SET ROLE r", syntax.KindSetRole, "", "", ""},
		{"USE `a b`", syntax.KindUse, "", "", ""},
		{"", syntax.KindOther, "", "", ""},
	} {
		got := scan(t, c.sql)
		if settings := syntax.SettingsClause(got.Settings); got.Kind != c.kind || got.Query != c.query || got.Format != c.format || settings != c.settings {
			t.Errorf("%q gives %d, %q, %q, %q", c.sql, got.Kind, got.Query, got.Format, settings)
		}
	}
}

func TestScanTables(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1 FROM a, x.b JOIN `c d` ON 1, (SELECT 1 FROM e) ARRAY JOIN f, g": "[db.a x.b db.c d db.e]",
		"SELECT extract(day FROM d), a IS DISTINCT FROM b, 'FROM s' /* FROM c */": "[]",
		"WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a, b WHERE x IN c":             "[db.a db.b db.c]",
		"WITH c AS (SELECT 1) SELECT 1 FROM c UNION ALL SELECT 1 FROM c":          "[]",
		"SELECT 1 FROM {p:Identifier}, v(a = 1), view(SELECT 1 FROM w)":           "[db.t db.v db.view db.w]",
		"SELECT x FROM a ORDER BY x WITH FILL FROM y":                             "[db.a]",
		"FROM a SELECT in(x, b)": "[db.a db.b]",
	} {
		if got := fmt.Sprint(scan(t, sql).Tables("db", map[string]string{"p": "t"})); got != want {
			t.Errorf("%s reads %s, want %s", sql, got, want)
		}
	}
}

func TestOwnSettingsAreNotForwarded(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 'shardwise_x' SETTINGS shardwise_dialect = 'ansi', a = 1": "SELECT 'shardwise_x' SETTINGS a = 1",
		"SELECT (SELECT 1 SETTINGS shardwise_dialect = 'ansi')":           "SELECT (SELECT 1 )",
		"SET shardwise_dialect = 'ansi'":                                  "",
	} {
		if got := scan(t, sql).Forwardable(); got != want {
			t.Errorf("%s becomes %q, want %q", sql, got, want)
		}
	}
}

func TestShapeKeys(t *testing.T) {
	for _, c := range []struct {
		pattern, first, second string
		same                   bool
	}{
		{"SELECT a FROM t WHERE a > %s", "1", "200", true},
		{"SELECT a FROM t WHERE d BETWEEN toDate(%s) AND today()", "'2020-01-01'", "'2021-01-01'", true},
		{"SELECT a FROM t WHERE a IN (%s)", "1, 2", "3, 4", true},
		{"SELECT a /* %s */ FROM t", "x", "y", true},
		{"SELECT a FROM t WHERE a > %s", "1", "300", false},
		{"SELECT a FROM t WHERE a = 1 AND b = %s", "1", "2", false},
		{"SELECT a > %s FROM t", "1", "2", false},
		{"SELECT a FROM t WHERE toDecimal64(a, %s) > b", "1", "2", false},
		{"SELECT x FROM t WHERE (a > %s) AS x", "1", "2", false},
		{"SELECT a FROM t LIMIT %s", "1", "2", false},
	} {
		key := func(value string) string {
			shape, err := syntax.NewShape(fmt.Sprintf(c.pattern, value), nil)
			if err != nil {
				t.Fatal(err)
			}
			return shape.Key
		}
		if same := key(c.first) == key(c.second); same != c.same {
			t.Errorf("%s with %s and %s: same is %v", c.pattern, c.first, c.second, same)
		}
	}
}

func TestRenameTables(t *testing.T) {
	got := syntax.RenameTables("WITH b AS (SELECT 1) SELECT db.a.x FROM a FINAL, b, a AS c WHERE x IN a", "db", func(name catalog.Name) (catalog.Name, bool) {
		return catalog.Name{Table: name.Table + "2"}, true
	})
	if want := "WITH b AS (SELECT 1) SELECT `a`.x FROM `a2` AS `a` FINAL, b, `a2` AS c WHERE x IN `a2`"; got != want {
		t.Fatalf("got %s", got)
	}
}

// FuzzScan feeds any text to all that works on tokens alone.
func FuzzScan(f *testing.F) {
	for _, c := range slices.Concat(shop.Cases(), gaps(f)) {
		f.Add(c.SQL)
	}
	for _, sql := range []string{
		"INSERT INTO t SETTINGS shardwise_a = 1 SELECT * FROM input('a UInt8') FORMAT CSV 1", "KILL QUERY WHERE 1 SYNC",
		"EXPLAIN SHARDS json = 1 SELECT 1", "SET a = 1", "CREATE TABLE t AS SELECT 1 COMMENT ''", "DESC (SELECT 1)",
	} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if syntax.Unquote(syntax.QuoteString(sql)) != sql || syntax.Unquote(syntax.QuoteIdent(sql)) != sql {
			t.Fatal("quoting loses something")
		}
		if names := syntax.Names(syntax.QuoteIdent(sql)); len(names) != 1 || !names[sql] {
			t.Fatal("a quoted name is not one token")
		}
		statement, err := syntax.Scan(sql)
		if err != nil {
			return
		}
		if !strings.Contains(sql, statement.Query) {
			t.Fatalf("the query %q is not in the text", statement.Query)
		}
		if !strings.Contains(sql, syntax.OwnSettingPrefix) && statement.Forwardable() != sql {
			t.Fatalf("the text becomes %q", statement.Forwardable())
		}
		statement.Tables("db", nil)
		tests := syntax.FindExists(sql)
		if kept := tests.Respell("EXISTS", func(int) string { return "" }); len(kept) != len(sql) || tests.AnySelected() && !strings.Contains(strings.ToUpper(sql), "EXISTS") {
			t.Fatalf("the text becomes %q", kept)
		}
		for n := range tests.Count() {
			tests.Alone(n)
		}
		_, _ = syntax.NewShape(sql, nil)
		syntax.BindArguments(sql, map[string]string{"x": "1"})
		_, _ = syntax.ReplaceTables(sql, "db", func(syntax.Reference) (syntax.Replacement, error) {
			return syntax.Replacement{SQL: "(SELECT 1)", Wraps: true, Hidden: []string{"h"}}, nil
		})
	})
}
