package rewrite

import (
	"slices"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// hasRows plans and runs a part of the statement that a column is named after.
func (j *job) hasRows(sql string) (bool, error) {
	j.fleeting = true
	statement, err := syntax.Scan(sql)
	if err != nil {
		return false, err
	}
	statement.Settings = slices.DeleteFunc(slices.Clone(j.Statement.Settings), func(s syntax.Setting) bool {
		return slices.ContainsFunc(wholeResult, func(n neutral) bool { return n.name == s.Name })
	})
	request := *j.Request
	request.Statement = statement
	probe, err := j.planner.Plan(j.ctx, &request)
	if err != nil {
		return false, err
	}
	if probe.Route == stage.PassThrough {
		probe = &stage.Plan{Route: stage.Planned, Stages: []*stage.Stage{{Site: stage.OnHome, SQL: sql + syntax.SettingsClause(statement.Settings)}}}
	}
	last := *probe.Stages[len(probe.Stages)-1]
	if plan.Catch(func() { last.Settings = j.inner(last.Settings) }) != nil || last.Site == stage.InSession {
		return false, exception.New(exception.NotImplemented, "Only the client's own session can run the subquery")
	}
	probe.Stages = append(slices.Clone(probe.Stages[:last.ID]), &last)
	return j.HasRows(probe)
}
