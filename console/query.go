package console

import (
	"fmt"
	"time"

	"shardwise/proxy/activity"
	"shardwise/rewrite/stage"
)

// listedSQL is how many characters of a statement the list gets.
const listedSQL = 200

type query struct {
	activity.Record
	running bool
}

type querySummary struct {
	Seq     uint64      `json:"seq"`
	User    string      `json:"user"`
	SQL     string      `json:"sql"`
	Route   stage.Route `json:"route"`
	Running bool        `json:"running"`
	Cached  bool        `json:"cached"`
	Failed  bool        `json:"failed"`
	Started time.Time   `json:"started"`
	Seconds float64     `json:"seconds"`
}

type queryDetail struct {
	querySummary
	ID       string      `json:"id"`
	Protocol string      `json:"protocol"`
	Cluster  string      `json:"cluster"`
	Database string      `json:"database"`
	Node     string      `json:"node"`
	Reason   string      `json:"reason"`
	Error    string      `json:"error"`
	Stages   []stageView `json:"stages,omitempty"`
}

type stageView struct {
	ID        int         `json:"id"`
	Site      string      `json:"site"`
	SQL       string      `json:"sql"`
	Estimated string      `json:"estimated"`
	Tables    []string    `json:"tables,omitempty"`
	Inputs    []inputView `json:"inputs,omitempty"`
	Runs      []runView   `json:"runs,omitempty"`
}

type inputView struct {
	From int        `json:"from"`
	Mode stage.Mode `json:"mode"`
}

// runView is a stage on one node. Start counts from the first stage's.
type runView struct {
	Node     string  `json:"node"`
	Rows     uint64  `json:"rows"`
	Bytes    uint64  `json:"bytes"`
	ReadRows uint64  `json:"readRows"`
	Start    float64 `json:"start"`
	Seconds  float64 `json:"seconds"`
	Attempts int     `json:"attempts"`
}

func summarize(q query, sqlLength int) querySummary {
	return querySummary{
		Seq: q.Seq, User: q.User, SQL: fmt.Sprintf("%.*s", sqlLength, q.SQL), Route: q.Route,
		Running: q.running, Cached: q.Cached, Failed: q.Error != "", Started: q.Started, Seconds: q.Elapsed.Seconds(),
	}
}

func newQueryDetail(q query) queryDetail {
	detail := queryDetail{
		querySummary: summarize(q, len(q.SQL)),
		ID:           q.ID, Protocol: q.Protocol, Cluster: q.Cluster, Database: q.Database, Node: q.Node, Reason: q.Reason, Error: q.Error,
	}
	if q.Plan == nil {
		return detail
	}
	runs := map[int][]runView{}
	for _, stats := range q.Stages {
		for _, s := range stats.Shards {
			runs[stats.Stage] = append(runs[stats.Stage], runView{s.Node, s.Rows, s.Bytes, s.ReadRows, s.Start.Seconds(), s.Elapsed.Seconds(), s.Attempts})
		}
	}
	for _, s := range q.Plan.Stages {
		view := stageView{ID: s.ID, Site: siteOf(s), SQL: s.SQL, Estimated: fmt.Sprintf("%.0f", s.Rows), Runs: runs[s.ID]}
		for _, table := range s.Tables {
			view.Tables = append(view.Tables, table.Table)
		}
		for _, input := range s.Inputs {
			view.Inputs = append(view.Inputs, inputView{input.From, input.Mode})
		}
		detail.Stages = append(detail.Stages, view)
	}
	return detail
}

func siteOf(s *stage.Stage) string {
	switch {
	case s.Site == stage.OnAnyNode:
		return "any node"
	case s.Site != stage.OnShards:
		return "home node"
	case len(s.Shards) == 1:
		return "1 shard"
	}
	return fmt.Sprint(len(s.Shards), " shards")
}
