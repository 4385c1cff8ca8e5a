// Package header asks a server for the names and types of a query's result.
package header

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Query is a user's SELECT, and where it is read.
type Query struct {
	// Text has no Identifier parameter, and none of the proxy's own settings.
	Text string
	// Settings are the statement's outermost SETTINGS, which Text lacks.
	Settings []syntax.Setting
	Database string
	Catalog  *catalog.Catalog
	Server   catalog.Server
	// HasRows runs a query as one node would. If it is nil or refuses, the server runs the subqueries that columns are named after.
	HasRows func(sql string) (bool, error)
}

// Unanalyzable says that the server could not describe a query that may well be right.
type Unanalyzable struct {
	// Refusal is what the server said.
	Refusal *exception.Error
}

func (u *Unanalyzable) Error() string {
	return "the server cannot describe the query: " + u.Refusal.Message
}

// The server's codes for failures that depend on where the rows are.
const (
	badScalarResult   exception.Code = 125
	illegalDivision   exception.Code = 153
	doubleDistributed exception.Code = 288
)

// Of returns the columns that one node would give. It costs one DESCRIBE, or more for some
// subqueries. A wrong query gives the server's *exception.Error about the user's own text.
//
// DESCRIBE view(q) runs no scalar subquery, so it goes first. But it refuses repeated names, and a
// function may refuse the default that stands for a subquery's value. DESCRIBE (q) is for those cases.
func Of(ctx context.Context, q Query) ([]catalog.Column, error) {
	spellings := q.spellings()
	refusals := make([]*exception.Error, len(spellings))
	var guess []catalog.Column
	for i, text := range spellings {
		columns, err := q.describe(ctx, "view(", text)
		if err == nil {
			guess = q.withTrueTypes(ctx, q.withoutStrayAliases(ctx, columns, text), spellings[i:])
			if !namedByValue(text, columns) {
				return guess, nil
			}
			if named, err := q.withValues(ctx, guess, "view(", text); exception.CodeOf(err) == 0 {
				return named, err
			}
			break
		}
		if !errors.As(err, &refusals[i]) {
			return nil, err
		}
		if !blamesCluster(refusals[i]) {
			break
		}
	}
	var refusal *exception.Error
	for i, text := range spellings {
		columns, err := q.describe(ctx, "(", text)
		if err == nil && guess == nil && syntax.FindExists(text).AnySelected() {
			if named, err := q.withValues(ctx, columns, "(", text); exception.CodeOf(err) == 0 {
				return named, err
			}
		}
		if err == nil || !errors.As(err, &refusal) {
			return columns, err
		}
		if refusals[i] != nil && refusals[i].Code == refusal.Code && blamesUser(refusal, text == q.Text) {
			return nil, q.aboutOwnText(ctx, refusal)
		}
	}
	if guess != nil {
		return guess, nil
	}
	return nil, &Unanalyzable{refusal}
}

// The first is for a query's text, and the second for a column's name.
var (
	subqueryInBranch = regexp.MustCompile(`(?is)\b(?:if|multiIf|CASE)\b.*\(\s*(?:SELECT|WITH)\b`)
	subqueryInChoice = regexp.MustCompile(`(?is)\b(?:if|multiIf)\(.*_subquery_`)
)

// withoutStrayAliases mends the name of a choice whose condition holds a subquery. For view(q) its value may be NULL,
// and in a condition that folds, the server's cache of names calls a column by an alias that it has elsewhere.
func (q Query) withoutStrayAliases(ctx context.Context, columns []catalog.Column, text string) []catalog.Column {
	atRisk := func(c catalog.Column) bool { return subqueryInChoice.MatchString(c.Name) }
	if len(columns) < 2 || !slices.ContainsFunc(columns, atRisk) {
		return columns
	}
	q.Settings = append(slices.Clip(q.Settings), syntax.Setting{Name: "enable_identifier_resolve_cache", SQL: "0"})
	if named, err := q.describe(ctx, "view(", text); err == nil && len(named) == len(columns) {
		for i, column := range columns {
			if atRisk(column) {
				columns[i].Name = renumbered(named[i].Name, column.Name)
			}
		}
	}
	return columns
}

// withTrueTypes mends the types that the first of the spellings was given, where those of view(q) may not be a node's.
func (q Query) withTrueTypes(ctx context.Context, columns []catalog.Column, spellings []string) []catalog.Column {
	retype := func(text string) {
		if typed, err := q.describe(ctx, "view(", text); err == nil && len(typed) == len(columns) {
			for i := range columns {
				columns[i].Type = typed[i].Type
			}
		}
	}
	// Where a constant condition rules out a subquery that the server cannot analyse over
	// Distributed tables, it drops the branch and its type without a word.
	local := spellings[len(spellings)-1]
	if len(spellings) > 1 && subqueryInBranch.MatchString(q.Text) {
		retype(local)
	}
	if text, matters := asConstants(local); matters {
		retype(text)
	}
	return columns
}

// spellings returns the user's text, unless it names a table that only the proxy knows, and then
// the same over local tables, on which the server analyses more.
func (q Query) spellings() []string {
	declared := false
	local := syntax.RenameTables(q.Text, q.Database, func(name catalog.Name) (catalog.Name, bool) {
		table := q.Catalog.Tables[name]
		if table == nil || table.Kind != catalog.Sharded || table.Sharding.Opaque != "" {
			return name, false
		}
		declared = declared || table.Sharding.Declared
		return table.Sharding.Local, true
	})
	if declared || local == q.Text {
		return []string{local}
	}
	return []string{q.Text, local}
}

func (q Query) describe(ctx context.Context, opening, text string) ([]catalog.Column, error) {
	return q.Server.Describe(ctx, opening+text+"\n)"+syntax.SettingsClause(q.Settings))
}

// blamesCluster reports whether a refusal might not be made over local tables.
// A server that cannot resolve an alias of a correlated subquery calls the alias unknown.
func blamesCluster(refusal *exception.Error) bool {
	return refusal.Code == doubleDistributed || refusal.Code == exception.NotImplemented || refusal.Code == exception.UnknownIdentifier
}

// blamesUser judges a refusal that is made both with and without the subqueries' values.
func blamesUser(refusal *exception.Error, sawAllRows bool) bool {
	switch refusal.Code {
	case doubleDistributed:
		return false
	case exception.NotImplemented:
		return !strings.Contains(strings.ToLower(refusal.Message), "correlated")
	case badScalarResult, illegalDivision:
		return sawAllRows
	}
	return true
}

// aboutOwnText asks again for a syntax error, whose position would count the word DESCRIBE.
func (q Query) aboutOwnText(ctx context.Context, refusal *exception.Error) error {
	if refusal.Code == exception.SyntaxError {
		if _, err := syntax.Parse(ctx, syntax.Verbatim(q.Text), q.Server.Normalize); exception.CodeOf(err) == refusal.Code {
			return err
		}
	}
	return refusal
}

// Describe returns the plan that answers DESCRIBE of a query with these columns. A node describes
// constants of the same names and types, so that the settings that shape its answer all apply.
func Describe(columns []catalog.Column, settings []syntax.Setting) *stage.Plan {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = "defaultValueOfTypeName(" + syntax.QuoteString(column.Type) + ") AS " + syntax.QuoteIdent(column.Name)
	}
	sql := "DESCRIBE (SELECT " + strings.Join(items, ", ") + ")" + syntax.SettingsClause(settings)
	return &stage.Plan{Route: stage.Planned, Stages: []*stage.Stage{{Site: stage.OnHome, SQL: sql, Rows: float64(len(columns))}}}
}
