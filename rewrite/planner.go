// Package rewrite turns SQL text into a staged plan. It opens no socket.
package rewrite

import (
	"context"
	"errors"
	"slices"
	"time"

	"shardwise/internal/exception"
	"shardwise/rewrite/bind"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/fence"
	"shardwise/rewrite/header"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Planner makes plans and remembers them. It is safe for concurrent use.
type Planner struct {
	cache *cache
}

// NewPlanner returns a planner that keeps up to capacity plans.
func NewPlanner(capacity int) *Planner { return &Planner{newCache(capacity)} }

// job is the planning of one statement.
type job struct {
	*Request
	settings
	planner *Planner
	ctx     context.Context
	// columns is the server's header for the query, once it is known. It stays nil if the server cannot tell.
	columns   []catalog.Column
	described bool
	// unrouted is set once a literal's shard could not be found.
	unrouted bool
	// fleeting is set if the plan rests on rows, or on a table, whose changes the catalog does not see.
	fleeting bool
	// typedByParameter is set if a parameter's value may have gone into a name or a type.
	typedByParameter bool
}

// Plan decides how to answer a statement: by passing it through, by a plan, or behind a fence.
func (p *Planner) Plan(ctx context.Context, request *Request) (*stage.Plan, error) {
	settings, err := readSettings(request)
	if err != nil {
		return nil, err
	}
	j := &job{Request: request, settings: settings, planner: p, ctx: ctx}
	if reason := j.passesThrough(); reason != "" {
		return &stage.Plan{Route: stage.PassThrough, Reason: reason}, nil
	}
	result, err := j.planned()
	if reason, fenceable := j.fenceable(err); fenceable {
		result, err = j.fenced(reason)
	}
	if err != nil {
		return nil, err
	}
	return j.forStatement(result), nil
}

// passesThrough says why a node can take the statement as it is, or nothing.
func (j *job) passesThrough() string {
	queries := []syntax.Kind{syntax.KindSelect, syntax.KindInsertSelect, syntax.KindCreateAsSelect, syntax.KindDescribeQuery, syntax.KindExplainShards}
	if !slices.Contains(queries, j.Statement.Kind) {
		return "it holds no query"
	}
	names := slices.DeleteFunc(j.Statement.Tables(j.Database, j.Parameters), func(name catalog.Name) bool {
		return name.Database == j.Database && slices.Contains(j.Temporary, name.Table)
	})
	tables := bind.Reach(j.Catalog, names)
	find := func(kind catalog.Kind) int {
		return slices.IndexFunc(tables, func(t *catalog.Table) bool { return t.Kind == kind })
	}
	switch diverged := find(catalog.Diverged); {
	case j.ansi:
		return ""
	case find(catalog.Sharded) < 0:
		return "it reads no sharded table"
	case diverged >= 0:
		return "the copies of " + tables[diverged].Name.String() + " differ, so each shard is to read its own"
	}
	return ""
}

// planned returns the plan for the query's shape, with this statement's literals.
func (j *job) planned() (*stage.Plan, error) {
	if j.Fence != "" {
		return nil, &plan.Unsupported{Reason: j.Fence}
	}
	query := syntax.StripOwnSettings(j.Statement.Query)
	if j.ansi {
		query = syntax.Standardize(query)
	}
	shape, err := syntax.NewShape(query, j.Parameters)
	if err != nil {
		return nil, err
	}
	key := j.cacheKey(shape)
	found := j.planner.cache.find(key, shape.Literals, j.Parameters)
	if found == nil {
		if found, err = j.compile(shape); err != nil {
			return nil, err
		}
		if !j.fleeting {
			j.planner.cache.keep(key, found)
		}
	}
	if filled, routed := found.template.Fill(shape.Literals, time.Now()); routed {
		return filled, nil
	}
	j.unrouted = true
	return j.planned()
}

// fenceable reports whether an error is the planner's own, and not the user's or the network's.
// If the server could describe the query, then any refusal on the way is the planner's.
func (j *job) fenceable(err error) (reason string, ok bool) {
	var unplanned *plan.Unsupported
	var unparsed *syntax.Unsupported
	var refusal *exception.Error
	switch {
	case errors.As(err, &unplanned) || errors.As(err, &unparsed):
		return err.Error(), true
	case j.ansi || !j.described || !errors.As(err, &refusal):
		return "", false
	}
	return refusal.Message, j.columns != nil && refusal.Code != exception.TooBigAST && refusal.Code != exception.TooDeepAST
}

func (j *job) query() (header.Query, error) {
	text, err := syntax.BindIdentifiers(syntax.StripOwnSettings(j.Statement.Query), j.Parameters)
	return header.Query{Text: text, Settings: j.Statement.Settings, Database: j.Database, Catalog: j.Catalog, Server: j.Server}, err
}

// describe asks the server for the result's columns, which also checks the user's text.
func (j *job) describe() error {
	if j.described || j.ansi {
		return nil
	}
	query, err := j.query()
	if value, set := j.values["execute_exists_as_scalar_subquery"]; !set || bind.IsOn(value) {
		query.HasRows = j.hasRows
	}
	if err == nil {
		j.columns, err = header.Of(j.ctx, query)
	}
	if unanalyzable := (*header.Unanalyzable)(nil); err != nil && !errors.As(err, &unanalyzable) {
		return err
	}
	j.described = true
	return nil
}

func (j *job) fenced(reason string) (*stage.Plan, error) {
	if j.ansi {
		return nil, exception.New(exception.NotImplemented, "The query cannot be run in the ANSI dialect, because "+reason)
	}
	query, err := j.query()
	if err == nil {
		err = j.describe()
	}
	if err != nil {
		return nil, err
	}
	fenced, err := fence.Build(j.ctx, fence.Query{
		Query: query, Reason: reason, Header: j.columns, Changeable: j.Changeable, Temporary: j.Temporary,
		Setting: func(name string) string { return j.values[name] },
	})
	if err != nil {
		return nil, err
	}
	err = plan.Catch(func() {
		for _, s := range fenced.Stages[:len(fenced.Stages)-1] {
			s.Settings = j.inner(s.Settings)
		}
	})
	if err != nil {
		return nil, exception.New(exception.NotImplemented, "The query cannot be run over these tables, because "+err.Error())
	}
	return fenced, nil
}

func (j *job) writes() bool {
	return j.Statement.Kind == syntax.KindInsertSelect || j.Statement.Kind == syntax.KindCreateAsSelect
}

// forStatement puts a query's plan in the statement that holds the query. It may change the plan, but not its stages.
func (j *job) forStatement(p *stage.Plan) *stage.Plan {
	switch {
	case j.Statement.Kind == syntax.KindDescribeQuery && p.Header != nil:
		described := header.Describe(p.Header, j.Statement.Settings)
		described.Reads, p = p.Reads, described
	case j.Statement.Kind == syntax.KindDescribeQuery:
		return &stage.Plan{Route: stage.PassThrough, Reason: p.Reason}
	case j.writes():
		last := *p.Stages[len(p.Stages)-1]
		last.SQL, last.Site = j.Statement.Prefix+last.SQL+j.Statement.Suffix, stage.InSession
		p.Stages, p.Writes, p.Header = append(slices.Clone(p.Stages[:last.ID]), &last), true, nil
		return p
	}
	p.Format = j.Statement.Format
	return p
}
