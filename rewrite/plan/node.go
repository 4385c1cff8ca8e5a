package plan

import (
	"slices"

	"shardwise/rewrite/catalog"
)

// Node is a relational operator.
type Node interface {
	// Columns lists the output. Callers must not change the slice.
	Columns() []Col
}

// Item defines a column. An Item whose Expr is its own Col passes that column through.
type Item struct {
	Col  Col
	Expr Expr
}

// Passes reports whether the item only hands on an input column.
func (i Item) Passes() bool { return i.Expr == Expr(i.Col) }

// Place says where the rows of a Scan can be read.
type Place int

// The places.
const (
	// Spread rows are divided among the shards.
	Spread Place = iota
	// Everywhere rows are on each node in full.
	Everywhere
	// Home rows are read on the session's home node.
	Home
	// Session rows are a temporary or external table's.
	Session
	// OneShard rows are on the shard that Table.Shard names.
	OneShard
)

// Scan reads a table or a table function.
type Scan struct {
	// Table is nil for a table function or a table that the catalog lacks.
	Table *catalog.Table
	// From is the SQL that names the source on the node that reads it.
	From  string
	Place Place
	Cols  []Col
	// Names are the source's names for Cols.
	Names  []string
	Final  bool
	Sample string
	// Prewhere is evaluated before FINAL, unlike a Filter.
	Prewhere Expr
	// Route, if set, names the only shards that hold rows which the query wants.
	Route *Route
	// Placed is true if the plan needs each row to be on the shard that its key names.
	Placed bool
	// View is set if From holds a materialized view's rows, which must still agree with Table's.
	View catalog.Name
}

// Route holds the values that a filter allows for a sharding key.
type Route struct {
	// Keys has one value for each of the key's columns, for each key that is allowed.
	Keys [][]*Const
	// Shard finds a key's shard, if it can.
	Shard func(literals ...string) (int, bool)
	// List, if set, stands in the filter for the list of Keys, of which each shard gets its own part.
	List *Const
}

// OneRow is a single row with no columns.
type OneRow struct{}

// Shared reads a subplan that Env holds, and that runs once however often it is read.
type Shared struct {
	ID int
	// Cols are this reader's ids for the subplan's Source columns.
	Cols, Source []Col
}

// Filter keeps the rows for which every condition is true. Conditions are tried in order.
type Filter struct {
	Input Node
	Conds []Expr
}

// Project outputs exactly its items.
type Project struct {
	Input Node
	Items []Item
}

// JoinKind says which rows a join keeps.
type JoinKind string

// The kinds of join. Semi and Anti output the left side's columns alone.
const (
	Inner JoinKind = "INNER"
	Left  JoinKind = "LEFT"
	Right JoinKind = "RIGHT"
	Full  JoinKind = "FULL"
	Semi  JoinKind = "SEMI"
	Anti  JoinKind = "ANTI"
	Paste JoinKind = "PASTE"
)

// Join pairs rows. An inner join with no conditions is a cross join. A node builds its hash table from Right.
type Join struct {
	Kind JoinKind
	// Strictness is ClickHouse's ANY, SEMI, ANTI or ASOF, or empty for a standard join.
	Strictness  string
	Left, Right Node
	On          []Expr
	Prefilter   Prefilter
}

// Prefilter says how the keys of a join's right side are used while its left side is read.
type Prefilter int

// The uses.
const (
	NoPrefilter Prefilter = iota
	// ByRow has the node test each row before it reads the row's other columns.
	ByRow
	// ByIndex looks the keys up in the table's primary index.
	ByIndex
)

// Grouping is the form of an aggregation.
type Grouping string

// The forms of aggregation.
const (
	Plain  Grouping = ""
	Rollup Grouping = "ROLLUP"
	Cube   Grouping = "CUBE"
	Sets   Grouping = "GROUPING SETS"
)

// Aggregate groups rows. With no keys it outputs one row even for no input. With no aggregates it is DISTINCT.
type Aggregate struct {
	Input Node
	Keys  []Col
	// Aggs holds aggregate *Calls, grouping() among them.
	Aggs     []Item
	Grouping Grouping
	Sets     [][]Col
	Totals   bool
	// Having is kept here where it is not just a Filter: it decides what the totals count.
	Having Expr
}

// Simple reports whether each output row is one group of input rows.
func (a *Aggregate) Simple() bool { return a.Grouping == Plain && !a.Totals }

