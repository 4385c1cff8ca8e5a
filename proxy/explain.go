package proxy

import (
	"maps"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/explain"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// explain answers EXPLAIN SHARDS. A node gives the lines their format.
func (s *staging) explain(plan *stage.Plan) error {
	s.setRoute(plan.Route, plan.Reason)
	options := explain.Options{
		ExplainOptions: s.statement.Explain,
		HideSQL:        s.rights.partial,
		HideEstimates:  s.rights.partial || s.mayHideRows(),
	}
	if options.Analyze && plan.Route != stage.PassThrough {
		if slices.ContainsFunc(plan.Stages, func(s *stage.Stage) bool { return s.Site == stage.InSession }) {
			return exception.New(exception.NotImplemented, "EXPLAIN SHARDS ANALYZE cannot run a query that reads a temporary or an external table")
		}
		err := s.runPlan(plan, func(run *shardexec.Run) error {
			err := run.Discard()
			options.Runs, options.Elapsed = runsOf(run.Stats()), run.Elapsed()
			return err
		})
		if err != nil {
			return err
		}
	}
	lines, err := explain.Rows(plan, options)
	if err != nil {
		return err
	}
	for i, line := range lines {
		lines[i] = syntax.QuoteString(line)
	}
	sql := "SELECT arrayJoin([" + strings.Join(lines, ", ") + "]) AS explain" + formatClause(s.statement)
	added := map[string]string{}
	maps.Copy(added, s.added)
	s.allowText(added, sql)
	s.added = added
	return s.relay(sql)
}

func formatClause(statement *syntax.Statement) string {
	if statement.Format == "" {
		return ""
	}
	return " FORMAT " + syntax.QuoteIdent(statement.Format)
}

func runsOf(stages []shardexec.StageStats) map[int][]explain.Run {
	runs := map[int][]explain.Run{}
	for _, stats := range stages {
		for _, s := range stats.Shards {
			runs[stats.Stage] = append(runs[stats.Stage], explain.Run{
				Shard: s.Shard + 1, Node: s.Node, Rows: s.Rows, Bytes: s.Bytes,
				ReadRows: s.ReadRows, ReadBytes: s.ReadBytes, Milliseconds: explain.Milliseconds(s.Elapsed),
			})
		}
	}
	return runs
}
