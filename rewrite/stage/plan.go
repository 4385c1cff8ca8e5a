// Package stage cuts a physical plan at its exchanges and prints each piece as SQL.
package stage

import "shardwise/rewrite/catalog"

// Route is the way that a statement is answered.
type Route string

// The routes, in the order in which they are tried.
const (
	PassThrough Route = "pass-through"
	Planned     Route = "planned"
	Fenced      Route = "fenced"
)

// Plan is how to answer one statement. Plans are shared, so nothing may change one.
type Plan struct {
	Route Route
	// Reason says why the statement is not planned.
	Reason string
	// Stages lists producers before consumers, and Stages[i].ID is i. The last
	// runs on one node, and its output is the client's result. A fenced plan
	// has that stage alone, and a passed-through one has none.
	Stages []*Stage
	// Stream, if set, can replace the last two stages.
	Stream *Stream
	// Header is the result's columns. It is empty for a statement that writes.
	Header []catalog.Column
	// Format is the statement's FORMAT clause, or empty. No stage's SQL has one.
	Format string
	// Writes is true for INSERT and CREATE: the last stage runs in the client's session and is never retried.
	Writes bool
	// Reads lists what the plan reads, so that the client's rights can be checked.
	Reads []Read
	// Assumes lists the tables whose proof (Sharding.Proved, or the kind Copied) the plan
	// rests on. Each must be confirmed after the stages that read it have begun,
	// and before the result's first byte goes out or a write begins.
	Assumes []catalog.Name
	// Volatile is true if two runs over the same data may differ.
	Volatile bool
	// Trace is set for EXPLAIN SHARDS.
	Trace *Trace
}

// Read is a table or view that a plan reads, by the name that the query gave it.
type Read struct {
	Table   catalog.Name
	Columns []string
}

// Trace is the planner's account of its work.
type Trace struct {
	Class   string
	Rules   []Firing
	Logical string
	// Rewritten is the logical plan, after the rules, as one SQL statement.
	Rewritten string
	Notes     []string
}

// Firing is one use of a rule.
type Firing struct {
	Rule, Reason string
}

// Site is where a stage runs.
type Site int

// The sites.
const (
	// OnShards runs the stage once on each shard in Stage.Shards.
	OnShards Site = iota
	// OnAnyNode runs the stage once. It reads nothing but its inputs and Copied tables.
	OnAnyNode
	// OnHome runs the stage once on the session's home node.
	OnHome
	// InSession is OnHome with the client's temporary and external tables in sight.
	InSession
)

// Stage is one SELECT, and the tables that it is handed.
type Stage struct {
	ID   int
	Site Site
	// Shards holds the shard indexes for OnShards.
	Shards []int
	SQL    string
	// ShardSQL replaces SQL on the shards that it has.
	ShardSQL map[int]string
	Inputs   []Input
	// Bucketed is true if the stage's last column is a UInt16 that names the shard each row
	// goes to. Only Shuffle inputs read such a stage, and they do not get that column.
	Bucketed bool
	// Settings go on top of the client's own. All of them are ones that the client may change.
	Settings map[string]string
	// Handed is true if the stage reads nothing but its inputs, and Routed if a sharding key's values chose its shards.
	Handed, Routed bool
	// Tables names what the stage reads from disk, as in Plan.Reads.
	Tables []catalog.Name
	// Rows is the estimated size of the output, over all shards.
	Rows float64
	// MaxBytes, if not 0, is the output size past which the plan is a bad one and should be made again.
	MaxBytes int64
	// EnoughRows, if not 0, allows stopping the stage once it has given that many rows in all.
	EnoughRows uint64
}

// SQLFor returns the text that a shard gets.
func (s *Stage) SQLFor(shard int) string {
	if sql, ok := s.ShardSQL[shard]; ok {
		return sql
	}
	return s.SQL
}

// Mode is the way that an exchange spreads rows.
type Mode string

// The modes of exchange.
const (
	// Gather hands all rows to a stage that runs once.
	Gather Mode = "gather"
	// Broadcast hands all rows to each shard.
	Broadcast Mode = "broadcast"
	// Shuffle hands each row to the shard that its bucket names.
	Shuffle Mode = "shuffle"
)

// Input is an earlier stage's output, handed over as an external table. Several
// stages may read one stage. A producer with no rows still yields its header.
type Input struct {
	From  int
	Table string
	Mode  Mode
}

// Stream is a result that is only the shards' rows, joined end to end or merged
// in order. It never has totals or extremes.
type Stream struct {
	// Stage takes the place and the ID of the last stage but one. Its columns are
	// Plan.Header, followed by any that only Order needs.
	Stage *Stage
	// Order is empty if rows may come in any order. Keys are integers, decimals, enums,
	// dates, times or strings, perhaps Nullable or LowCardinality.
	Order []SortKey
	// Offset rows are dropped, and then Limit rows are kept if HasLimit is set.
	Offset, Limit uint64
	HasLimit      bool
}

// SortKey is a column of a Stream's stage, by position.
type SortKey struct {
	Column     int
	Descending bool
	NullsFirst bool
}