// HasEmptySet reports whether GROUPING SETS asks for a grand total.
func (a *Aggregate) HasEmptySet() bool {
	return slices.ContainsFunc(a.Sets, func(set []Col) bool { return len(set) == 0 })
}

// SortKey is a term of an ordering.
type SortKey struct {
	Col        Col
	Descending bool
	NullsFirst bool
	Collate    string
	Fill       *Fill
}

// Fill holds WITH FILL's constants. Any may be nil.
type Fill struct {
	From, To, Step, Staleness Expr
}

// WindowFunc is a function over a frame.
type WindowFunc struct {
	Col     Col
	Call    *Call
	OrderBy []SortKey
	Frame   string
}

// Window appends functions that share one partitioning.
type Window struct {
	Input       Node
	PartitionBy []Col
	Funcs       []WindowFunc
}

// Sort orders rows. Filters, projections, limits and array joins above it keep the order.
type Sort struct {
	Input Node
	Keys  []SortKey
	// Interpolate is set by the INTERPOLATE clause.
	Interpolate []Item
}

// Fills reports whether the sort also makes up rows.
func (s *Sort) Fills() bool {
	return slices.ContainsFunc(s.Keys, func(k SortKey) bool { return k.Fill != nil })
}

// Limit keeps a range of rows, or of each group of rows if By is set. Count and Offset are constants or nil.
type Limit struct {
	Input         Node
	Count, Offset Expr
	By            []Col
	// WithTies needs a Sort beneath.
	WithTies bool
}

// SetKind names a set operation.
type SetKind string

// The set operations, which count copies. Their DISTINCT forms add an Aggregate.
const (
	Union     SetKind = "UNION ALL"
	Intersect SetKind = "INTERSECT ALL"
	Except    SetKind = "EXCEPT ALL"
)

// Branch is an input of a SetOp, with the columns that line up with the output's. Their types are the same.
type Branch struct {
	Input Node
	Cols  []Col
}

// SetOp combines branches, left to right.
type SetOp struct {
	Kind     SetKind
	Branches []Branch
	Cols     []Col
}

// ArrayJoin repeats each row for the elements of its arrays, which go in step.
type ArrayJoin struct {
	Input Node
	Items []Item
	// Left keeps a row whose arrays are empty.
	Left bool
}

// Movement is the way that an Exchange spreads rows.
type Movement string

// The movements.
const (
	Gather    Movement = "gather"
	Broadcast Movement = "broadcast"
	Shuffle   Movement = "shuffle"
)

// Exchange ends a stage and hands its rows to the next. Only physical plans have one.
type Exchange struct {
	Input    Node
	Movement Movement
	// Bucket gives each row's shard in a shuffle.
	Bucket Expr
	// Rows and Bytes are estimates.
	Rows, Bytes float64
}

// Columns implements Node.
func (n *Scan) Columns() []Col { return n.Cols }

// Columns implements Node.
func (*OneRow) Columns() []Col { return nil }

// Columns implements Node.
func (n *Shared) Columns() []Col { return n.Cols }

// Columns implements Node.
func (n *Filter) Columns() []Col { return n.Input.Columns() }

// Columns implements Node.
func (n *Project) Columns() []Col { return Defined(n.Items) }

// Columns implements Node.
func (n *Join) Columns() []Col {
	if n.Kind == Semi || n.Kind == Anti {
		return n.Left.Columns()
	}
	return slices.Concat(n.Left.Columns(), n.Right.Columns())
}

// Columns implements Node.
func (n *Aggregate) Columns() []Col { return slices.Concat(n.Keys, Defined(n.Aggs)) }

// Columns implements Node.
func (n *Window) Columns() []Col {
	return slices.Concat(n.Input.Columns(), Map(n.Funcs, func(f WindowFunc) Col { return f.Col }))
}

// Columns implements Node.
func (n *Sort) Columns() []Col { return n.Input.Columns() }

// Columns implements Node.
func (n *Limit) Columns() []Col { return n.Input.Columns() }

// Columns implements Node.
func (n *SetOp) Columns() []Col { return n.Cols }

// Columns implements Node.
func (n *ArrayJoin) Columns() []Col { return slices.Concat(n.Input.Columns(), Defined(n.Items)) }

// Columns implements Node.
func (n *Exchange) Columns() []Col { return n.Input.Columns() }
