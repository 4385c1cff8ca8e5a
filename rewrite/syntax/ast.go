package syntax

// Query is a *Select or a *SetOp.
type Query interface{ isQuery() }

// SetKind names a set operation.
type SetKind string

// The set operations.
const (
	Union     SetKind = "UNION"
	Intersect SetKind = "INTERSECT"
	Except    SetKind = "EXCEPT"
)

// SetOp is a set operation, folded as the server folds it.
type SetOp struct {
	Kind SetKind
	// Mode is "ALL", "DISTINCT", or empty where a setting decides.
	Mode        string
	Left, Right Query
}

// Select is one SELECT. An absent clause is nil.
type Select struct {
	Recursive bool
	With      []With
	Distinct  bool
	Items     []Expr
	From      Source
	Prewhere  Expr
	Where     Expr
	GroupBy   *GroupBy
	Totals    bool
	Having    Expr
	Windows   []NamedWindow
	Qualify   Expr
	// OrderBy holds the identifier ALL for ORDER BY ALL.
	OrderBy     []OrderTerm
	Interpolate *Interpolate
	LimitBy     *LimitBy
	Limit       Expr
	Offset      Expr
	WithTies    bool
	Settings    []Setting
}

// With is a CTE if Query is set, and otherwise an expression, usually an *Alias.
type With struct {
	Name    string
	Columns []string
	Query   Query
	Expr    Expr
	// Materialized asks that a CTE be evaluated once.
	Materialized bool
}

// Grouping is the form of a GROUP BY.
type Grouping int

// The forms of GROUP BY.
const (
	GroupPlain Grouping = iota
	GroupRollup
	GroupCube
	GroupSets
)

// GroupBy has Sets for GroupSets, and otherwise Keys or All.
type GroupBy struct {
	Form Grouping
	All  bool
	Keys []Expr
	Sets [][]Expr
}

// OrderTerm is a term of ORDER BY.
type OrderTerm struct {
	Expr       Expr
	Descending bool
	NullsFirst bool
	// Collate is a quoted string, or empty.
	Collate string
	Fill    *Fill
}

// Fill is WITH FILL. Any part may be nil.
type Fill struct {
	From, To, Step, Staleness Expr
}

// Interpolate is the INTERPOLATE clause. It has no items if it has no list.
type Interpolate struct {
	Items []InterpolateItem
}

// InterpolateItem fills Column from Expr, or repeats it if Expr is nil.
type InterpolateItem struct {
	Column string
	Expr   Expr
}

// LimitBy is LIMIT n OFFSET m BY keys.
type LimitBy struct {
	Limit, Offset Expr
	All           bool
	Keys          []Expr
}

// Setting is one item of a SETTINGS clause.
type Setting struct {
	Name string
	// SQL is the value as written, which may be DEFAULT. Value is the same as a URL parameter would give it.
	SQL, Value string
}

// Source is a *Table, a *Join or an *ArrayJoin. Chains nest to the left.
type Source interface{ isSource() }

// Table is a named table, a table function (or parameterized view), or a subquery.
type Table struct {
	// Database qualifies Name or Function.
	Database, Name string
	Function       *TableFunction
	Query          Query
	Alias          string
	// Columns renames a subquery's columns.
	Columns []string
	Final   bool
	// Sample is the SQL after the word SAMPLE, or empty.
	Sample string
}

// TableFunction is a call in FROM. view(q) is a subquery instead.
type TableFunction struct {
	Name string
	Args []Expr
	// SQL is the whole call.
	SQL string
}

// Join joins two sources.
type Join struct {
	Left  Source
	Right *Table
	// Kind is INNER, LEFT, RIGHT, FULL, CROSS, PASTE, or "," for a comma.
	Kind string
	// Strictness is ALL, ANY, SEMI, ANTI, ASOF, or empty.
	Strictness string
	Natural    bool
	On         Expr
	Using      []Expr
}

// ArrayJoin is [LEFT] ARRAY JOIN.
type ArrayJoin struct {
	Input Source
	Left  bool
	Items []Expr
}

// Expr is an expression. As on the server, every operator is a *Call of its function.
type Expr interface{ isExpr() }

// Ident is a name of one or more parts, unquoted. A JSON path's special steps keep
// their mark, as the server names such subcolumns: ":`Int64`", "^`a`".
type Ident struct {
	Parts []string
}

// LiteralKind is the kind of a literal.
type LiteralKind int

// The kinds of literal.
const (
	Null LiteralKind = iota
	Bool
	// Number covers negative numbers, inf and nan.
	Number
	String
)

// Literal is a constant.
type Literal struct {
	Kind LiteralKind
	// SQL is the literal as the server prints it.
	SQL string
	// Slot, if not 0, is the literal's position, from 1, in Shape.Literals.
	Slot int
}

// Param is {Name:Type}. Identifier parameters are replaced before parsing.
type Param struct {
	Name, Type string
}

// Call applies a function. x::T and CAST(x AS T) are CAST(x, 'T'), EXISTS q is exists(q),
// and GLOBAL IN is globalIn.
type Call struct {
	Name string
	// Params is the first list of f(params)(args).
	Params []Expr
	Args   []Expr
	// Bracketed marks array and tuple when written [a, b] and (a, b).
	Bracketed bool
	Distinct  bool
	// Nulls is "RESPECT NULLS", "IGNORE NULLS" or empty.
	Nulls string
	Over  *Window
}

// Quantified is Left op ANY (Query) or Left op ALL (Query).
type Quantified struct {
	// Op is the comparison's function, such as greater.
	Op    string
	All   bool
	Left  Expr
	Query Query
}

// Window is what follows OVER.
type Window struct {
	// Base names a window that this one is or extends.
	Base        string
	PartitionBy []Expr
	OrderBy     []OrderTerm
	// Frame is the SQL from ROWS, RANGE or GROUPS on, or empty.
	Frame string
}

// NamedWindow is an item of the WINDOW clause.
type NamedWindow struct {
	Name   string
	Window Window
}

// Lambda is (params) -> Body.
type Lambda struct {
	Params []string
	Body   Expr
}

// Alias is Expr AS Name, at any depth.
type Alias struct {
	Expr Expr
	Name string
}

// Subquery is a query used as a value or a set.
type Subquery struct {
	Query Query
}

// Star is *, t.*, COLUMNS('pattern') or COLUMNS(a, b).
type Star struct {
	Qualifier []string
	// Pattern is the regular expression, unquoted.
	Pattern    string
	Columns    []Expr
	Transforms []Transform
}

// Transform is one modifier of a Star. Only one kind's fields are set.
type Transform struct {
	Except        []string
	ExceptPattern string
	Replace       []*Alias
	// Apply is a *Lambda, or a *Call with no Args.
	Apply Expr
}

func (*Select) isQuery() {}
func (*SetOp) isQuery()  {}

func (*Table) isSource()     {}
func (*Join) isSource()      {}
func (*ArrayJoin) isSource() {}

func (*Ident) isExpr()      {}
func (*Literal) isExpr()    {}
func (*Param) isExpr()      {}
func (*Call) isExpr()       {}
func (*Quantified) isExpr() {}
func (*Lambda) isExpr()     {}
func (*Alias) isExpr()      {}
func (*Subquery) isExpr()   {}
func (*Star) isExpr()       {}
