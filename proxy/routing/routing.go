// Package routing finds the configured rule that applies to a statement.
package routing

import (
	"net/netip"
	"slices"

	"shardwise/internal/config"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Facts is all that a rule may ask about.
type Facts struct {
	User    string
	Address netip.Addr
	Kind    syntax.Kind
	// Names returns the current database and the tables named. It may cost a query, so it is called only if a rule needs it.
	Names func() (database string, tables []catalog.Name, err error)
}

// Find returns the first rule that matches, or nil.
func Find(rules []config.Rule, facts Facts) (*config.Rule, error) {
	for i := range rules {
		matches, err := facts.fit(&rules[i].Match)
		if err != nil {
			return nil, err
		}
		if matches {
			return &rules[i], nil
		}
	}
	return nil, nil
}

func (f Facts) fit(m *config.Match) (bool, error) {
	if len(m.Users) > 0 && !config.AnyMatches(m.Users, f.User) ||
		len(m.Statements) > 0 && !slices.Contains(m.Statements, Class(f.Kind)) ||
		!m.Networks.Allows(f.Address) {
		return false, nil
	}
	if len(m.Databases)+len(m.Tables) == 0 {
		return true, nil
	}
	database, tables, err := f.Names()
	if err != nil {
		return false, err
	}
	inDatabase, onTable := len(m.Databases) == 0 || config.AnyMatches(m.Databases, database), len(m.Tables) == 0
	for _, table := range tables {
		inDatabase = inDatabase || config.AnyMatches(m.Databases, table.Database)
		onTable = onTable || config.AnyMatches(m.Tables, table.String())
	}
	return inDatabase && onTable, nil
}

// The classes of statement, as config.StatementKinds spells them.
const (
	Select = "select"
	Insert = "insert"
	DDL    = "ddl"
	Other  = "other"
)

// Class returns the word by which rules, logs and metrics know a kind of statement.
func Class(kind syntax.Kind) string {
	switch kind {
	case syntax.KindSelect, syntax.KindDescribeQuery, syntax.KindExplainShards:
		return Select
	case syntax.KindInsert, syntax.KindInsertSelect:
		return Insert
	case syntax.KindDDL, syntax.KindCreateAsSelect:
		return DDL
	default:
		return Other
	}
}
