// Package catalog describes a cluster's tables to the planner. A Catalog is an
// immutable snapshot, so that a plan sees one state and tests can write their own.
package catalog

import (
	"context"
	"strings"
)

// Catalog is what one cluster holds at one moment.
type Catalog struct {
	// Version changes whenever a plan made from an older snapshot should be made
	// again: a definition or a proof's verdict changed, or statistics moved a lot.
	Version uint64
	// Weights has one entry a shard, in the cluster's order.
	Weights []int
	// Threads, if not 0, is each shard's share of the cores of a machine that it shares with other shards.
	Threads int
	// Tables holds every table, view and dictionary outside the system databases.
	Tables map[Name]*Table
	// Functions maps a SQL UDF to its definition, "(x, y) -> x + y".
	Functions map[string]string
	// Builtins is keyed by each spelling in system.functions; a case-insensitive one is also under its lower case.
	Builtins map[string]Builtin
}

// Builtin is a function that the server provides.
type Builtin struct {
	// Name is the function that this spelling stands for, aliases resolved.
	Name            string
	Aggregate       bool
	CaseInsensitive bool
	// Deterministic is true if the server says so, which older ones cannot.
	Deterministic bool
}

// Name is a table's full name, unquoted.
type Name struct {
	Database, Table string
}

func (n Name) String() string { return n.Database + "." + n.Table }

// Kind says where a table's rows are.
type Kind int

// The kinds of table.
const (
	// Unproved is a plain table about whose copies nothing is known. It is read on the home node.
	Unproved Kind = iota
	// Sharded is a Distributed table, or one declared in the configuration.
	Sharded
	// Copied is a plain table proved to hold the same rows on every node.
	Copied
	// Lone is a plain table that only one shard has.
	Lone
	// Diverged is a plain table whose copies differ, such as a local table.
	Diverged
	// View is a stored query.
	View
)

// Table is a table, view or dictionary.
type Table struct {
	Name    Name
	Kind    Kind
	Columns []Column
	// Engine, SortingKey and PartitionKey are the local table's if this one is Sharded. Keys are SQL.
	Engine       string
	SortingKey   string
	PartitionKey string
	// Shard is the index of the shard that holds a Lone table.
	Shard int
	// Sharding is set for a Sharded table, and Definition for a View.
	Sharding   *Sharding
	Definition *Definition
	// Summaries are the configured materialized views of this table that agree with it.
	Summaries []Summary
	// Stats is nil until statistics have been gathered.
	Stats *Stats
}

// LeadingKey returns the sorting key up to its first comma, which is a column's name if the key begins with a column.
func (t *Table) LeadingKey() string {
	first, _, _ := strings.Cut(t.SortingKey, ",")
	return first
}

// Column is a named, typed column. Type is spelled as the server spells it, on one line.
type Column struct {
	Name, Type string
	// Default is "", "DEFAULT", "MATERIALIZED", "ALIAS" or "EPHEMERAL".
	Default string
}

// Sharding says how a Sharded table is spread.
type Sharding struct {
	Local Name
	// Key is the declared sharding expression as SQL, or empty.
	Key string
	// Proved is true when every row was seen on the shard that Key and the weights name.
	Proved bool
	// Trusted is the operator's word that rows stay placed, which allows skipping shards.
	Trusted bool
	// Declared is true when no Distributed table of this name exists on the nodes.
	Declared bool
	// Opaque, if set, says why the local tables cannot stand in for this one
	// (their columns differ, or they are themselves Distributed). Such a table is fenced.
	Opaque string
	// Mismatch, if set, says how the configured shards differ from the cluster that the table names.
	Mismatch string
}

// Definition is a view's query.
type Definition struct {
	// Query is the SELECT as the server stores it.
	Query string
	// Definer is true unless the view runs with its invoker's rights.
	Definer bool
}

// Summary is a materialized view over a sharded table's local tables.
type Summary struct {
	View Name
	// Target is the table on each shard that holds the view's rows.
	Target Name
	// Query is the view's SELECT.
	Query string
	// Unusable, if set, says why the view must not be read.
	Unusable string
}

// Server is the home node as the client's own user sees it, with the client's
// database, roles, settings, parameters and temporary tables. A refusal comes
// back as an *exception.Error.
type Server interface {
	// Normalize returns formatQuerySingleLine of the text.
	Normalize(ctx context.Context, sql string) (string, error)
	// Describe returns the columns of "DESCRIBE " + subject, with types on one line.
	Describe(ctx context.Context, subject string) ([]Column, error)
}
