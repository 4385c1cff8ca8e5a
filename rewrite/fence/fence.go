// Package fence answers a query that the planner does not understand. It works on tokens alone.
//
// Each sharded table is wrapped in a subquery that only reads it, so that all else happens on one node.
package fence

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/header"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Query is a SELECT to be fenced.
type Query struct {
	header.Query
	// Reason says why the query is not planned.
	Reason string
	// Header is what header.Of gave. Without it the result keeps the names that the fenced text has.
	Header []catalog.Column
	// Setting returns the value that is in force for the statement, or "" for the default.
	Setting func(name string) string
	// Changeable reports whether the server knows a setting and lets this user set it.
	Changeable func(name string) bool
	// Temporary names the session's temporary tables and the request's external ones.
	Temporary []string
}

// Build returns the fenced plan. Its last stage's SQL is a SELECT that ends with the statement's SETTINGS.
//
// That is the only stage, unless the home node cannot read a table for itself: one that has no Distributed
// table, one that only another shard holds, or any in a query with a correlated subquery. Such a table is gathered first.
func Build(ctx context.Context, q Query) (*stage.Plan, error) {
	f, columns, err := attempt(ctx, q, false)
	if exception.CodeOf(err) == exception.NotImplemented {
		f, columns, err = attempt(ctx, q, true)
	}
	if f == nil || err != nil && exception.CodeOf(err) == 0 {
		return nil, err
	}
	// After any other refusal the stage may still run, and if not it reports its own error.
	if err == nil && q.Header != nil && !slices.EqualFunc(columns, q.Header, sameColumn) {
		if len(columns) != len(q.Header) {
			return nil, exception.New(exception.NotImplemented,
				"The query cannot be run over sharded tables as it stands, because "+q.Reason+". Name its columns instead of using *")
		}
		f.sql = restoreHeader(f.sql, columns, q.Header)
	}
	last := &stage.Stage{ID: len(f.stages), Site: stage.OnHome, SQL: f.sql + syntax.SettingsClause(q.Settings), Inputs: f.inputs}
	if len(q.Temporary) > 0 {
		last.Site = stage.InSession
	}
	for _, read := range f.reads {
		last.Tables = append(last.Tables, read.Table)
	}
	return &stage.Plan{
		Route: stage.Fenced, Reason: q.Reason, Stages: append(f.stages, last), Header: q.Header, Reads: f.reads,
		// Tokens do not tell what the functions are.
		Volatile: true,
	}, nil
}

// attempt fences the query, and asks what columns that gives.
func attempt(ctx context.Context, q Query, gatherAll bool) (*fencer, []catalog.Column, error) {
	f := &fencer{Query: q, gatherAll: gatherAll}
	var err error
	if f.sql, err = f.fence(q.Text, q.Database); err != nil {
		return nil, nil, err
	}
	described := f.sql
	if len(f.inputs) > 0 {
		probe := &fencer{Query: q, gatherAll: gatherAll, probing: true}
		if described, err = probe.fence(q.Text, q.Database); err != nil {
			return nil, nil, err
		}
	}
	// With an empty catalog no table is renamed, so the server judges just this text.
	columns, err := header.Of(ctx, header.Query{Text: described, Settings: q.Settings, Catalog: &catalog.Catalog{}, Server: q.Server})
	if unanalyzable, ok := errors.AsType[*header.Unanalyzable](err); ok {
		err = unanalyzable.Refusal
	}
	return f, columns, err
}

// serialName is the old analyzer's name for a subquery. Its number counts all that the server has seen.
var serialName = regexp.MustCompile(`_subquery\d+`)

func sameColumn(a, b catalog.Column) bool {
	return a.Type == b.Type && serialName.ReplaceAllString(a.Name, "") == serialName.ReplaceAllString(b.Name, "")
}

// restoreHeader gives a query's columns the names and types that they had before its tables were wrapped.
func restoreHeader(sql string, got, want []catalog.Column) string {
	places, items := make([]string, len(want)), make([]string, len(want))
	first := map[string]string{}
	for i, column := range want {
		places[i] = fmt.Sprintf("_fenced_%d", i+1)
		value := places[i]
		if got[i].Type != column.Type {
			value = cast(value, column.Type)
		}
		// One alias cannot stand for two expressions, and columns of one name have one value.
		if first[column.Name] == "" {
			first[column.Name] = value
		}
		items[i] = first[column.Name] + " AS " + syntax.QuoteIdent(column.Name)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM (" + sql + "\n) AS _fenced (" + strings.Join(places, ", ") + ")"
}

func cast(value, typeName string) string {
	return "_CAST(" + value + ", " + syntax.QuoteString(typeName) + ")"
}
