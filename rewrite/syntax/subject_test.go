package syntax_test

import (
	"fmt"
	"strings"
	"testing"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

var subjectCases = map[string]string{
	"INSERT INTO t VALUES (1)":                         "[d.t]",
	"insert into table `a b`.\"t\" (x) FORMAT CSV 1,u": "[a b.t]",
	"INSERT INTO {p:Identifier} SELECT * FROM u":       "[d.bound]",
	"INSERT INTO FUNCTION null('x UInt8') VALUES (1)":  "[]",
	"CREATE TABLE IF NOT EXISTS e.t AS u":              "[e.t]",
	"CREATE OR REPLACE VIEW v AS SELECT 1":             "[d.v]",
	"DROP TABLE IF EXISTS t, e.u SYNC":                 "[d.t e.u]",
	"DROP DATABASE IF EXISTS e":                        "[e.]",
	"RENAME TABLE t TO u, v TO e.w":                    "[d.t d.u d.v e.w]",
	"EXCHANGE TABLES t AND u":                          "[d.t d.u]",
	"TRUNCATE t":                                       "[d.t]",
	"TRUNCATE DATABASE e":                              "[e.]",
	"ALTER TABLE t UPDATE x = 1 WHERE 1":               "[d.t]",
	"DELETE FROM t WHERE 1":                            "[d.t]",
	"UPDATE t SET x = 1 WHERE 1":                       "[d.t]",
	"DESC TABLE t FORMAT CSV":                          "[d.t]",
	"SHOW CREATE TABLE e.t":                            "[e.t]",
	"SELECT * FROM t":                                  "[]",
}

func TestSubjects(t *testing.T) {
	for sql, want := range subjectCases {
		statement, err := syntax.Scan(sql)
		if got := fmt.Sprint(statement.Subjects("d", map[string]string{"p": "bound"})); err != nil || got != want {
			t.Errorf("%s: %s, %v; want %s", sql, got, err, want)
		}
	}
}

func renameT(name catalog.Name) (catalog.Name, bool) {
	return catalog.Name{Database: "e", Table: "u"}, name.Table == "t"
}

func TestRenamed(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO t FORMAT TSV\nFROM t {x:Identifier}": "INSERT INTO `e`.`u` FORMAT TSV\nFROM t {x:Identifier}",
		"INSERT INTO t SELECT t.x FROM t":                 "INSERT INTO `e`.`u` SELECT t.x FROM `e`.`u` AS `t`",
		"DESCRIBE d.t":                                    "DESCRIBE `e`.`u`",
		"CREATE TABLE t AS SELECT 1":                      "CREATE TABLE t AS SELECT 1",
	} {
		statement, _ := syntax.Scan(sql)
		if got, err := statement.Renamed("d", nil, renameT); err != nil || got != want {
			t.Errorf("%q: %q, %v", sql, got, err)
		}
	}
}

func TestRedact(t *testing.T) {
	const limit = 64
	for sql, want := range map[string]string{
		"SELECT\n  f('pw', x'7077', $a$pw$a$) /* pw */ -- pw": "SELECT f('?', '?', '?')",
		"INSERT INTO t VALUES (1, 2)":                         "INSERT INTO t VALUES",
		"INSERT INTO t FORMAT CSV\npw":                        "INSERT INTO t FORMAT CSV",
		"SELECT 'pw":                                          "SELECT …",
		"SELECT $$" + strings.Repeat("pw ", limit) + "$$":     "SELECT …",
		"": "",
	} {
		if got := syntax.Redact(sql, limit); got != want {
			t.Errorf("%q: %q", sql, got)
		}
	}
}

func FuzzSubjects(f *testing.F) {
	for sql := range subjectCases {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if shown := syntax.Redact(sql, 64); len(shown) > 2*64 {
			t.Errorf("%q", shown)
		}
		statement, err := syntax.Scan(sql)
		if err != nil {
			return
		}
		statement.Subjects("d", nil)
		same, err := statement.Renamed("d", nil, func(catalog.Name) (catalog.Name, bool) { return catalog.Name{}, false })
		if err == nil && same != sql {
			t.Errorf("%q became %q", sql, same)
		}
	})
}
