package access

import (
	"context"
	"fmt"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Has reports whether the user holds a grant, spelled as in GRANT.
func (a *Account) Has(ctx context.Context, grant string) (bool, error) {
	return a.facts.grants.get(ctx, grant, func() (bool, error) {
		verdict, err := only(a.ask(ctx, "CHECK GRANT "+grant))
		return verdict == "1", err
	})
}

// ReadsAll reports whether the user may read every column of a table. Most users hold
// a wide grant, which one question settles for all tables, so the widest is tried first.
func (a *Account) ReadsAll(ctx context.Context, table catalog.Name) (bool, error) {
	if held, err := a.Has(ctx, "SELECT ON *.*"); held || err != nil {
		return held, err
	}
	if held, err := a.Has(ctx, "SELECT ON "+syntax.QuoteIdent(table.Database)+".*"); held || err != nil {
		return held, err
	}
	return a.Has(ctx, "SELECT ON "+syntax.QuoteName(table))
}

// Sees reports whether the user holds any grant on a table.
func (a *Account) Sees(ctx context.Context, table catalog.Name) (bool, error) {
	if held, err := a.ReadsAll(ctx, table); held || err != nil {
		return held, err
	}
	return a.Has(ctx, "SHOW TABLES ON "+syntax.QuoteName(table))
}

// Reads reports whether the user may read the given columns of a table. To read
// none, as count() does, a server wants a grant on any one of all its columns.
func (a *Account) Reads(ctx context.Context, table catalog.Name, columns []string, all []catalog.Column) (bool, error) {
	if held, err := a.ReadsAll(ctx, table); held || err != nil {
		return held, err
	}
	if len(columns) > 0 {
		return a.readsColumns(ctx, table, columns...)
	}
	for _, column := range all {
		if held, err := a.readsColumns(ctx, table, column.Name); held || err != nil {
			return held, err
		}
	}
	return false, nil
}

func (a *Account) readsColumns(ctx context.Context, table catalog.Name, columns ...string) (bool, error) {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = syntax.QuoteIdent(column)
	}
	return a.Has(ctx, "SELECT("+strings.Join(quoted, ", ")+") ON "+syntax.QuoteName(table))
}

// Denied is a server's refusal to read a table.
func (a *Account) Denied(table catalog.Name) error {
	return exception.New(exception.AccessDenied, fmt.Sprintf(
		"%s: Not enough privileges. To execute this query, it's necessary to have the grant SELECT ON %s", a.User, table))
}
