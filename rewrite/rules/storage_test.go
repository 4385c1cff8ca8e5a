package rules_test

import (
	"net/url"
	"strings"
	"testing"

	"shardwise/e2e"
	"shardwise/internal/testcluster"
)

const readings = 300_000

// loadBig makes tables that are big enough for costs to tell. Their granules are small, so that the rows read show what an index has skipped.
func loadBig(t *testing.T, env *e2e.Env) {
	const granules = " SETTINGS index_granularity = 64"
	err := env.Cluster.Load(t.Context(), testcluster.Dataset{Database: "big", Tables: []testcluster.Table{{
		Name: "readings", Local: "readings_local", ShardingKey: "cityHash64(meter)",
		Columns: "id UInt32, meter UInt64, day Date, value Int64", Engine: "MergeTree PARTITION BY toYYYYMM(day) ORDER BY id" + granules,
		Rows: "SELECT number, toUInt64(number % 100) AS meter, toDate('2024-01-01') + intDiv(number, 1000), number % 7 FROM numbers(300000)",
	}, {
		Name: "notes", Local: "notes_local", ShardingKey: "id",
		Columns: "id UInt64, page UInt32, body String", Engine: "ReplacingMergeTree ORDER BY (id, page)" + granules,
		Rows: "SELECT number AS id, intDiv(number, 300) % 100, repeat('x', 200) FROM numbers(30000)",
	}}})
	if err == nil {
		err = env.Proxy.Settle(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// read sums what the stages without inputs read from the tables.
func read(t *testing.T, env *e2e.Env, sql string, params url.Values) (rows, bytes int) {
	t.Helper()
	compare(t, env, sql, params)
	for _, s := range explainWith(t, env, "ANALYZE, JSON", sql, params).Stages {
		for _, run := range s.Runs {
			if len(s.Inputs) == 0 || strings.Contains(s.SQL, "_local") {
				rows, bytes = rows+run.ReadRows, bytes+run.ReadBytes
			}
		}
	}
	if rows == 0 {
		t.Errorf("%s reports no rows read", sql)
	}
	return rows, bytes
}

func testStorage(t *testing.T, shop *e2e.Env) {
	env := *shop
	env.Database = "big"
	const month, fewGranules, oneRowAPart = readings / 9, 2000, 30
	for sql, most := range map[string]int{
		"SELECT sum(value) FROM readings WHERE day BETWEEN '2024-03-01' AND '2024-03-31'":                                                  month,
		"SELECT sum(value) FROM (SELECT toYYYYMM(day) AS m, value FROM readings) WHERE m = 202403":                                         month,
		"SELECT sum(n) FROM (SELECT day, sum(value) AS n FROM readings GROUP BY day) WHERE day = '2024-03-05'":                             month,
		"SELECT sum(value) FROM readings WHERE id = 5 OR id = 40000":                                                                       fewGranules,
		"SELECT sum(value) FROM readings WHERE NOT (id < 100 OR id > 200)":                                                                 fewGranules,
		"SELECT sum(id) FROM (SELECT id FROM readings UNION ALL SELECT id FROM notes) WHERE id < 100":                                      fewGranules,
		"SELECT sum(value) FROM readings AS r JOIN notes AS n ON r.id = n.id WHERE n.id < 100":                                             fewGranules,
		"SELECT sum(value) FROM readings AS r LEFT JOIN notes AS n ON r.id = n.id WHERE n.id BETWEEN 1 AND 100":                            fewGranules,
		"SELECT sum(value) FROM notes AS n LEFT JOIN readings AS r ON r.id = n.id WHERE r.id < 100 SETTINGS join_use_nulls = 1":            fewGranules,
		"SELECT count() FROM readings AS r, notes AS n WHERE r.value = n.page AND (r.id < 9 AND n.id = 1 OR r.id > 299990 AND n.id = 700)": fewGranules,
		"SELECT count() FROM readings":                                 oneRowAPart,
		"SELECT count(1), sum(1), count(value) FROM readings":          oneRowAPart,
		"SELECT count(*) FROM (SELECT * FROM readings ORDER BY value)": oneRowAPart,
	} {
		if rows, _ := read(t, &env, sql, nil); rows > most {
			t.Errorf("%s\nread %d rows, want at most %d", sql, rows, most)
		}
	}

	const final = "SELECT max(body) FROM notes FINAL WHERE page = 7"
	_, early := read(t, &env, final, nil)
	if _, late := read(t, &env, final, without("FilterBeforeFinal")); early*2 > late {
		t.Errorf("with PREWHERE a query under FINAL read %d bytes, and without it %d", early, late)
	}
}
