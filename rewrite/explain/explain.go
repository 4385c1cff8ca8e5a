// Package explain describes a plan for EXPLAIN SHARDS.
package explain

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Options says what to show.
type Options struct {
	syntax.ExplainOptions
	// HideEstimates leaves out what comes from statistics, which count rows that a user may not see.
	HideEstimates bool
	// HideSQL leaves out texts that may name columns that a user may not see.
	HideSQL bool
	// Runs holds what each stage did, by its ID, and Elapsed the time of the whole, for ANALYZE.
	Runs    map[int][]Run
	Elapsed time.Duration
}

// Run is one stage's work on one node.
type Run struct {
	// Shard counts from 1, as ClickHouse does.
	Shard        int     `json:"shard"`
	Node         string  `json:"node"`
	Rows         uint64  `json:"rows"`
	Bytes        uint64  `json:"bytes"`
	ReadRows     uint64  `json:"read_rows"`
	ReadBytes    uint64  `json:"read_bytes"`
	Milliseconds float64 `json:"milliseconds"`
}

// report is what both the text and the JSON show.
type report struct {
	Route        stage.Route   `json:"route"`
	Reason       string        `json:"reason,omitempty"`
	Class        string        `json:"class,omitempty"`
	Stages       []stageReport `json:"stages"`
	Stream       string        `json:"stream,omitempty"`
	Assumes      []string      `json:"assumes,omitempty"`
	Notes        []string      `json:"notes,omitempty"`
	Rules        []firing      `json:"rules,omitempty"`
	Rewritten    string        `json:"rewritten,omitempty"`
	Logical      string        `json:"logical,omitempty"`
	Milliseconds float64       `json:"milliseconds,omitempty"`
}

type stageReport struct {
	ID            int               `json:"id"`
	Site          string            `json:"site"`
	Shards        []int             `json:"shards,omitempty"`
	Inputs        []input           `json:"inputs,omitempty"`
	EstimatedRows float64           `json:"estimated_rows,omitempty"`
	SQL           string            `json:"sql,omitempty"`
	ShardSQL      map[int]string    `json:"shard_sql,omitempty"`
	Settings      map[string]string `json:"settings,omitempty"`
	Runs          []Run             `json:"runs,omitempty"`
}

type input struct {
	From  int        `json:"from"`
	Table string     `json:"table"`
	Mode  stage.Mode `json:"mode"`
}

type firing struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason,omitempty"`
}

var sites = map[stage.Site]string{
	stage.OnShards:  "shards",
	stage.OnAnyNode: "any node",
	stage.OnHome:    "the home node",
	stage.InSession: "the home node, in the session",
}

// Rows returns the result of EXPLAIN SHARDS: one row a line of text, or one row of JSON.
func Rows(plan *stage.Plan, options Options) ([]string, error) {
	r := newReport(plan, options)
	if !options.JSON {
		return r.lines(), nil
	}
	text, err := json.Marshal(r)
	return []string{string(text)}, err
}

// Milliseconds converts a time to the unit and precision of a report.
func Milliseconds(elapsed time.Duration) float64 {
	return float64(elapsed.Round(10*time.Microsecond).Microseconds()) / 1000
}

func newReport(plan *stage.Plan, options Options) *report {
	r := &report{Route: plan.Route, Reason: plan.Reason, Stages: []stageReport{}, Milliseconds: Milliseconds(options.Elapsed)}
	for _, s := range plan.Stages {
		r.Stages = append(r.Stages, newStageReport(s, options))
	}
	if plan.Stream != nil {
		if r.Stream = "concatenated"; len(plan.Stream.Order) > 0 {
			r.Stream = "merged in order"
		}
	}
	for _, table := range plan.Assumes {
		r.Assumes = append(r.Assumes, table.String())
	}
	if plan.Trace != nil && !options.HideSQL {
		r.addTrace(plan.Trace, options)
	}
	return r
}

func (r *report) addTrace(trace *stage.Trace, options Options) {
	r.Class = trace.Class
	if !options.HideEstimates {
		r.Notes = trace.Notes
	}
	if options.Rules {
		for _, fired := range trace.Rules {
			r.Rules = append(r.Rules, firing(fired))
		}
	}
	if options.Syntax {
		r.Rewritten = trace.Rewritten
	}
	if options.Plan {
		r.Logical = trace.Logical
	}
}

func newStageReport(s *stage.Stage, options Options) stageReport {
	r := stageReport{ID: s.ID, Site: sites[s.Site], Settings: s.Settings, Runs: options.Runs[s.ID]}
	for _, shard := range s.Shards {
		r.Shards = append(r.Shards, shard+1)
	}
	for _, in := range s.Inputs {
		r.Inputs = append(r.Inputs, input(in))
	}
	if !options.HideEstimates && s.Rows > 0 {
		r.EstimatedRows = math.Ceil(min(s.Rows, math.MaxInt64))
	}
	if !options.HideSQL {
		r.SQL, r.ShardSQL = s.SQL, map[int]string{}
		for _, shard := range slices.Sorted(maps.Keys(s.ShardSQL)) {
			r.ShardSQL[shard+1] = s.ShardSQL[shard]
		}
	}
	return r
}
