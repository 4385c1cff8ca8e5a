package bind

import (
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// scope is the names of one SELECT.
type scope struct {
	*binder
	meaning
	parent *scope
	// correlated is true if the parent's tables are in sight, as they are for a subquery in an expression.
	correlated bool
	database   string
	// parameters are the arguments of the parameterized view being expanded.
	parameters map[string]plan.Expr

	ctes    map[string]*cte
	aliases map[string]syntax.Expr
	// bound holds each alias's expression, so that all its uses share their subqueries.
	bound map[string]plan.Expr
	// resolving is the stack of aliases being expanded; within its own text an alias means the column.
	resolving []string
	lambdas   []map[string]plan.Expr
	named     []syntax.NamedWindow
	// replaced lists the columns that the SELECT's stars replace.
	replaced []string
	// grouped is true for the clauses after WHERE of a SELECT with GROUP BY. subqueries holds theirs.
	grouped    bool
	subqueries []boundSubquery

	sources []*source
	// using holds the merged columns of USING, which come before any table's own.
	using []column
	// starred is what * stands for.
	starred []starColumn
}

// source is a table in FROM.
type source struct {
	alias string
	name  catalog.Name
	// stored is the catalog's entry if the source is read straight from disk.
	stored  *catalog.Table
	columns []column
}

// starColumn is a column of a source, or a merged one if source is nil.
type starColumn struct {
	source *source
	name   string
}

type subcolumn struct{ column, path string }

func (s *scope) child(correlated bool) *scope {
	return &scope{binder: s.binder, meaning: s.meaning, parent: s, correlated: correlated, database: s.database, parameters: s.parameters}
}

// same compares names. Standard SQL ignores their case.
func (s *scope) same(a, b string) bool { return a == b || s.ansi && strings.EqualFold(a, b) }

func (s *scope) find(columns []column, name string) int {
	if i := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c column) bool { return s.same(c.name, name) })
}

func (s *scope) key(name string) string {
	if s.ansi {
		return strings.ToLower(name)
	}
	return name
}

// resolve finds what an identifier means: a lambda's parameter, an alias or a column, here or further out.
func (s *scope) resolve(parts []string) plan.Expr {
	for _, params := range slices.Backward(s.lambdas) {
		if param, ok := params[parts[0]]; ok {
			return member(param, parts[1:])
		}
	}
	if len(parts) == 1 && slices.Contains(s.replaced, parts[0]) {
		plan.Refuse("it uses %s beside a REPLACE of it, which a node applies in only some clauses", parts[0])
	}
	tablesInSight := true
	for at := s; at != nil; at, tablesInSight = at.parent, at.correlated {
		var found plan.Expr
		if tablesInSight && s.preferColumn {
			found = at.column(parts)
		}
		if found == nil {
			found = s.alias(at, parts)
		}
		if found == nil && tablesInSight {
			found = at.column(parts)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func (s *scope) mustResolve(parts []string) plan.Expr {
	found := s.resolve(parts)
	if found == nil {
		fail(exception.UnknownIdentifier, "Unknown expression identifier %s", syntax.QuoteIdent(strings.Join(parts, ".")))
	}
	return found
}

// alias expands one of owner's aliases. An outer query's alias is read afresh in this one, as the server does.
func (s *scope) alias(owner *scope, parts []string) plan.Expr {
	name, rest := s.key(strings.Join(parts, ".")), []string(nil)
	if owner.aliases[name] == nil {
		name, rest = s.key(parts[0]), parts[1:]
		// A table's alias wins over an expression's where a column follows it.
		if len(rest) == 0 || s.column(parts) != nil {
			return nil
		}
	}
	if at := slices.Index(s.resolving, name); at >= 0 && slices.ContainsFunc(s.resolving[at:], func(other string) bool { return other != name }) && !s.ansi {
		plan.Refuse("the alias %s leads back to itself through another, which a node reads by the order of the clauses", name)
	}
	if owner.aliases[name] == nil || slices.Contains(s.resolving, name) || slices.Contains(owner.resolving, name) {
		return nil
	}
	return member(s.expandAlias(name, owner.aliases[name]), rest)
}

func (s *scope) expandAlias(name string, definition syntax.Expr) plan.Expr {
	if bound, ok := s.bound[name]; ok {
		s.expand(size(bound))
		return bound
	}
	s.resolving = append(s.resolving, name)
	bound := s.expr(definition)
	s.resolving = s.resolving[:len(s.resolving)-1]
	if !plan.InLambda(bound) {
		if s.bound == nil {
			s.bound = map[string]plan.Expr{}
		}
		s.bound[name] = bound
	}
	return bound
}

func size(e plan.Expr) int {
	n := 0
	plan.Contains(e, func(plan.Expr) bool { n++; return false })
	return n
}

func member(e plan.Expr, path []string) plan.Expr {
	if len(path) == 0 {
		return e
	}
	return plan.Fn("getSubcolumn", e, plan.String(strings.Join(path, ".")))
}

// collectAliases notes every alias in expressions, since each is in sight all over its query.
func (s *scope) collectAliases(exprs ...syntax.Expr) {
	for _, e := range exprs {
		switch e := e.(type) {
		case *syntax.Alias:
			if s.aliases == nil {
				s.aliases = map[string]syntax.Expr{}
			}
			if s.aliases[s.key(e.Name)] == nil {
				s.aliases[s.key(e.Name)] = e.Expr
			}
			s.collectAliases(e.Expr)
		case *syntax.Call:
			s.collectAliases(e.Params...)
			s.collectAliases(e.Args...)
		case *syntax.Quantified:
			s.collectAliases(e.Left)
		case *syntax.Lambda:
			s.collectAliases(e.Body)
		}
	}
}
