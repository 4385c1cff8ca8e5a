// Package syntax reads SQL text: its tokens, its kind, its shape and its tree.
package syntax

import (
	"slices"

	"shardwise/rewrite/catalog"
)

// Kind is the kind of a statement.
type Kind int

// The kinds of statement.
const (
	KindOther Kind = iota
	KindSelect
	KindInsert
	KindInsertSelect
	KindCreateAsSelect
	// KindDescribeQuery is DESCRIBE of a query, not of a table.
	KindDescribeQuery
	KindExplainShards
	// KindKill is KILL QUERY.
	KindKill
	KindSet
	KindUse
	KindSetRole
	// KindDDL may change a table, a function or someone's rights.
	KindDDL
)

// Statement is what the tokens alone say about a statement.
type Statement struct {
	Text string
	Kind Kind
	// Query is the SELECT alone, without the outermost SETTINGS and FORMAT, or the condition of a KILL.
	// Prefix and Suffix are the rest of the statement around it, such as "INSERT INTO t (a) ".
	Prefix, Query, Suffix string
	// Format is the format of the result, or of an INSERT's data.
	Format string
	// Settings are the outermost SETTINGS in their order, or the assignments of SET.
	Settings []Setting
	Explain  ExplainOptions
	// Database is the one that USE names.
	Database string
	// Input is true if an INSERT's query reads the client's data through input().
	Input bool
	// Outfile is true if the statement has INTO OUTFILE, which only a client can do.
	Outfile bool
	// Multiple is true if another statement follows a semicolon.
	Multiple bool

	tables      []tableName
	ownSettings []edit
}

// ExplainOptions says what EXPLAIN SHARDS shows besides the stages.
type ExplainOptions struct {
	Rules, Syntax, Plan, JSON, Analyze bool
}

// Tables lists every table and parameterized view that the statement's query may read.
// A name after IN is listed although it may turn out to be a column's.
func (s *Statement) Tables(database string, parameters map[string]string) []catalog.Name {
	names := make([]catalog.Name, 0, len(s.tables))
	seen := map[catalog.Name]bool{}
	for _, table := range s.tables {
		if name := table.resolve(database, parameters); !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// Setting returns the value that the statement itself gives to a setting.
func (s *Statement) Setting(name string) (value string, ok bool) {
	for _, setting := range slices.Backward(s.Settings) {
		if setting.Name == name {
			return setting.Value, true
		}
	}
	return "", false
}

// Forwardable returns the text without the proxy's own settings. It is empty for a SET of those alone.
func (s *Statement) Forwardable() string {
	if s.Kind == KindSet && len(s.ownSettings) > 0 && s.ownSettings[0].text == "" {
		return ""
	}
	return applyEdits(s.Text, slices.Clone(s.ownSettings))
}
