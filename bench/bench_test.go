package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shardwise/internal/answer"
)

func TestSummaryCountsOnlyRightRivals(t *testing.T) {
	took := func(v verdict, ms time.Duration) outcome {
		return outcome{reply: reply{elapsed: ms * time.Millisecond}, verdict: v, judged: true}
	}
	r := results{targets: []target{{name: "stock"}, {name: "global"}, {name: shardwise}}, queries: []queryResult{
		{"q01", map[string]outcome{"stock": took(wrong, 1), "global": took(right, 80), shardwise: took(right, 10)}},
		{"q02", map[string]outcome{"stock": took(right, 20), "global": took(right, 90), shardwise: took(right, 10)}},
		{"q03", map[string]outcome{"stock": took(right, 5), shardwise: {verdict: wrong, judged: true, fault: errors.New("a row")}}},
		{"q04", map[string]outcome{shardwise: {verdict: failed, fault: errors.New("as on one node")}}},
	}}
	if want := "shardwise runs at 4.00x the best stock mode (geometric mean of 2; worst 2.00x, q02)"; !strings.Contains(r.summary(), want) {
		t.Errorf("the summary is\n%s", r.summary())
	}
	if err := r.faults(); err == nil || err.Error() != "q03: a row" {
		t.Errorf("the faults are %v", err)
	}
	var chart struct {
		Dots []struct{} `xml:"circle"`
	}
	if err := xml.Unmarshal([]byte(r.chart("a <title>")), &chart); err != nil || len(chart.Dots) != 5+len(chartSeries) {
		t.Errorf("the chart has %d dots: %v", len(chart.Dots), err)
	}
}

func TestJudgeByStandard(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q01.json")
	if err := os.WriteFile(path, []byte(`[["it's", "1.50", 0.30000000000000004, null]]`), 0o600); err != nil {
		t.Fatal(err)
	}
	check, err := judgeByStandard(path, "SELECT")
	if err != nil {
		t.Fatal(err)
	}
	const head = "a\tb\tc\td\nString\tDecimal(9, 2)\tDecimal(9, 2)\tNullable(UInt8)\n"
	for row, same := range map[string]bool{"it\\'s\t1.5\t0.3\t\\N": true, "it\\'s\t1.51\t0.3\t\\N": false, "it\\'s\t1.5\t0.3\t0": false} {
		if err := check(answer.Parse(head + row)); (err == nil) != same {
			t.Errorf("%q: %v", row, err)
		}
	}
}
