package access

import (
	"context"
	"slices"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Policies are the row policies that bind one user.
type Policies struct {
	// Unknown is true if the service account may not list them.
	Unknown bool
	// filters is keyed by a table, or by a database alone.
	filters map[catalog.Name][]string
}

// Policies lists the user's row policies through the service account, since users may not see their own.
func (a *Account) Policies(ctx context.Context, service Ask) (Policies, error) {
	return a.facts.policies.get(ctx, "", func() (Policies, error) {
		names := "[" + syntax.QuoteString(a.User)
		for _, role := range a.Roles {
			names += ", " + syntax.QuoteString(role)
		}
		names += "]"
		lines, err := List(ctx, service, "groupArray([database, table, ifNull(select_filter, '1')])", `FROM system.row_policies
			WHERE (apply_to_all OR hasAny(apply_to_list, `+names+`)) AND NOT hasAny(apply_to_except, `+names+`)`)
		if exception.CodeOf(err) == exception.AccessDenied {
			return Policies{Unknown: true}, nil
		}
		policies := Policies{filters: map[catalog.Name][]string{}}
		for _, line := range lines {
			if table := (catalog.Name{Database: line[0], Table: line[1]}); line[2] != "1" && line[2] != "true" {
				policies.filters[table] = append(policies.filters[table], line[2])
			}
		}
		return policies, err
	})
}

func (p Policies) on(table catalog.Name) []string {
	return slices.Concat(p.filters[table], p.filters[catalog.Name{Database: table.Database}])
}

// MayHide reports whether some of a table's rows may be hidden from the user.
func (p Policies) MayHide(table *catalog.Table) bool {
	return p.Unknown || len(p.on(table.Name)) > 0 || table.Sharding != nil && len(p.on(table.Sharding.Local)) > 0
}

// Unenforced reports whether a sharded table has a filter that its local tables lack.
// No node would apply it: the stages read the local tables, and the Distributed engine ignores it.
func (p Policies) Unenforced(table *catalog.Table) bool {
	return table.Sharding != nil && slices.ContainsFunc(p.on(table.Name), func(filter string) bool {
		return !slices.Contains(p.on(table.Sharding.Local), filter)
	})
}
